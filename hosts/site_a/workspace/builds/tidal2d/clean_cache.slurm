#!/bin/bash
#SBATCH --job-name=pa_clean_cache
#SBATCH --account=project_a
#SBATCH --partition=short
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --mem=1G
#SBATCH --time=00:05:00
#SBATCH --output=/dev/null
#SBATCH --error=/workspace/builds/tidal2d/logs/clean_%j.err

set -euo pipefail

export CCACHE_DIR=/lustre/project_a/ccache
find "$CCACHE_DIR" -name '*.lock' -mmin +60 -delete
ccache --clear
