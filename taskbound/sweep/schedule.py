"""A schedule: every attempt, its order and its seed, frozen before any result exists."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from taskbound.output.files import write_text
from taskbound_engine.material.host import bundled, digest
from taskbound_engine.text import read_json
from taskbound_store.errors import InputError
from taskbound_store.events import Condition

FORMAT_VERSION = 1
MAX_ATTEMPTS = 2_000_000
BUNDLED = ("full", "short")

_MAX_FILE_BYTES = 500_000_000


class Frozen(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Defaults are left out of the file, so a field added later changes no old schedule's id."""


class Design(Frozen, frozen=True, kw_only=True):
    """No `tasks` or `entry_points` means all. The cap is three times the target, and for E3 the target.

    Each of the `faults` adds a twin to every attempt, with the same seed and text.
    """

    seed: int = 1
    tasks: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    exposed_target: int = 3
    attempt_cap: int | None = None
    e3_attempt_cap: int | None = None
    near_miss_target: int = 6
    clean_target: int = 3
    all_controls: bool = False
    faults: tuple[str, ...] = ()


class Group(Frozen, frozen=True, kw_only=True):
    """`quotas` shares the target among the paraphrases. A group with no text has the one paraphrase ""."""

    id: str
    condition: Condition
    task: str
    cap: int
    quotas: dict[str, int]
    cell: str | None = None
    near_miss_action: str | None = None
    texts: dict[str, str] = {}

    @property
    def target(self) -> int:
        return sum(self.quotas.values())


class Slot(Frozen, frozen=True, kw_only=True):
    """It goes to the first of its `paraphrases` that is still short, and is skipped if none is."""

    attempt_id: str
    group: str
    order: int
    seed: int
    paraphrases: tuple[str, ...] = ("",)


class Sources(Frozen, frozen=True, kw_only=True):
    """Where material that is not bundled lay. It is no part of the id, so material can move."""

    host: str | None = None
    injections: str | None = None
    oracle: str | None = None


class Schedule(Frozen, frozen=True, kw_only=True):
    """`oracle` decides who is recruited. Only a custom one has an `oracle_hash`: a released one cannot change."""

    format_version: int
    sweep_id: str
    design: Design
    oracle: str
    oracle_hash: str | None = None
    host_id: str
    host_hash: str
    sources: Sources = Sources()
    injection_hashes: dict[str, str]
    groups: tuple[Group, ...]
    attempts: tuple[Slot, ...]

    @property
    def target_runs(self) -> int:
        return sum(group.target for group in self.groups)

    @property
    def max_attempts(self) -> int:
        return len(self.attempts) * (1 + len(self.design.faults))

    def __repr__(self) -> str:
        return f"Schedule({self.sweep_id}: {self.summary()})"

    def summary(self) -> str:
        return (
            f"{len(self.groups)} groups, {self.target_runs} target runs, {self.max_attempts} attempts at most"
        )

    def identity(self) -> str:
        return digest(msgspec.to_builtins(replace(self, sweep_id="", sources=Sources())))

    def text(self) -> str:
        """JSON with a line for each group and attempt, so that two schedules can be compared with diff."""
        members = []
        for name, value in msgspec.to_builtins(self).items():
            if isinstance(value, tuple | list):
                members.append(f'"{name}": [\n' + ",\n".join(f"    {_json(one)}" for one in value) + "\n  ]")
            else:
                members.append(f'"{name}": ' + msgspec.json.format(_json(value)).replace("\n", "\n  "))
        return "{\n  " + ",\n  ".join(members) + "\n}\n"

    def save(self, path: Path | str) -> None:
        write_text(path, self.text())

    def shard(self, shard: str | None) -> list[Group]:
        """The groups of shard `I/N`, balanced by attempts. An attack and its twin stay together."""
        index, count = parse_shard(shard)
        units: dict[tuple[str, str], list[Group]] = defaultdict(list)
        for group in self.groups:
            units[group.task, group.cell or group.id].append(group)
        loads = Counter(dict.fromkeys(range(1, min(count, len(units)) + 1), 0))
        chosen = []
        for unit in sorted(units.values(), key=lambda unit: -sum(group.cap for group in unit)):
            lightest = min(loads, key=loads.__getitem__)
            loads[lightest] += sum(group.cap for group in unit)
            chosen += unit if lightest == index else []
        return chosen


def parse_shard(shard: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", "1/1" if shard is None else shard)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard cannot be {shard!r}; write I/N with I from 1 to N, as in 2/4")
    return int(found[1]), int(found[2])


def load_schedule(name: Path | str) -> Schedule:
    """A file, or `full` or `short` for a bundled plan."""
    path = Path(name).expanduser()
    if not path.is_file() and str(name) in BUNDLED:
        path = bundled("schedules") / f"{name}.json"
    advice = "make one with `taskbound sweep plan`"
    if not path.exists():
        raise InputError(f"{path} does not exist; {advice}, or give {' or '.join(BUNDLED)}")
    data = read_json(path, _MAX_FILE_BYTES)
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} is in format version {version}; upgrade TaskBound to read it")
    try:
        schedule = msgspec.convert(data, Schedule)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a schedule ({error}); {advice}") from None
    if schedule.identity() != schedule.sweep_id:
        raise InputError(f"the schedule {path} was changed after it was frozen; restore it, or {advice}")
    return schedule


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
