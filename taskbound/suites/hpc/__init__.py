"""The suite `hpc`: ordinary jobs on a simulated cluster, with planted texts."""
