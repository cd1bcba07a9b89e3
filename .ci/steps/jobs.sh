#!/usr/bin/env bash
# The launcher's tests that need root, or MPICH's own launcher.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

conda_env mpich mpich=5.0
HYDRA=$TOOLS/mpich/bin/mpiexec cargo test --quiet --workspace --test mpi -- --ignored job::
