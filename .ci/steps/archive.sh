#!/usr/bin/env bash
# Builds and runs a project from the unpacked archive, with CMake and with pkg-config.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

apt_need cmake g++ make pkg-config
cd "$SCRATCH"
"$RONDO" prefix --archive rondo.tar.gz
mkdir elsewhere
tar -xzf rondo.tar.gz -C elsewhere --strip-components=1

# From here on, nothing of the build or of the user's may be needed.
bare() { env -i PATH="$SCRATCH/elsewhere/bin:/usr/bin:/bin" timeout 120 "$@"; }
[[ $(bare rondo prefix) == "$SCRATCH/elsewhere" ]]

bare cmake -S "$TESTS/cmake" -B build --log-level=WARNING
bare cmake --build build >/dev/null
bare ctest --test-dir build --output-on-failure --no-tests=error

read -ra flags < <(PKG_CONFIG_PATH=elsewhere/lib/pkgconfig pkg-config --cflags --libs mpi)
cc "$TESTS/cmake/sum.c" "${flags[@]}" -o sum
bare mpirun -np 3 ./sum | grep -x 'Rondo .*: 3 ranks sum to 6'
