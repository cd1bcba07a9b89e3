#!/usr/bin/env bash
# Detection of emulated CPUs, and the counters' tests that need perf or gfortran. The test of NUMA policies needs the kernel too.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need qemu-user linux-perf gfortran
cargo test --quiet --workspace --lib --test mpi -- --ignored counters:: numa::
