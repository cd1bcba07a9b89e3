#!/usr/bin/env bash
# Runs the verifier, Intel's benchmarks of the non-blocking collectives, and the C tests that need
# up to 6 GiB of memory and 2 GiB of disk.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

"$RONDO" verify --max-ranks 16 | grep -v '^ok'

python_env imb impi-rt impi-devel
cases=(Ibcast Iallgather{,v} Igather{,v} Iscatter{,v} Ialltoall{,v} Ireduce{,_scatter} Iallreduce)
on_rondo 2 "$TOOLS/imb/bin/IMB-NBC" "${cases[@]}" Ibarrier -msglog 17:18 -iter 10 >"$SCRATCH/nbc.txt"
[[ $(grep -cE '^ +262144 ' "$SCRATCH/nbc.txt") == "${#cases[@]}" ]]
grep -q 'Benchmarking Ibarrier' "$SCRATCH/nbc.txt"
echo "IMB-NBC ran ${cases[*]} Ibarrier"

cargo test --quiet --workspace --test mpi -- --ignored --test-threads 1 huge::
