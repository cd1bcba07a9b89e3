#!/usr/bin/env bash
# Jobs of several nodes on loopback under Hydra, Slurm and PRRTE, on Debian's libfabric 1 and conda-forge's 2.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need libfabric1 libfabric-dev libpmix-dev slurmctld slurmd slurm-client iproute2 strace
conda_env mpich mpich=5.0
conda_env libfabric2 libfabric=2
conda_env openmpi5 openmpi=5.0
export HYDRA=$TOOLS/mpich/bin/mpiexec PRTERUN=$TOOLS/openmpi5/bin/prterun
export PMIX_5=$TOOLS/openmpi5/lib/libpmix.so.2
PMIX_INCLUDE=$(dirname "$(dpkg -L libpmix-dev | grep '/include/pmix.h$')")
export PMIX_INCLUDE
export FI_PROVIDER=tcp FI_TCP_IFACE=lo

tests() { cargo test --quiet --workspace --lib --test mpi -- --ignored network::tests "$@"; }
export REAL_LIBFABRIC=$TOOLS/libfabric2/lib/libfabric.so.1
LIBFABRIC=2. LD_LIBRARY_PATH=$TOOLS/libfabric2/lib tests cluster:: process::tests pmix::tests --skip 256_ranks
# Version 1.17 takes a fifth of a second to start in each rank, so it gets the broadest tests only.
REAL_LIBFABRIC=$(cc -print-file-name=libfabric.so.1)
LIBFABRIC=1. tests cluster::{providers::efa,providers::a_provider_that,every_collective_in,every_mode,sizes_around,a_sleeper,a_large,a_lost} \
  cluster::windows::{every_operation,a_target_that}
