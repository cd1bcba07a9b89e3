#!/usr/bin/env bash
# Checks the shared-memory transport's orderings with loom. Arguments go to the test binary.
set -euo pipefail

RUSTFLAGS="--cfg loom" cargo test --locked --target-dir target/loom -p rondo-core --lib shm::model -- "$@"
