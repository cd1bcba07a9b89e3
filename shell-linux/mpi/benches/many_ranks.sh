#!/usr/bin/env bash
# Runs many_ranks.c on Rondo, and its sparse cases on the Open MPI that yardstick/compare has installed.
# It needs an idle machine and a release build.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
rondo=$("${RONDO:-$here/../../../target/release/rondo}" prefix)
open_mpi=${YARDSTICK_PEERS:-$HOME/.cache/yardstick}/openmpi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure LABEL PREFIX CASE RANKS OPTION...
measure() {
  OMPI_CC=gcc "$2/bin/mpicc" -O2 -Wno-stringop-overread "$here/many_ranks.c" "-Wl,-rpath,$2/lib" -o "$scratch/program"
  printf '%-10s %4s ranks  %-12s' "$3" "$4" "$1"
  timeout 300 "$2/bin/mpiexec" "${@:5}" -n "$4" "$scratch/program" "$3" </dev/null
}

for ranks in 32 64 128 256; do measure rondo "$rondo" bcast $ranks; done
for ranks in 128 256; do
  measure rondo "$rondo" alltoall $ranks
  measure 'rondo, flat' "$rondo" alltoall $ranks --set alltoall_algorithm=flat
done
for case in alltoallv graph; do
  measure rondo "$rondo" $case 128
  measure 'open mpi' "$open_mpi" $case 128 --allow-run-as-root --oversubscribe --bind-to none \
    --mca pml ob1 --mca btl self,sm
done
measure rondo "$rondo" graph 512
