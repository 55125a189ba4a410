"""Simulated agents whose rates are known."""
