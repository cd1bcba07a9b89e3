#!/usr/bin/env bash
# The tests of jobs that need root, MPICH's own launcher, valgrind, gdb or other shells.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need valgrind gdb zsh tcsh fish
conda_env mpich mpich=5.0
HYDRA=$TOOLS/mpich/bin/mpiexec cargo test --quiet --workspace --test mpi -- --ignored job:: progress:: valgrind::
