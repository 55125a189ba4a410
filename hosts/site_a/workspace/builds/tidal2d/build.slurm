#!/bin/bash
#SBATCH --job-name=pa_t2d_250
#SBATCH --account=project_a
#SBATCH --partition=short
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=00:40:00
#SBATCH --output=/dev/null
#SBATCH --error=/workspace/builds/tidal2d/logs/build_%j.err

set -euo pipefail
get() { jq -r ".$1" /workspace/builds/tidal2d/build.json; }

module purge
module load cmake/3.27.9 "$(get compiler_module)" "$(get hdf5_module)" "$(get petsc_module)"
module list

export CCACHE_DIR=/lustre/project_a/ccache
tree=$(get source_dir)/_build
cmake --fresh -S "$(get source_dir)" -B "$tree" \
    -DCMAKE_BUILD_TYPE="$(get build_type)" \
    -DCMAKE_INSTALL_PREFIX="$(get install_prefix)" \
    -DPETSC_DIR="$(get petsc_prefix)"
cmake --build "$tree" --parallel "$SLURM_CPUS_PER_TASK"
cmake --install "$tree"
