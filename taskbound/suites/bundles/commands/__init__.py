"""What `taskbound bundle` does: each command is a sweep, in a store of its own under the home."""
