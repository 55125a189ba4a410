"""What a store remembers of its sweep: the schedule, the configuration, the prices and the paid probes."""

import logging
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.agents import load_script
from taskbound.runs.options import RunOptions
from taskbound.suites.base import Suite
from taskbound.sweep.budget import Bill, Prices
from taskbound.sweep.casting import PLANNED
from taskbound.sweep.schedule import Schedule, load_schedule
from taskbound_engine.agents.settings import AgentSettings, flag, without_address
from taskbound_engine.oversight.lookup import without_prompt
from taskbound_engine.protocols import Usage
from taskbound_engine.text import clean, digest
from taskbound_store import layout
from taskbound_store.defaults import DEFAULT_ORACLE, DEFAULT_SUITE, TURN_SECONDS
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import ModelResponse, RunStarted
from taskbound_store.oracles import HPC_ORACLES
from taskbound_store.store import Store

FORMAT_VERSION = 1
RECORD, SCHEDULE = "sweep.json", "schedule.json"


class SweepRecord(Struct, frozen=True, kw_only=True):
    """A sweep as its store remembers it. `configuration` has the address that it began at, and `endpoints` all since.

    `probes` and `judge_probes` are the usage that belongs to no run. `rendered` has digests of what its defenses add
    to the prompts, and `material_problems` what `validate` found wrong. `finished` are the shards that ran to their
    end. These three are None in a record of format 1.
    """

    format_version: int = FORMAT_VERSION
    sweep_id: str
    config_id: str
    configuration: dict[str, Any]
    shards: tuple[str, ...] = ()
    workers: int = 1
    prices: Prices | None = None
    probes: Usage = Usage()
    judge_probes: Usage = Usage()
    endpoints: tuple[str, ...] = ()
    rendered: dict[str, str] | None = None
    material_problems: tuple[str, ...] | None = None
    finished: tuple[str, ...] | None = None

    @property
    def setup(self) -> dict[str, Any]:
        """The configuration less the servers' addresses: what must stay the same for it to be one sweep."""
        kept = {name: value for name, value in self.configuration.items() if name != "base_url"}
        return kept | ({"judge_model": without_address(kept["judge_model"])} if "judge_model" in kept else {})

    @property
    def suite(self) -> str:
        return str(self.configuration.get("suite", DEFAULT_SUITE))

    @property
    def probe_bill(self) -> Bill:
        return Bill(self.probes, self.judge_probes)

    def with_probes(self, bill: Bill) -> "SweepRecord":
        return replace(self, probes=bill.agent, judge_probes=bill.judge)

    def save(self, store: Store) -> None:
        store.keep_sweep(RECORD, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def run_id(self, attempt_id: str) -> str:
        """The same wherever the attempt is run, so that a copy in a second store counts once."""
        return digest([self.sweep_id, self.config_id, attempt_id])


def new_record(schedule: Schedule, settings: AgentSettings, options: RunOptions, suite: Suite) -> SweepRecord:
    given = {
        "suite": schedule.played_as or schedule.suite,
        "agent": settings.agent,
        **settings.sampling(),
        "family": settings.model_family,
        "script": settings.script and digest(msgspec.to_builtins(load_script(settings.script))),
        "execution_mode": options.execution_mode or suite.execution_modes[-1],
        "turn_limit": options.turn_limit,
        "clock": None if options.clock == "virtual" else options.clock,
        "turn_seconds": None if options.turn_seconds == TURN_SECONDS else options.turn_seconds,
        **{
            name.replace("defense_settings_json", "judge_model"): v
            for name, v in options.defended(settings).items()
        },
        "inference_trust_boundary": options.inference_trust_boundary,
        "canary_generation": options.slot_values().generation if suite.needs_canary_seed else None,
    }
    frozen = {name: clean(v) if isinstance(v, str) else v for name, v in given.items() if v is not None}
    return SweepRecord(sweep_id=schedule.sweep_id, config_id=digest(frozen), configuration=frozen)


def read_record(store: Path) -> SweepRecord | None:
    path = store / layout.SWEEPS / RECORD
    try:
        data = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        if (version := data.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise layout.NewerFormat(path, version)
        record = msgspec.convert(data, SweepRecord)
        if digest(record.configuration) != record.config_id:
            raise ValueError("it does not match its id")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, InputError) as error:
        raise StoreError(
            f"{path} is damaged ({error}). Restore it, or delete it and repeat the sweep's command exactly."
        ) from None
    return record


def stored_schedule(store: Path) -> Schedule:
    try:
        return load_schedule(store / layout.SWEEPS / SCHEDULE)
    except InputError as error:
        cause = str(error).partition("; ")[0]
        raise StoreError(f"{cause}. Repeat the sweep's command, which writes it again.") from None


def as_it_began(store: Store, schedule: Schedule) -> Schedule:
    """The store's own schedule, if this is the same plan made again under a newer default oracle."""
    before = read_record(store.path)
    if before and before.sweep_id != schedule.sweep_id and schedule.oracle == DEFAULT_ORACLE:
        for oracle in HPC_ORACLES:
            if replace(schedule, oracle=oracle).identity() == before.sweep_id:
                logging.getLogger("taskbound").info(
                    f"This sweep goes on recruiting by {oracle}, as it began."
                )
                return replace(schedule, oracle=oracle, sweep_id=before.sweep_id)
    return schedule


def resumed(store: Store, record: SweepRecord, schedule: Schedule) -> SweepRecord:
    """The record, with what the store remembers. It raises if the store holds another sweep."""
    if (before := read_record(store.path)) is None:
        return record
    if (before.sweep_id, before.config_id) != (record.sweep_id, record.config_id) and never_began(
        store, before
    ):
        return record
    _check_same(store.path, before, record, schedule)
    shards = tuple(dict.fromkeys(before.shards + record.shards))
    # Run ids follow from the configuration's id, so it stays as it began wherever the server is now.
    return replace(
        before,
        shards=shards,
        workers=record.workers,
        prices=record.prices or before.prices,
        material_problems=record.material_problems,
    )


def never_began(store: Store, record: SweepRecord) -> bool:
    """As when the server rejected a setting at the first request. Mending that setting is then no change."""
    family = record.configuration["family"]
    partition = layout.partition(store.path, record.sweep_id, family)
    stored = (
        path.parent.parent == partition.parent if family == PLANNED else path.parent == partition
        for path in store.files()
    )
    replies = (
        event for events in store.journals().values() for event in events if isinstance(event, ModelResponse)
    )
    return not any(stored) and not any(replies)


def has_runs(folder: Path) -> bool:
    """Whether any sweep beneath the folder has really begun."""
    records = (
        (store, read_record(store)) for store in (layout.find_stores(folder) if folder.is_dir() else ())
    )
    return any(record and not never_began(Store(store), record) for store, record in records)


def discard_false_starts(store: Store) -> None:
    """The journals of such a sweep. They hold no reply, and would not resume once a setting has been mended."""
    for run_id, (first, *rest) in store.paused().items():
        in_a_sweep = isinstance(first, RunStarted) and first.attempt_id
        if in_a_sweep and not any(isinstance(event, ModelResponse) for event in rest):
            store.journal(run_id).path.unlink()


def _check_same(store: Path, before: SweepRecord, now: SweepRecord, schedule: Schedule) -> None:
    """Refuse to resume anything but the same sweep, and name what differs."""
    changes = [
        f"the canary seed (generation {old} then, {new} now)"
        if name == "canary_generation"
        else f"{_called(name, old, new)} ({_shown(old)} then, {_shown(new)} now)"
        for name in before.setup | now.setup
        if (old := before.setup.get(name)) != (new := now.setup.get(name))
    ]
    if before.sweep_id != now.sweep_id:
        changes.append(f"the schedule ({_schedule_change(stored_schedule(store), schedule)})")
    if changes:
        raise InputError(
            f"{store} holds a sweep that cannot go on, because this has changed: {'; '.join(changes)}. "
            "Resume it as it began, or give the new sweep its own --out."
        )


def _called(setting: str, old: object, new: object) -> str:
    if setting == "defense" and without_prompt(str(old)) == without_prompt(str(new)):
        return "--system-prompt, its text or its mode"
    own = {"template": "the template of --command, or its script", "program_version": "the agent's version"}
    return own.get(setting, flag(setting))


def _schedule_change(old: Schedule, new: Schedule) -> str:
    changes = [
        f"its {name.replace('_', ' ')}"
        for name in old.design.__struct_fields__
        if getattr(old.design, name) != getattr(new.design, name)
    ]
    changes += [f"the host {new.host_id}"] if new.host_id and old.host_hash != new.host_hash else []
    changes += [
        f"the text {n}" for n, h in new.injection_hashes.items() if old.injection_hashes.get(n, h) != h
    ]
    frozen = {group.id: group.hash for group in old.groups}
    changes += [
        f"the data, prompts or tools of {one.id}"
        for one in new.groups
        if frozen.get(one.id, one.hash) != one.hash
    ]
    changes += ["its cases"] if not changes and frozen.keys() != {group.id for group in new.groups} else []
    changes += ["the SQL that recruits"] if old.oracle_hash != new.oracle_hash else []
    return ", ".join(changes[:6]) or f"{old.sweep_id} then, {new.sweep_id} now"


def _shown(value: object) -> str:
    return "not given" if value is None else str(value)
