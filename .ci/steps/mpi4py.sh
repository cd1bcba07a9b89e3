#!/usr/bin/env bash
# Runs mpi4py's own tests, with its stock wheel: mpi4py.sh [RANKS [MODULE_PATTERN [OPTION...]]]
# RANKS may be two-nodes.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

version=4.1.2
# The tests spend their time in the interpreter, and Debian's is an optimized build.
apt_need python3-venv
PATH=/usr/bin:$PATH python_env mpi4py "mpi4py==$version" numpy setuptools wheel
cd "$TOOLS/mpi4py"
if [[ ! -d test ]]; then
  bin/pip download -q --no-deps --no-binary mpi4py --no-build-isolation -d . "mpi4py==$version"
  tar -xzf "mpi4py-$version.tar.gz" --strip-components=1 "mpi4py-$version/test"
fi

export OPENBLAS_NUM_THREADS=1
run_modules() {
  local launch=(on_rondo "$1")
  if [[ $1 == two-nodes ]]; then launch=(on_two_nodes); fi
  "${launch[@]}" bin/python test/main.py --no-builddir -q -i "^($2)\.py$" "${@:3}" 2>&1 | tee "$SCRATCH/log"
  grep -qE '^Ran [1-9]' "$SCRATCH/log"
}

run_modules "${1:-3}" "${2:-$(grep -v '^#' "$TESTS/mpi4py-modules.txt" | paste -sd '|')}" "${@:3}"
# With no arguments, the modules on files also run across nodes. windows.sh runs those on windows there.
if (($# == 0)); then run_modules two-nodes 'test_file|test_io'; fi
