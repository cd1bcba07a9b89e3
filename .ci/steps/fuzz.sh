#!/usr/bin/env bash
# Runs every fuzz target for a few seconds, on stable Rust and so without a sanitizer.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

cargo_tool cargo-fuzz 0.13.2

# Optimizing pays only in a longer run.
[[ -v FUZZ_SECONDS ]] || export CARGO_PROFILE_DEV_OPT_LEVEL=0
options=(--dev --sanitizer none)
cargo fuzz build "${options[@]}"
cargo fuzz list | xargs -P "$(nproc)" -I{} \
  cargo fuzz run "${options[@]}" {} -- -max_total_time="${FUZZ_SECONDS:-2}" -verbosity=0
