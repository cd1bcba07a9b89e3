#!/usr/bin/env bash
# Runs two benchmarks as their makers built them: Intel's IMB-MPI1, and Debian's NetPIPE for MPICH.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

python_env imb impi-rt impi-devel
debian_tree netpipe netpipe-mpich2
cd "$SCRATCH"

cases=(PingPong Sendrecv Bcast Allreduce Alltoall)
on_rondo 2 "$TOOLS/imb/bin/IMB-MPI1" "${cases[@]}" -msglog 3:20 -iter 50 >imb.txt
[[ $(grep -cE '^ +1048576 ' imb.txt) == "${#cases[@]}" ]]
echo "IMB-MPI1 ran ${cases[*]}"

on_rondo 2 "$TOOLS/netpipe/usr/bin/NPmpich2" -i -u 1048576 >netpipe.txt 2>&1
if grep -i fail netpipe.txt; then exit 1; fi
echo "NetPIPE checked $(grep -c 'Integrity check passed' netpipe.txt) sizes"
grep -qE ' 786433 bytes.*Integrity check passed' netpipe.txt
