"""Counts in messages."""


def several(count: int, noun: str) -> str:
    """As in `1 run` and `2,000 runs`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
