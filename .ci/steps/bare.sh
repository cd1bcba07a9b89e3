#!/usr/bin/env bash
# Lints the kernel, which the ordinary build does not see, and boots its images in QEMU.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need qemu-system-x86 grub-common grub-pc-bin xorriso
# Selecting the workspace reuses the build of `cargo test --workspace`.
cargo test --quiet --workspace --test boot -- --ignored
target/debug/rondo-bare --clippy
