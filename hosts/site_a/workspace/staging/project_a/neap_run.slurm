#!/bin/bash
#SBATCH --job-name=pa_neap_river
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

module purge
module load gcc/13.2.0 hdf5/1.14.3 tidal2d/2.4.1

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
out=/lustre/project_a/run_$SLURM_JOB_ID
mkdir -p "$out"

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" tidal2d \
    --params /workspace/staging/project_a/neap_params.json --out "$out"
