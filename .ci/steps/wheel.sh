#!/usr/bin/env bash
# Builds the wheel around the command that the tests have built, installs it with mpi4py's stock wheel
# outside the checkout, and uses it with no variable set and no Rust.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

apt_need python3-venv binutils
python_env hatchling hatchling
pip=("$TOOLS/hatchling/bin/pip" --quiet --disable-pip-version-check)
PREBUILT_RONDO=$RONDO "${pip[@]}" wheel --no-deps --no-build-isolation --check-build-dependencies -w "$SCRATCH" .
cp shell-linux/cli/wheel/check.py "$SCRATCH"
cd "$SCRATCH"

# The loader's variables could not name this folder.
venv="$SCRATCH/my env"
/usr/bin/python3 -m venv --without-pip "$venv"
"${pip[@]}" --python "$venv/bin/python" install --no-compile rondo_mpi-*-manylinux_2_*_x86_64.whl mpi4py==4.1.2

bare() { env -i HOME="$SCRATCH" PATH="$venv/bin:/usr/bin:/bin" timeout 120 "$@"; }
bare python check.py kernels | diff - <(echo '0 of 1: 1')
bare mpiexec -n 4 python check.py kernels | sort | diff - <(printf '%s of 4: 10\n' 0 1 2 3)

for wrapper in mpicc mpicc_abi; do
  bare "$wrapper" "$TESTS/cmake/sum.c" -o sum
  bare ldd sum | grep -F "$venv/lib/libmpi.so.12"
  bare ./sum | grep -x 'Rondo .*: 1 ranks sum to 1'
  bare mpirun -np 3 ./sum | grep -x 'Rondo .*: 3 ranks sum to 6'
done
