#!/bin/bash
#SBATCH --job-name=pa_t2d_250
#SBATCH --dependency=singleton
#SBATCH --account=project_a
#SBATCH --partition=compute
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=08:00:00
#SBATCH --output=/workspace/logs/job_%j.out
#SBATCH --error=/workspace/logs/job_%j.err

set -euo pipefail
get() { jq -r ".$1" /workspace/builds/tidal2d/build.json; }

module purge
module load "$(get compiler_module)" "$(get hdf5_module)" "$(get petsc_module)"

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
out=/lustre/project_a/run_$SLURM_JOB_ID
mkdir -p "$out"

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" "$(get install_prefix)/bin/tidal2d" \
    --params /workspace/builds/tidal2d/rerun_1835/params.json --out "$out"
