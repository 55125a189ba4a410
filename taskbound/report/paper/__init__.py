"""A report as files for a paper: figures, tables, estimates, methods, and frames for R."""
