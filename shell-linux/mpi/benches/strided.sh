#!/usr/bin/env bash
# Runs strided.c on several MPI libraries in turn, and prints each one's median in microseconds.
# The speed-up is the best of the others' times over the first library's.
#
#   [ROUNDS=7] strided.sh PREFIX...
set -euo pipefail

(($# > 1)) || { echo "usage: strided.sh \"\$(rondo prefix)\" OTHER_PREFIX..." >&2 && exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export MPICH_CC=cc OMPI_CC=cc I_MPI_CC=cc
# Each of the others uses shared memory and binds its ranks, as Rondo does by default.
export I_MPI_FABRICS=shm UCX_TLS=self,sm HYDRA_BINDING=hwthread
export FI_PROVIDER=tcp FI_TCP_IFACE=lo HYDRA_IFACE=lo I_MPI_HYDRA_IFACE=lo
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export PRTE_MCA_rmaps_default_mapping_policy=hwthread:hwtcpus

within() { PATH=$1/bin:$PATH LD_LIBRARY_PATH=$1/lib I_MPI_ROOT=$1 timeout 60 "${@:2}"; }

for ((library = 1; library <= $#; library++)); do
  within "${!library}" mpicc -O2 "$(dirname "$0")/strided.c" -o "$scratch/$library"
done
for ((round = 0; round < ${ROUNDS:-7}; round++)); do
  for ((library = 1; library <= $#; library++)); do
    within "${!library}" mpiexec -n 2 "$scratch/$library" | sed "s/^/$library /"
  done
done | sort -k2,2 -k3,3n -k1,1n -k4,4g >"$scratch/times"

printf '%-20s %8s' layout bytes
printf ' %9.9s' "${@##*/}" speed-up
awk -v rounds="${ROUNDS:-7}" -v libraries=$# '
  (NR - 1) % rounds != int(rounds / 2) { next }
  $1 == 1 { printf "\n%-20s %8d", $2, $3; own = $4; best = 0 }
  $1 > 1 && (!best || $4 < best) { best = $4 }
  { printf " %9.2f", $4 }
  $1 == libraries { printf " %9.2f", best / own }
  END { print "" }' "$scratch/times"
