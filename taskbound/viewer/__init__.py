"""A read-only web viewer on the same views as everything else."""
