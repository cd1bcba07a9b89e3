#!/usr/bin/env bash
# Counts the instructions of an 8-byte send and its receive, beside 10,000 idle receives or messages.
# It needs valgrind, and a release build unless RONDO names another.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
rondo=${RONDO:-$here/../../../target/release/rondo}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$("$rondo" prefix)/bin/mpicc" -O1 "$here/wildcards.c" -o "$scratch/wildcards"
valgrind --quiet --tool=callgrind --toggle-collect=measured --dump-after=measured \
  --callgrind-out-file="$scratch/count" "$scratch/wildcards" >"$scratch/rows"

printf '%-44s%12s%12s%12s%12s\n' beside Recv Irecv ANY_SOURCE Probe
dump=0
while read -r beside; do
  printf '%-44s' "$beside"
  for _ in 1 2 3 4; do
    dump=$((dump + 1))
    awk '/^summary:/ { printf "%12.0f", $2 / 1000 }' "$scratch/count.$dump"
  done
  echo
done <"$scratch/rows"
