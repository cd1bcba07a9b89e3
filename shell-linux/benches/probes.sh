#!/usr/bin/env bash
# What the profiler's probes cost an 8-byte ping-pong, through the C library and the Rust API:
# in instructions when profiling is off, and in time when it only times. Run it from the root.
set -euo pipefail

rondo=${RONDO:-target/release/rondo}
[[ -x $rondo ]] || cargo build --quiet --release -p rondo-cli
out=target/probes
for build in without with; do
  features=()
  [[ $build == without ]] && features=(--features rondo/_no-probes)
  cargo build --quiet --release -p rondo -p rondo-mpi --lib --example probes "${features[@]}"
  mkdir -p $out/$build
  cp target/release/{libmpi.so,examples/probes} $out/$build/
done

# leg API BUILD MODE [LAUNCHER...]
leg() {
  local library=()
  [[ $1 == C ]] && library=("$out/$2/libmpi.so")
  # The launcher would have the loader take its own library in place of this one.
  "${@:4}" env -u LD_AUDIT -u LD_LIBRARY_PATH "$out/$2/probes" "$3" "${library[@]}"
}

for api in C Rust; do
  without=$(leg $api without count "$rondo" run -n 2)
  with=$(leg $api with count "$rondo" run -n 2)
  off=$(leg $api with time)
  on=$(leg $api with time env RONDO_PROFILE_DIR=$out/profile RONDO_PROFILE_SOURCE=time)
  awk -v api=$api -v without="$without" -v with="$with" -v off="$off" -v on="$on" 'BEGIN {
    printf "%s: %d instructions without probes, %d with profiling off (%+.1f%%); ", api, without, with, 100 * (with / without - 1)
    printf "%d ns a call, %d timed (%+d)\n", off, on, on - off
  }'
done
