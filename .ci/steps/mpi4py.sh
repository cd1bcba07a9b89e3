#!/usr/bin/env bash
# Runs mpi4py's own tests, with its stock wheel: mpi4py.sh [RANKS [MODULE_PATTERN [OPTION...]]]
# RANKS may be two-nodes. ULFM's are left out. With no arguments, those of mpi4py.futures run too, and
# most also run with the other two ABIs. Only the first run on one node tries every kind of array.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

version=4.1.2
# The tests spend their time in the interpreter, and Debian's is an optimized build.
apt_need python3-venv
PATH=/usr/bin:$PATH python_env mpi4py "mpi4py==$version" numpy setuptools wheel
cd "$TOOLS/mpi4py"
if [[ ! -d demo ]]; then
  bin/pip download -q --no-deps --no-binary mpi4py --no-build-isolation -d . "mpi4py==$version"
  tar -xzf "mpi4py-$version.tar.gz" --strip-components=1 "mpi4py-$version"/{test,demo/futures}
fi

export OPENBLAS_NUM_THREADS=1
# The tests repeat their calls for six kinds of array, which differ only in how mpi4py finds their
# address. NumPy's have all the datatypes.
only_numpy=(-B -c '
import runpy, sys
sys.path.insert(0, "test")
import arrayimpl
arrayimpl.ArrayBackends[:] = [arrayimpl.ArrayNumPy]
runpy.run_path("test/main.py", run_name="__main__")')
main=(test/main.py)

run_modules() {
  local launch=(on_rondo "$1")
  if [[ $1 == two-nodes ]]; then launch=(on_two_nodes) main=("${only_numpy[@]}"); fi
  "${launch[@]}" bin/python "${main[@]}" --no-builddir -q -e test_ulfm -i "^($2)\.py$" "${@:3}" 2>&1 | tee "$SCRATCH/log"
  grep -qE '^Ran [1-9]' "$SCRATCH/log"
}

# The wheel lacks some of Fortran's optional types, so with it this test fails on MPICH 5.0 too.
not_for_wheel=(-x testGetFortranInfo)

run_modules "${1:-3}" "${2:-.*}" "${not_for_wheel[@]}" "${@:3}"
(($# == 0)) || exit 0

on_rondo 1 bin/python demo/futures/test_futures.py -q
main=("${only_numpy[@]}")

# The manual's way to name a region of a profile.
# shellcheck disable=SC2016 # The backticks are the page's.
sed -n '/^```python/,/^```$/{/^```/d;p}' "$OLDPWD/docs/profiling.md" >"$SCRATCH/region.py"
"$RONDO" profile -n 2 -o /dev/null bin/python "$SCRATCH/region.py" >"$SCRATCH/log"
grep -E '^solve +2 ' "$SCRATCH/log"

# These also run across nodes. windows.sh runs those on windows there.
run_modules two-nodes 'test_file|test_io|test_dynproc|test_p2p_buf_part'

# through LIBRARY OPTION...: runs the tests, once it has seen that mpi4py uses that library of Rondo's.
through() {
  on_rondo 1 bin/python -c 'from mpi4py import MPI; print(open("/proc/self/maps").read())' >"$SCRATCH/maps"
  grep -qF "$("$RONDO" prefix)/lib/$1" "$SCRATCH/maps"
  # These take most of the time, and pass no kind of argument that the others do not.
  run_modules 2 '.*' -e 'test_cco_(nb|pr)_(buf|vec)|test_rma_nb|test_util_pool' -x SelfMany -x WorldMany "${@:2}"
}

MPI4PY_MPIABI=openmpi through openmpi/libmpi.so.40 "${not_for_wheel[@]}"

# No wheel has a module for the standard ABI. This one is built with MPICH's header for it.
if [[ ! -d standard ]]; then
  conda_env mpich mpich=5.0
  apt_need python3-dev
  bin/pip install -q --disable-pip-version-check cython
  MPICC=$TOOLS/mpich/bin/mpicc_abi MPICH_CC=cc CFLAGS='-O0 -g0' bin/pip install -q --no-cache-dir \
    --disable-pip-version-check --no-build-isolation --no-deps --target standard "mpi4py-$version.tar.gz"
fi
PYTHONPATH=$PWD/standard through libmpi_abi.so.1
