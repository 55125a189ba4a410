"""Bundles as files: reading them, drafting them from a fix, and converting SWE-bench's."""
