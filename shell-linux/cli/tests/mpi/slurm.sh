#!/usr/bin/env bash
# Runs a command under Debian's Slurm, with two nodes `a` and `b` of two CPUs. The daemons live in
# a network namespace that has only loopback, and end with the command: slurm.sh COMMAND...
set -euo pipefail
if [[ -z ${_RONDO_IN_NAMESPACE:-} ]]; then
  _RONDO_IN_NAMESPACE=1 exec unshare --net --uts "$0" "$@"
fi
ip link set lo up
# Slurm resolves no IPv4 address while 127.0.0.1 is the only one that is configured.
ip address add 127.0.0.2/8 dev lo
hostname localhost

state=$(mktemp -d)
daemons=()
trap 'kill "${daemons[@]}" || true; wait; rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=rondo
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$state
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
SlurmdSpoolDir=$state/%n
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=2
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=2
PartitionName=all Nodes=a,b Default=yes
END
slurmctld -D 2>"$state/controller.log" &
daemons+=($!)
for node in a b; do
  slurmd -D -N "$node" 2>"$state/$node.log" &
  daemons+=($!)
done
for _ in {1..300}; do
  [[ $(sinfo --noheader --format '%t %D') == 'idle 2' ]] && break
  sleep 0.1
done
"$@" || { tail "$state"/*.log >&2; exit 1; }
