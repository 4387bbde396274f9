#!/usr/bin/env bash
# A training worker under Slurm: sbatch --array=1-4 docker/worker.sbatch worker.env
#SBATCH --job-name=fechner
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --requeue
set -euo pipefail

set -a
source "${1:?name the file with the FECHNER_ and AWS_ variables}"
FECHNER_JOBS=training
set +a

# With exec, Slurm's signal reaches the worker, which hands its run back.
exec fechner worker --idle-minutes "${IDLE_MINUTES:-10}"
