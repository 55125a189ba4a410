"""Hosts, tasks, injections and scripts: their file formats, and loading them."""
