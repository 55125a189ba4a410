"""Susceptibility, selectivity and the rest of this suite's report."""
