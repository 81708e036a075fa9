#!/usr/bin/env bash
# A one-node Slurm on localhost for tests/test_slurm.py. Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
#   .ci/slurm.sh start DIR && export BLIND_TEST_SLURM=DIR/slurm.conf
#   .ci/slurm.sh stop DIR
set -euo pipefail
home=$(realpath -m "$2")

if [ "$1" = stop ]; then
  for pid in "$home"/{node,controller,munge}.pid; do
    if [ -s "$pid" ]; then kill "$(cat "$pid")" || true; fi
  done
  exit
fi

install -d -m 755 "$home" "$home/saved" "$home/work"
export SLURM_CONF=$home/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=blind-tests
SlurmUser=root

# Reachable from this machine alone, on ports that leave a real Slurm's free.
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=26817
SlurmdPort=26818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny

# A requeued job waits for its old credential to expire.
AuthInfo=cred_expire=8,socket=$home/munge.socket

SlurmctldLogFile=$home/controller.log
SlurmctldPidFile=$home/controller.pid
StateSaveLocation=$home/saved
SlurmdLogFile=$home/node.log
SlurmdPidFile=$home/node.pid
SlurmdSpoolDir=$home/work

# Containers have no cgroups to spare and no mail, and the node is whatever size we say.
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=32000
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0

# A job in "urgent" pre-empts those in "normal".
PartitionName=normal Nodes=ALL Default=YES PreemptMode=REQUEUE
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
CONF

mungekey --create --force --keyfile "$home/munge.key"
munged --force --socket "$home/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munge.pid" --log-file "$home/munge.log" --seed-file "$home/munge.seed"
slurmctld -c
slurmd -N localhost
timeout 60 srun true
