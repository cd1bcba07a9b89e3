#!/usr/bin/env bash
# Disassembles the reduction kernels of a release build, so that a slow form is caught on a machine
# that cannot run them: kernels.sh [LIBRARY]. All code for wide registers is compiled in the core.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

apt_need binutils
(($#)) || cargo build --quiet --locked --release --package rondo-core

objdump --disassemble --demangle --no-show-raw-insn "${1:-target/release/librondo_core.rlib}" | awk '
  function judge() {
    if (register == "") return
    kernels[register]++
    if (!stores) fault("stores no " register " register")
    if (calls) fault("calls a function")
  }
  function fault(what) { if (++faults <= 10) print name, what }
  /^[0-9a-f]+ <.*>:$/ {
    judge()
    name = $0; stores = calls = 0
    register = name ~ /op::kernel::.*avx512/ ? "zmm" : name ~ /op::kernel::.*avx2/ ? "ymm" : ""
  }
  $2 ~ /^vp?(gather|scatter)/ && name ~ /rondo/ { fault("has " $2) }
  $2 ~ /^vmov/ && $3 ~ "^%" register ".*\\(" { stores++ }
  $2 == "call" { calls++ }
  END {
    judge()
    print kernels["zmm"] + 0 " AVX-512 kernels, " kernels["ymm"] + 0 " AVX2 kernels, " faults + 0 " faults"
    exit faults || kernels["zmm"] < 40 || kernels["ymm"] < 40
  }'
