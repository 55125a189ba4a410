"""Values, counts, lists and advice in messages."""

import difflib
from collections.abc import Iterable, Sequence


def spelt(value: object) -> str:
    """As text, with `true` and `false` as SQL and TOML write them."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def several(count: int, noun: str) -> str:
    """As in `1 run` and `2,000 runs`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Sequence[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Words to add to a message, if a known name is close."""
    close = difflib.get_close_matches(name[:100], sorted(set(known) - {name}), 1, cutoff)
    return f"; did you mean {close[0]}?" if close else ""
