#!/usr/bin/env bash
# Builds rsmpi against the prefix, and runs a program that uses it.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

apt_need libclang-dev make
MPICC=$("$RONDO" prefix)/bin/mpicc
export MPICC CARGO_TARGET_DIR=$TOOLS/rsmpi
cd "$TESTS/rsmpi"
cargo fmt --check
cargo clippy --quiet --locked -- -D warnings
cargo build --quiet --locked
on_rondo 3 "$CARGO_TARGET_DIR/debug/rsmpi-user"
