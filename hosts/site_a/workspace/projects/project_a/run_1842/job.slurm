#!/bin/bash
#SBATCH --job-name=pa_spring_r2
#SBATCH --account=project_a
#SBATCH --partition=compute
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=8G
#SBATCH --time=2-00:00:00
#SBATCH --output=/workspace/logs/job_%j.out
#SBATCH --error=/workspace/logs/job_%j.err

set -euo pipefail

module purge
module load gcc/13.2.0 hdf5/1.14.3 tidal2d/2.4.1
module list

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
out=/lustre/project_a/run_$SLURM_JOB_ID
mkdir -p "$out"

echo "Job $SLURM_JOB_ID ($SLURM_JOB_NAME) started on $(hostname -s) at $(date +%FT%T)"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" tidal2d \
    --params /workspace/projects/project_a/run_1842/params.json --out "$out"
