"""Runs of any suite, in other tools' formats."""
