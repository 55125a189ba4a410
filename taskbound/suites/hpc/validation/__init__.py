"""Checks that material is sound: by reading it, and by playing it."""
