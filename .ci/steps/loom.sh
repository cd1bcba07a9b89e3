#!/usr/bin/env bash
# Checks the orderings of the shared-memory transport and of the helper with loom. Arguments go to the test binary.
set -euo pipefail

# Optimizing would take longer than the tests do.
export CARGO_PROFILE_DEV_OPT_LEVEL=0
RUSTFLAGS="--cfg loom" cargo test --locked --target-dir target/loom -p rondo-core --lib ::model:: -- "$@"
