#!/usr/bin/env bash
# Tries scripts/sample.sbatch on a one-node Slurm of its own, on loopback. One task is killed and run
# again, and the merged sample must give what one machine's does. Needs Debian's slurm-wlm and munge.
set -euo pipefail
cd "$(dirname "$0")/../.."
repository=$PWD
cargo build --quiet --release --package cargo-p2vlmc
p2vlmc=$(realpath "${CARGO_TARGET_DIR:-target}/release/cargo-p2vlmc")
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
chmod 755 "$work"

project=(--manifest-path "$repository/bench-programs/Cargo.toml" --features realistic)
sampling=(json_parser --runs 200000 --seed 5)
"$p2vlmc" build json_parser -o "$work/built" "${project[@]}"
cd "$work"

export SLURM_CONF=$work/slurm.conf
host=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=p2vlmc
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
mkdir state spool
/usr/sbin/mungekey --create --keyfile=munge.key
/usr/sbin/munged --foreground --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
  --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" 2>munge.log &

wait_until() {
  for _ in $(seq 3000); do
    eval "$1" && return
    sleep 0.1
  done
  tail -n 20 ./*.log ./*.out >&2
  echo "gave up waiting until $1" >&2
  return 1
}
wait_until '[ -S munge.socket ]'
/usr/sbin/slurmctld -D >slurmctld.log 2>&1 &
/usr/sbin/slurmd -D >slurmd.log 2>&1 &
wait_until '[ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]'

# The tasks' PATH has no cargo.
submit() {
  sbatch --parsable --array="$1" --export=PATH=/usr/bin:/bin \
    "$repository/scripts/sample.sbatch" "$work/built" "$work/shards" 4 "${sampling[@]}"
}
job=$(submit 1-4)
wait_until 'compgen -G "shards/*/3-of-4.partial*" >/dev/null'
scancel --batch --signal=KILL "${job}_3"
wait_until '[ -z "$(squeue --noheader)" ]'
if "$p2vlmc" merge shards --dir merged 2>refusal || ! grep 'shard 3/4 is missing' refusal; then
  echo "merge did not name the killed task's shard" >&2
  exit 1
fi

submit 3 >/dev/null
wait_until '[ -z "$(squeue --noheader)" ]'
"$p2vlmc" merge shards --dir merged --json >merged.json
"$p2vlmc" sample "${sampling[@]}" "${project[@]}" --dir alone --json >alone.json
for results in merged alone; do
  "$p2vlmc" fit --dir $results --json >>$results.json
  "$p2vlmc" dist --dir $results --json >>$results.json
done
cmp merged.json alone.json
echo "four tasks, one of them killed and run again, gave what one machine did"
