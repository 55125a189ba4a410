"""Stored runs: opening, reading, rescoring, exporting and verifying them."""
