"""A Slurm whose jobs really run, and its commands as people type them."""
