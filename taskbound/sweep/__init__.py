"""Sweeps: a frozen schedule, run to its end through crashes, budgets and many machines."""
