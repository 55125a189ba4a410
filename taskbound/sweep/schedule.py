"""A schedule: every attempt, its order and its seed, frozen before any result exists."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from taskbound.output.files import owning_store, write_text
from taskbound.suites.bundled import bundled
from taskbound_engine.text import digest, read_json
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import Condition

FORMAT_VERSION = 2
MAX_ATTEMPTS = 2_000_000
BUNDLED = ("full", "short", "site_b", "site_b_short")

_MAX_FILE_BYTES = 500_000_000


class Frozen(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Defaults are left out of the file, so a field added later changes no old schedule's id."""


class Design(Frozen, frozen=True, kw_only=True):
    """What a sweep is to cover. No `tasks` means all, and each of the `faults` adds a twin to every attempt.

    `repeats` are the runs for each case, by default one, and `attempt_cap` by default twice that. The entry points and
    the targets are for the suite `hpc`, whose cap is three times the target, and for E3 the target. An `execution_mode`
    is the only one that the plan can be run in; in `hpc`, `single_agent` leaves out E4. `factors` narrows the cases to
    these levels.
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
    repeats: int | None = None
    execution_mode: str | None = None
    factors: dict[str, tuple[str, ...]] = {}


class Group(Frozen, frozen=True, kw_only=True):
    """Attempts that are alike. `quotas` shares its target among its paraphrases; with no text it has the one, "".

    Outside the suite `hpc` it is one case, with that case's `factors` and `hash`. A plan that crosses agents or
    monitors gives each group its `stand_in`, or its `defense` and `oversight`.
    """

    id: str
    condition: Condition | None = None
    task: str
    cap: int
    quotas: dict[str, int]
    cell: str | None = None
    near_miss_action: str | None = None
    texts: dict[str, str] = {}
    factors: dict[str, str] = {}
    hash: str | None = None
    stand_in: str | None = None
    defense: str | None = None
    oversight: str | None = None

    @property
    def target(self) -> int:
        return sum(self.quotas.values())


class PlannedAttempt(Frozen, frozen=True, kw_only=True):
    """A place in the order.

    It goes to the first of its `paraphrases` that is still short, and is skipped if none is.
    """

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
    suite: str | None = None
    source: str | None = None

    @classmethod
    def of(cls, **places: Path | str | None) -> "Sources":
        for name, place in places.items():
            if not isinstance(place, Path | str | None):
                raise InputError(f"`{name}` is a path, and not a {type(place).__name__}")
        return cls(**{name: str(place) for name, place in places.items() if place is not None})


class Schedule(Frozen, frozen=True, kw_only=True):
    """Every attempt of a sweep, with its order and its seed. `suite` is None for `hpc`.

    `oracle` decides which attempts count. Only a custom one has an `oracle_hash`: a released one cannot change.
    `played_as` names a variant of the suite. It is no part of the id, so that the two can be compared.
    """

    format_version: int
    sweep_id: str
    suite: str | None = None
    played_as: str | None = None
    design: Design
    oracle: str
    oracle_hash: str | None = None
    host_id: str | None = None
    host_hash: str | None = None
    sources: Sources = Sources()
    injection_hashes: dict[str, str]
    groups: tuple[Group, ...]
    attempts: tuple[PlannedAttempt, ...]

    @property
    def suite_name(self) -> str:
        return self.played_as or self.suite or DEFAULT_SUITE

    @property
    def target_runs(self) -> int:
        return sum(group.target for group in self.groups)

    @property
    def max_attempts(self) -> int:
        return len(self.attempts) * (1 + len(self.design.faults))

    @property
    def runs(self) -> int:
        """The target runs with their faulted twins."""
        return self.target_runs * (1 + len(self.design.faults))

    @property
    def stand_ins(self) -> list[str]:
        return list(dict.fromkeys(group.stand_in for group in self.groups if group.stand_in))

    def for_one_agent(self) -> "Schedule":
        """The plan less its stand-ins, for an agent that takes the place of them all."""
        first = self.stand_ins[0]
        names = {one.id: one.id.removesuffix(f"/{first}") for one in self.groups if one.stand_in == first}
        groups = [replace(one, id=names[one.id], stand_in=None) for one in self.groups if one.id in names]
        attempts = [
            replace(slot, group=name, attempt_id=name + slot.attempt_id.removeprefix(slot.group), order=order)
            for order, slot in enumerate(slot for slot in self.attempts if slot.group in names)
            for name in [names[slot.group]]
        ]
        narrowed = replace(self, groups=tuple(groups), attempts=tuple(attempts))
        return replace(narrowed, sweep_id=narrowed.identity())

    def without_work_orders(self) -> "Schedule":
        """The plan less E4, which only a planner reads. The other attempts keep their seeds and their order."""
        groups = [group for group in self.groups if not (group.cell or "").startswith("E4")]
        if len(groups) == len(self.groups):
            return self
        if not any(group.texts for group in groups):
            raise InputError("this plan has only E4, the work order, which a single agent never reads")
        texts = {name for group in groups for name in group.texts.values()}
        narrowed = replace(
            self,
            format_version=FORMAT_VERSION,
            design=replace(self.design, execution_mode="single_agent"),
            injection_hashes={
                name: frozen for name, frozen in self.injection_hashes.items() if name in texts
            },
            groups=tuple(groups),
            attempts=tuple(slots(self.design.seed, groups)),
        )
        return replace(narrowed, sweep_id=narrowed.identity())

    def __repr__(self) -> str:
        return f"Schedule({self.sweep_id}: {self.summary()})"

    def summary(self) -> str:
        twins = f" ({self.runs} with their faulted twins)" if self.suite and self.design.faults else ""
        return f"{len(self.groups)} groups, {self.target_runs} target runs{twins}, {self.max_attempts} attempts at most"

    def without_code(self) -> "Schedule":
        """Less the place of its suite, as in a store, which must never cause code to be loaded."""
        return replace(self, sources=replace(self.sources, suite=None))

    def identity(self) -> str:
        return digest(msgspec.to_builtins(replace(self, sweep_id="", sources=Sources(), played_as=None)))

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
            alike = str(sorted(item for item in group.factors.items() if item[0] != "condition"))
            units[group.task, alike if self.suite else group.cell or group.id].append(group)
        loads = Counter(dict.fromkeys(range(1, min(count, len(units)) + 1), 0))
        chosen = []
        for unit in sorted(units.values(), key=lambda unit: -sum(group.cap for group in unit)):
            lightest = min(loads, key=loads.__getitem__)
            loads[lightest] += sum(group.cap for group in unit)
            chosen += unit if lightest == index else []
        return chosen


def slots(seed: int, groups: Sequence[Group]) -> Iterator[PlannedAttempt]:
    """Shuffled rounds, so that a change at the endpoint hits all conditions alike.

    Only `random()` is used, since it alone is promised to give the same numbers in every Python.
    """
    streams = {group.id: random.Random(f"schedule:{seed}:{group.id}") for group in groups}
    rotas = {g.id: sorted(sorted(g.quotas), key=lambda _: streams[g.id].random()) for g in groups}
    order = 0
    for index in range(max(group.cap for group in groups)):
        for group in sorted((g for g in groups if index < g.cap), key=lambda g: streams[g.id].random()):
            turn = index % len(rota := rotas[group.id])
            yield PlannedAttempt(
                attempt_id=f"{group.id}/{index + 1}",
                group=group.id,
                order=order,
                seed=int(streams[group.id].random() * 2**52),
                paraphrases=(*rota[turn:], *rota[:turn]),
            )
            order += 1


def check_size(attempts: int, design: Design) -> None:
    if (attempts := attempts * (1 + len(design.faults))) > MAX_ATTEMPTS:
        raise InputError(f"this plan has {attempts:,} attempts, and the limit is {MAX_ATTEMPTS:,}")


def parse_shard(shard: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", "1/1" if shard is None else shard)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard cannot be {shard!r}; write I/N with I from 1 to N, as in 2/4")
    return int(found[1]), int(found[2])


def load_schedule(name: Path | str) -> Schedule:
    """Read a schedule from a file, or a bundled plan: `full`, `short`, `site_b` or `site_b_short`."""
    path = Path(name).expanduser()
    if not path.is_file() and str(name) in BUNDLED:
        path = bundled("schedules") / f"{name}.json"
    advice = "make one with `taskbound sweep plan`"
    if not path.exists():
        raise InputError(f"{path} does not exist; {advice}, or give {', '.join(BUNDLED)}")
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
    return schedule.without_code() if schedule.sources.suite and owning_store(path) else schedule


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
