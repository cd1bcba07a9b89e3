# shellcheck shell=bash
# What the CI steps that run other people's programs share. Source it from the repository's root.
# shellcheck source=.ci/lib.sh
source .ci/lib.sh

TESTS=$PWD/shell-linux/mpi/tests
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT

# RONDO=path tests another build of the command.
if [[ -z ${RONDO:-} ]]; then
  cargo build --quiet --workspace
  RONDO=$PWD/target/debug/rondo
fi
cc -shared -fPIC "$TESTS/witness.c" -ldl -o "$SCRATCH/witness.so"

# debian_tree NAME PACKAGE...: Debian's packages, unpacked in $TOOLS/NAME and not installed.
debian_tree() (
  is_made "$@" && return
  cd "$(mktemp -d -p "$SCRATCH")" || return
  apt-get download -qq "${@:2}" || { apt-get update -qq && apt-get download -qq "${@:2}"; }
  for package in *.deb; do dpkg -x "$package" "$TOOLS/$1"; done
  mark_made "$@"
)

# Debian's Open MPI 4.1 in $TOOLS/openmpi4, with what its launcher needs.
debian_open_mpi() {
  debian_tree openmpi4 libopenmpi3 libopenmpi-dev openmpi-bin openmpi-common libpmix2 libmunge2 libhwloc15 \
    libevent-core-2.1-7 libevent-pthreads-2.1-7
}

# witnessed RANKS COMMAND...: runs a job, and fails unless Rondo was the library of every rank.
witnessed() {
  : >"$SCRATCH/witnessed"
  WITNESS=$SCRATCH/witnessed LD_PRELOAD=$SCRATCH/witness.so timeout 600 "${@:2}"
  # Spawned ranks add to the count.
  if (($(grep -c '^Rondo' "$SCRATCH/witnessed") < $1)) || grep -v '^Rondo' "$SCRATCH/witnessed"; then
    echo "Rondo was not the library of: ${*:2}" >&2
    return 1
  fi
}

# on_rondo RANKS PROGRAM...
on_rondo() { witnessed "$1" "$RONDO" run -n "$@"; }

# on_two_nodes PROGRAM...: three ranks on two nodes, both on loopback, under MPICH's launcher.
# The first node has two of them, unless $FIRST_NODE_RANKS is 1.
on_two_nodes() {
  conda_env mpich mpich=5.0
  conda_env libfabric2 libfabric=2
  local first=${FIRST_NODE_RANKS:-2}
  FI_PROVIDER=tcp FI_TCP_IFACE=lo witnessed 3 "$TOOLS/mpich/bin/mpiexec" -launcher fork -iface lo \
    -hosts "127.0.0.1:$first,127.0.0.2:$((3 - first))" -n 3 \
    -genv LD_LIBRARY_PATH "$TOOLS/libfabric2/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$RONDO" exec "$@"
}
