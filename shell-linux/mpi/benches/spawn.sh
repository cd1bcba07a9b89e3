#!/usr/bin/env bash
# Times the spawn of 2 ranks on Rondo, and on the libraries that yardstick/compare has installed.
# It needs an idle machine and a release build.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
rondo=${RONDO:-$here/../../../target/release/rondo}
peers=${YARDSTICK_PEERS:-$HOME/.cache/yardstick}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export FI_PROVIDER=tcp FI_TCP_IFACE=lo HYDRA_IFACE=lo I_MPI_HYDRA_IFACE=lo UCX_TLS=self,sm,tcp UCX_NET_DEVICES=lo
export MPICH_CC=gcc OMPI_CC=gcc I_MPI_CC=gcc

# measure NAME PREFIX OPTION...
measure() {
  local PATH=$2/bin:$PATH figure
  mpicc -O2 "$here/spawn.c" "-Wl,-rpath,$2/lib" -o "$scratch/$1"
  figure=$(timeout 120 mpiexec "${@:3}" -n 1 "$scratch/$1" </dev/null) || figure=failed
  printf '%-10s %8s ms\n' "$1" "$figure"
}

measure rondo "$("$rondo" prefix)"
measure mpich "$peers/mpich"
measure mvapich "$peers/mvapich"
measure openmpi "$peers/openmpi" --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 \
  --mca btl self,sm,tcp --mca btl_tcp_if_include lo
I_MPI_ROOT=$peers/impi I_MPI_SPAWN=on FI_PROVIDER_PATH=$peers/impi/lib measure impi "$peers/impi"
