#!/usr/bin/env bash
# Jobs of several nodes on loopback under Hydra, on Debian's libfabric 1 and conda-forge's 2.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need libfabric1 libfabric-dev
conda_env mpich mpich=5.0
export HYDRA=$TOOLS/mpich/bin/mpiexec FI_PROVIDER=tcp FI_TCP_IFACE=lo

conda_env libfabric2 libfabric=2

tests() { cargo test --quiet --workspace --lib --test mpi -- --ignored network::tests cluster::; }
LIBFABRIC=1. tests
LIBFABRIC=2. LD_LIBRARY_PATH=$TOOLS/libfabric2/lib tests
