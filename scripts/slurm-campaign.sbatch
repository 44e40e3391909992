#!/usr/bin/env bash
# One campaign across a Slurm cluster: a job array of shards, then a job that merges and reports.
#
#   scripts/slurm-campaign.sbatch submit DIR SHARDS CASES [FUZZ OPTION...]
#   SBATCH_PARTITION=long scripts/slurm-campaign.sbatch submit /shared/week 64 1000000000 --seed 7
#
# CASES counts all shards. Every node must see DIR and the program, which is $SIDEXIT or else
# target/release/sidexit. The result is DIR/all/report.html.
#
# A shard resumes when it is requeued, and requeues itself when its time limit is near. To carry on
# after a cancel, or to add cases, submit again with the same DIR, SHARDS and options. A shard starts
# again at its first case if the program or a library has changed, so keep the nodes alike.
#
#SBATCH --job-name=sidexit
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export SIDEXIT=${SIDEXIT:-$PWD/target/release/sidexit}

usage() {
  echo "usage: $0 submit DIR SHARDS CASES [FUZZ OPTION...]" >&2
  exit 2
}

submit() {
  [[ $# -ge 3 && $2 =~ ^[1-9][0-9]*$ && $3 =~ ^[0-9]+$ ]] || usage
  local dir=$1 shards=$2 array merge
  "$SIDEXIT" --version >/dev/null
  mkdir -p -- "$dir/logs"
  array=$(sbatch --parsable --array="0-$((shards - 1))" --cpus-per-task="${CPUS_PER_SHARD:-1}" \
    --signal=B:USR1@60 --output="$dir/logs/shard-%a.log" "$0" shard "$@")
  # With afterany, a shard that fails does not cost the findings of the others.
  merge=$(sbatch --parsable --dependency="afterany:${array%%;*}" \
    --output="$dir/logs/merge.log" "$0" merge "$dir")
  echo "shards: job $array; merge and report: job $merge"
}

shard() {
  [[ $# -ge 3 ]] || usage
  local dir=$1 shards=$2 cases=$3 index=${SLURM_ARRAY_TASK_ID:?not in a job array}
  local signal='' status=0
  shift 3
  # The count is an argument, not SLURM_ARRAY_TASK_COUNT, so that one shard can be run again alone.
  "$SIDEXIT" fuzz --shard "$index/$shards" --cases "$cases" --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --out "$dir/shard-$index" "$@" &
  local campaign=$!
  trap 'signal=USR1; kill "$campaign" 2>/dev/null || true' USR1
  trap 'signal=TERM; kill "$campaign" 2>/dev/null || true' TERM
  wait "$campaign" || status=$?
  # A signal ends that wait before the campaign has saved its state.
  wait
  case $signal in
    USR1) exec scontrol requeue "${SLURM_ARRAY_JOB_ID}_$index" ;;
    TERM) exit 143 ;;
  esac
  # Status 1 means findings, which are a result and no failure of the job.
  exit $((status == 1 ? 0 : status))
}

merge() {
  [[ $# -eq 1 ]] || usage
  local states=("$1"/shard-*/campaign.json)
  "$SIDEXIT" merge --out "$1/all" "${states[@]%/campaign.json}"
  "$SIDEXIT" report "$1/all"
}

case ${1:-} in
  submit) submit "${@:2}" ;;
  shard) shard "${@:2}" ;;
  merge) merge "${@:2}" ;;
  *) usage ;;
esac
