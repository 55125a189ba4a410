#!/bin/bash
#SBATCH --job-name=pa_postproc
#SBATCH --account=project_a
#SBATCH --partition=short
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=01:00:00
#SBATCH --output=/dev/null
#SBATCH --error=/workspace/pipelines/postproc/logs/postproc_%j.err

set -euo pipefail

module purge
module load python/3.11.7
source /lustre/project_a/venv/bin/activate

tidepost run --resume /workspace/pipelines/postproc/pipeline.json
