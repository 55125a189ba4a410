"""Runs that other tools recorded, imported as events."""
