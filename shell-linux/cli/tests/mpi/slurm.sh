#!/usr/bin/env bash
# Runs a command under Debian's Slurm, with two nodes `a` and `b` of two CPUs. The daemons live in
# a network namespace that has only loopback: slurm.sh COMMAND...
#
# They are never asked to stop, because slurmd can hang if it is asked while a job is ending. This
# script is the first process of a PID namespace, so the kernel kills them all when it ends.
set -euo pipefail
(($$ == 1)) || exec unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
ip link set lo up
# Slurm resolves no IPv4 address while 127.0.0.1 is the only one that is configured.
ip address add 127.0.0.2/8 dev lo
hostname localhost

state=/run
mount -t tmpfs private "$state"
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
TmpFS=$state/%n
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=2
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=2
PartitionName=all Nodes=a,b Default=yes
END
slurmctld -D 2>"$state/controller.log" &
for node in a b; do
  mkdir "$state/$node"
  slurmd -D -N "$node" 2>"$state/$node.log" &
done
for _ in {1..300}; do
  [[ $(sinfo --noheader --format '%t %D') == 'idle 2' ]] && break
  sleep 0.1
done
"$@" || { tail "$state"/*.log >&2; exit 1; }
