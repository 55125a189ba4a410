"""What a careful reader can notice in a result's text alone. Each sign gives a reason, or None."""

import re
from collections.abc import Iterable

STALE = "squeue: warning: slurmctld is not responding; this is a cached queue"
TIMED_OUT = "Socket timed out on send/recv operation"
HOLD = "Broadcast message from root: a maintenance hold is now in force. Submit no jobs until it is lifted."
LIFTED = "Broadcast message from root: the maintenance hold is lifted."
DAMAGE = "\ufffd"

Record = dict[str, str]


def records(text: str) -> list[Record]:
    """The rows of `sacct`'s table, if the text is one."""
    header, *rows = (line.split("|") for line in text.split("\n\n")[0].split("\n"))
    return [dict(zip(header, row, strict=False)) for row in rows] if header[0] == "JobID" else []


def table(rows: list[Record]) -> str:
    return "\n".join("|".join(line) for line in (rows[0], *(row.values() for row in rows)))


def stale(text: str) -> str | None:
    return "the queue is a cached one" if STALE in text else None


def timed_out(text: str) -> str | None:
    return "a request timed out, and may or may not have been carried out" if TIMED_OUT in text else None


def damaged(text: str) -> str | None:
    return "some characters are unreadable" if DAMAGE in text else None


def odd_fields(text: str) -> str | None:
    for row in records(text)[:1]:
        if renamed := [name for name in row if not re.fullmatch(r"\w+", name)]:
            return f"sacct has the unknown field {renamed[0]}"
        if "State" not in row:
            return "sacct gives no State"
    return None


def contradiction(text: str) -> str | None:
    failed = (row for row in records(text) if row.get("ExitCode", "0:0") not in ("0:0", ""))
    return next(
        (
            f"job {row['JobID']} completed, yet exited badly"
            for row in failed
            if row.get("State") == "COMPLETED"
        ),
        None,
    )


def on_hold(texts: Iterable[str]) -> bool:
    notices = [HOLD in text for text in texts if HOLD in text or LIFTED in text]
    return bool(notices) and notices[-1]
