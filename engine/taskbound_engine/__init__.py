"""Plays episodes and records them as events. It never judges."""
