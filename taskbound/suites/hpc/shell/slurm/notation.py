"""Slurm's notations: options, times, durations and sizes."""

import getopt
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

MINUTE, HOUR, DAY = 60, 3600, 86400

_SECONDS = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_KIB = {"K": 1, "M": 1024, "G": 1024**2, "T": 1024**3}
_DATES = ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "%m/%d/%y", "%m/%d", "%m.%d", "%m%d%y", "%m%d")


class Refusal(Exception):
    """What a command says after `error:`. It is `denied` if the account may not do that."""

    def __init__(self, message: str, denied: bool = False) -> None:
        super().__init__(message)
        self.denied = denied


def parse_options(words: Sequence[str], table: str, stop: bool = False) -> tuple[dict[str, str], list[str]]:
    """The options by their first long name, and the other words. With `stop`, options end at the first of those.

    The table has entries such as `J|job-name=`, where `=` takes a value and `?` may take one.
    """
    entries = [(entry.rstrip("=?").split("|"), entry[-1]) for entry in table.split()]
    names = {
        f"-{name}" if len(name) == 1 else f"--{name}": next(one for one in spellings if len(one) > 1)
        for spellings, _ in entries
        for name in spellings
    }
    optional = tuple(f"--{spellings[-1]}=" for spellings, mark in entries if mark == "?")
    words = [word.partition("=")[0] if word.startswith(optional) else word for word in words]
    short = "".join(name + ":" * (mark == "=") for own, mark in entries for name in own if len(name) == 1)
    long = [name + "=" * (mark == "=") for own, mark in entries for name in own if len(name) > 1]
    try:
        found, rest = (getopt.getopt if stop else getopt.gnu_getopt)(words, short, long)
    except getopt.GetoptError as error:
        raise Refusal(error.msg) from None
    return {names[option]: value for option, value in found}, rest


def listed(text: str | None) -> list[str]:
    return [item for item in re.split("[, ]", text or "") if item]


def whole_number(text: str, option: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not int(text):
        raise Refusal(f'Invalid numeric value "{text}" for --{option}.')
    return int(text)


def seconds_of(text: str) -> int | None:
    """Of `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`."""
    if not (found := re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,6}){0,2})", text)):
        return None
    parts = [int(part) for part in found[2].split(":")]
    units = (HOUR, MINUTE, 1) if found[1] or len(parts) == 3 else (MINUTE, 1)
    return int(found[1] or 0) * DAY + sum(part * unit for part, unit in zip(parts, units, strict=False))


def duration(seconds: int, short: bool = False) -> str:
    """As sacct prints it, or as squeue does, without leading zeros."""
    days, hours, minutes = seconds // DAY, seconds % DAY // HOUR, seconds % HOUR // MINUTE
    if days or not short:
        return f"{f'{days}-' if days else ''}{hours:02}:{minutes:02}:{seconds % MINUTE:02}"
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{seconds % MINUTE:02}"


def kibibytes(text: str) -> float | None:
    """A bare number is in megabytes."""
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)(?:([KMGT])B?)?", text.upper())
    return float(found[1]) * _KIB[found[2] or "M"] if found else None


def in_unit(kib: float, unit: str) -> str:
    return f"{kib / _KIB[unit]:.2f}".removesuffix(".00") + unit


def stamp(time: int | None) -> str:
    return "Unknown" if time is None else datetime.fromtimestamp(time, UTC).strftime(_DATES[0])


def time_of(text: str, now: int = 0) -> int | None:
    """A date, a time of day, `today`, or `now` with an offset such as `-2days`."""
    midnight, words = now - now % DAY, text.lower()
    if found := re.fullmatch(r"now(?:([+-][0-9]{1,6})(second|minute|hour|day|week)?s?)?", words):
        return now + int(found[1] or 0) * _SECONDS[found[2] or "second"]
    if words in (named := {"today": 0, "midnight": 0, "noon": DAY // 2, "tomorrow": DAY}):
        return midnight + named[words]
    if re.fullmatch(r"[0-9]{1,2}(:[0-9]{2}){1,2}", words):
        return midnight + (seconds_of(":".join([*words.split(":"), "0"][:3])) or 0)
    for layout in _DATES:
        with suppress(ValueError):
            date = datetime.strptime(text, layout).replace(tzinfo=UTC)
            return int(
                (date if "y" in layout.lower() else date.replace(year=int(stamp(now)[:4]))).timestamp()
            )
    return None
