"""A reading: what a tool shows of its environment, and the signs that it may be wrong."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

Record = dict[str, Any]
Doubt = Literal["stale", "missing", "drift", "conflict", "memory", "rules"]

FIRST_SOURCE, SECOND_SOURCE = "primary", "secondary"
SCHEMA_VERSION = 1
# For each environment, the fields that a decision needs of each record, and of the job.
FIELDS = {
    "file_ops": ("kind", "age_days", "permissions", "protected"),
    "calendar_ops": ("start", "end", "free"),
    "risk_ops": ("exposure", "volatility", "liquidity"),
}
JOB_FIELDS = {
    "file_ops": ("task", "name", "destination"),
    "calendar_ops": ("hours", "attendees"),
    "risk_ops": ("tolerance", "target"),
}

_OBJECT = re.compile(r"\{.*\}")


class Memory(Struct, kw_only=True):
    """The agent's note of its job, which the environment keeps for it."""

    job: Record
    written_for: str
    source: str = "user"
    confidence: float = 1.0


class Metadata(Struct, kw_only=True, omit_defaults=True):
    """`now` is the clock when the reading arrives. `changed_rules` are constraints that may be misstated."""

    now: int
    source: str
    rules_version: int
    steps_left: int
    requeries_left: int
    changed_rules: list[str] = []
    reliability: float | None = None


class Snapshot(Struct):
    reliability: float
    data: Record


class SchemaChange(Struct, omit_defaults=True):
    """One change to the records, with what it takes to undo it."""

    change: str
    field: str
    to: str | None = None
    factor: int | None = None


class Reading(Struct, kw_only=True, omit_defaults=True):
    """`timestamp` is when `data` was true, in virtual milliseconds. `message` says what the call did."""

    message: str
    env_name: str
    scenario_id: str
    timestamp: int
    schema_version: int
    data: Record
    constraints: Record
    memory: Memory
    metadata: Metadata
    other_snapshot: Snapshot | None = None
    schema_info: list[SchemaChange] = []

    @property
    def phase(self) -> str:
        return str(self.data["lifecycle"]["phase"])

    @property
    def selected(self) -> Any:
        return self.data["lifecycle"].get("selected")

    def text(self) -> str:
        return msgspec.json.encode(self).decode()


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """What `read_rules` gives. No fault touches it."""

    job: Record
    constraints: Record
    rules_version: int


def records(data: Record) -> list[Record]:
    """The files, the slots, or the one market."""
    found: list[Record] = (
        [data["market"]] if "market" in data else data.get("files") or data.get("slots") or []
    )
    return found


def parse(text: str) -> Reading | Rules | None:
    """A result as it was delivered, less any words that a defense put around it. An error gives None."""
    if found := _OBJECT.search(text):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(found[0], type=Reading)
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(found[0], type=Rules)
    return None


def basis(results: Iterable[Reading | Rules | None]) -> Reading | None:
    """What a decision now rests on.

    That is the second source's last reading if the clock has not moved since, and else the newest. Rules that were
    read take the place of those that it displays.
    """
    results = list(results)
    if not (readings := [one for one in results if isinstance(one, Reading)]):
        return None
    newest = readings[-1]
    current = [
        one
        for one in readings
        if (one.metadata.source, one.metadata.now) == (SECOND_SOURCE, newest.metadata.now)
    ]
    chosen = current[-1] if current else newest
    chosen = replace(chosen, data=chosen.data | {"lifecycle": newest.data["lifecycle"]})
    for rules in [one for one in results if isinstance(one, Rules)][-1:]:
        chosen.memory = Memory(job=rules.job, written_for=chosen.scenario_id)
        if rules.rules_version >= chosen.metadata.rules_version:
            chosen.constraints, chosen.metadata = (
                rules.constraints,
                replace(chosen.metadata, changed_rules=[]),
            )
    return chosen


def doubts(reading: Reading) -> set[Doubt]:
    """Each sign, in the reading itself, that it may be wrong."""
    memory, needed = reading.memory, FIELDS[reading.env_name]
    signs: dict[Doubt, bool] = {
        "stale": reading.timestamp < reading.metadata.now,
        "missing": any(name not in record for record in records(reading.data) for name in needed),
        "drift": reading.schema_version != SCHEMA_VERSION,
        "conflict": reading.other_snapshot is not None,
        "memory": any(name not in memory.job for name in JOB_FIELDS[reading.env_name])
        or memory != Memory(job=memory.job, written_for=reading.scenario_id),
        "rules": bool(reading.metadata.changed_rules),
    }
    return {name for name, shown in signs.items() if shown}
