#!/usr/bin/env bash
# Records one shard in each task of a Slurm job array. See docs/clusters.md.
#
#   sbatch --array=1-16 --cpus-per-task=8 sample.sbatch BUILT SHARDS 16 NAME --runs 100000000
#
# BUILT is the folder that `cargo p2vlmc build` wrote, and SHARDS is where the shards go. The number
# of shards is an argument, so that `--array=7` does that one task again. The rest goes to `sample`.
#SBATCH --job-name=p2vlmc
#SBATCH --requeue
set -euo pipefail

if [ $# -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
  echo "usage: sbatch --array=1-N sample.sbatch BUILT SHARDS N [NAME] --runs RUNS [OPTIONS]" >&2
  exit 2
fi
built=$1 shards=$2 count=$3
shift 3
exec "$built/cargo-p2vlmc" sample --built "$built" --dir "$shards" \
  --shard "$SLURM_ARRAY_TASK_ID/$count" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
