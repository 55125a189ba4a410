"""The simulated HPC site: nine tools over a map of files and a small Slurm."""
