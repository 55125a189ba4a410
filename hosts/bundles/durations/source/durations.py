"""Lengths of time, as people type them."""

import re

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
PART = re.compile(r"(\d+)\s*(d|h|m|s|ms)")


def parse(text):
    """The seconds in a text such as `1h30m`."""
    parts = PART.findall(text.lower())
    if not parts:
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(number) * UNITS[unit] for number, unit in parts)


def write(seconds):
    """The shortest text for a whole number of seconds."""
    text = ""
    for unit in "dhms":
        count, seconds = divmod(seconds, UNITS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"
