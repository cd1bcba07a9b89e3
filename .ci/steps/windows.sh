#!/usr/bin/env bash
# Runs programs that need windows, on one node and on two: Intel's IMB-RMA, conda-forge's ADIOS2, and
# Fortran coarrays on Debian's OpenCoarrays. mpi4py's tests of windows run on two.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

RONDO=$RONDO .ci/steps/mpi4py.sh two-nodes 'test_rma|test_rma_nb|test_util_sync|test_win'

apt_need gfortran
python_env imb impi-rt impi-devel
conda_env adios2 'adios2=2.12.1=mpi_mpich*' mpi4py=4.1.2 mpich=5.0.1 python=3.12
debian_tree coarrays libcaf-mpich-3
prefix=$("$RONDO" prefix)
cd "$SCRATCH"

caf=$TOOLS/coarrays/usr/lib/x86_64-linux-gnu
gfortran -fcoarray=lib "$TESTS/coarrays.f90" "$caf/libcaf_mpich.so.3" -o coarrays \
  "-Wl,-rpath,$caf,-rpath-link,$prefix/lib"
adios=("$TOOLS/adios2/bin/python" "$TESTS/adios.py")

# Many of the benchmarks use only the first two ranks, so those are on different nodes.
FIRST_NODE_RANKS=1
on_one_node() { on_rondo 3 "$@"; }
for place in on_one_node on_two_nodes; do
  $place "$TOOLS/imb/bin/IMB-RMA" -npmin 3 -msglog 2:18 -iter 10 >imb.txt
  grep -q 'All processes entering MPI_Finalize' imb.txt
  [[ $(grep -cE '^ +262144 ' imb.txt) == 22 ]]
  # These run only on a pair.
  $place "$TOOLS/imb/bin/IMB-RMA" -iter 10 Fetch_and_op Compare_and_swap >>imb.txt
  grep -q 'Benchmarking Fetch_and_op' imb.txt
  grep -q 'Benchmarking Compare_and_swap' imb.txt
  echo "IMB-RMA ran $(grep -c '^# Benchmarking' imb.txt) tables $place"

  mkdir $place
  $place "${adios[@]}" write $place
  # The check loads MPICH, and no part of Rondo.
  FI_PROVIDER=tcp FI_TCP_IFACE=lo UCX_TLS=self,sm "${adios[@]}" check $place

  $place ./coarrays | grep -x 'coarrays are right on 3 images'
done
