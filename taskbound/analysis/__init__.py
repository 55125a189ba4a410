"""Counts from SQL, models fitted to them, and the estimates that follow."""
