#!/usr/bin/env bash
# Runs every fuzz target for a few seconds, on stable Rust and so without a sanitizer.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

PATH=$PATH:$TOOLS/bin
command -v cargo-fuzz >/dev/null || cargo install --quiet --locked --debug --root "$TOOLS" cargo-fuzz

options=(--dev --sanitizer none)
cargo fuzz build "${options[@]}"
for target in $(cargo fuzz list); do
  cargo fuzz run "${options[@]}" "$target" -- -max_total_time="${FUZZ_SECONDS:-3}" -verbosity=0
done
