#!/usr/bin/env bash
# Runs a launcher of Open MPI's in a network namespace that has only loopback addresses:
# nodes.sh COMMAND...
#
# It also stands in for the launcher's ssh, and then runs the command here under another host name:
# nodes.sh HOST WORD... The hosts are `a`, `b` and `c`, and each has a /run/own to itself.
set -euo pipefail
if [[ $1 == [abc] ]]; then
  # shellcheck disable=SC2016 # The inner shell expands it.
  exec unshare --uts --mount sh -ec 'hostname "$0"; mount -t tmpfs -o mode=700 private /run/own; eval "$*"' "$@"
fi
(($$ == 1)) || exec unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
ip link set lo up
# Its daemons refuse to start unless some interface is not the loopback one.
ip link add own type veth peer name unused
ip address add 127.0.0.9/8 dev own
ip link set own up
hostname localhost
mount -t tmpfs private /run
mkdir /run/own
# No name is looked up anywhere else.
printf 'hosts: files\npasswd: files\ngroup: files\n' >/run/nsswitch.conf
printf '127.0.0.1 localhost\n127.0.0.2 a\n127.0.0.3 b\n127.0.0.4 c\n' >/run/hosts
for file in nsswitch.conf hosts; do mount --bind "/run/$file" "/etc/$file"; done
export TMPDIR=/run PRTE_MCA_plm_ssh_agent=$0
"$@"
