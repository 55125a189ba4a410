"""Checks by people: blank worksheets, and reports on filled ones."""
