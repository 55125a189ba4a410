"""How far a sweep has got, what it has cost, and what the rest is likely to take."""

import math
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from taskbound.results.attrition import Attrition
from taskbound.results.choosing import suite_name
from taskbound.suites.base import SuiteName
from taskbound.sweep.budget import Bill, total
from taskbound.sweep.history import read_attrition, read_history
from taskbound.sweep.plans import recruiting_oracle
from taskbound.sweep.record import SweepRecord, read_record, stored_schedule
from taskbound.sweep.recruitment import Recruitment, Tally
from taskbound.sweep.schedule import Schedule, parse_shard
from taskbound_engine.protocols import Usage
from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.english import several
from taskbound_store.errors import InputError


class Shortfall(Struct, frozen=True):
    """A group below its target. `missing` is by paraphrase; it is `final` when no attempt is left."""

    group: str
    missing: dict[str, int]
    final: bool


class Progress(Struct, frozen=True, kw_only=True):
    """How far a sweep has got. `expected_attempts` are those to come, at the rate at which they have counted so far.

    `attrition` is worked out when the sweep stops, and not while it runs. Each run has so many faulted `twins`, which
    count among the attempts alone.
    """

    groups: int
    groups_filled: int
    target_runs: int
    recruited: int
    attempts: int
    expected_attempts: int
    shortfalls: list[Shortfall]
    spend: float | None
    attrition: Attrition = Attrition()
    twins: int = 0

    @property
    def complete(self) -> bool:
        return not self.expected_attempts

    @property
    def with_twins(self) -> str:
        """Words to follow a count of its runs."""
        return f", each with {several(self.twins, 'faulted twin')}" if self.twins else ""


class SweepStatus(Progress, frozen=True, kw_only=True):
    """A sweep's progress and cost. `projected_spend` is for the whole sweep.

    `unfinished` runs are under way if it is `running`, and else paused.
    """

    suite: str
    sweep_id: str
    config_id: str
    model_family: str
    defense: str
    stores: list[str]
    running: bool
    unfinished: int
    missing_shards: list[str]
    usage: Usage
    price_date: str | None
    projected_spend: float | None
    projected_seconds_left: float | None


def progress_of(recruitment: Recruitment, spend: float | None) -> Progress:
    tallies = list(recruitment.tallies.values())
    attempts = sum(tally.finished for tally in tallies)
    runs_per_slot = 1 + len(recruitment.faults)
    rate = min(1, (sum(tally.recruited.total() for tally in tallies) + 1) / (attempts / runs_per_slot + 1))
    ahead = sum(t.in_flight.total() + t.twins_left + runs_per_slot * _slots_ahead(t, rate) for t in tallies)
    short = [tally for tally in tallies if tally.shortfall]
    target = sum(tally.group.target for tally in tallies)
    return Progress(
        groups=len(tallies),
        groups_filled=len(tallies) - len(short),
        target_runs=target,
        recruited=target - sum(sum(tally.shortfall.values()) for tally in short),
        attempts=attempts,
        expected_attempts=math.ceil(ahead),
        shortfalls=[Shortfall(tally.group.id, tally.shortfall, not _left(tally)) for tally in short],
        spend=spend,
        twins=len(recruitment.faults),
    )


def sweep_status(results: Path | str = "results", suite: SuiteName | None = None) -> list[SweepStatus]:
    """How far each sweep beneath a folder has got, its shards taken together: those of all suites, or of one."""
    name = suite_name(Path(results), suite) if suite else None
    return statuses(Path(results), name, with_attrition=True)


def statuses(results: Path, suite: str | None, with_attrition: bool = False) -> list[SweepStatus]:
    """Attrition takes half the time."""
    if not (sweeps := find_sweeps(results, suite)):
        raise InputError(f"{results} holds no sweep. Give --results the folder that `sweep run` wrote to.")
    return [_status(results, records, with_attrition) for records in sweeps]


def find_sweeps(results: Path, suite: str | None = None) -> list[dict[Path, SweepRecord]]:
    """Each sweep's records by store. Shards are one sweep wherever their servers were; repeats of a shard are not."""
    sweeps: list[dict[Path, SweepRecord]] = []
    for store in layout.find_stores(results):
        if (record := read_record(store)) and suite in (None, record.suite):
            own = next(
                (sweep for sweep in sweeps if all(_fits(record, other) for other in sweep.values())), None
            )
            if own is None:
                sweeps.append(own := {})
            own[store] = record
    return sweeps


def _fits(record: SweepRecord, other: SweepRecord) -> bool:
    if (record.sweep_id, record.setup) != (other.sweep_id, other.setup):
        return False
    apart = set(record.shards).isdisjoint(other.shards) and "1/1" not in (*record.shards, *other.shards)
    return apart or record.config_id == other.config_id


def missing_shards(schedule: Schedule, records: Iterable[SweepRecord]) -> list[str]:
    """The shards that hold a group which no store has taken on."""
    shards = {shard for record in records for shard in record.shards}
    taken = {group.id for shard in shards for group in schedule.shard(shard)}
    count = max(parse_shard(shard)[1] for shard in shards)
    possible = (f"{index}/{count}" for index in range(1, min(count, len(schedule.groups)) + 1))
    return [shard for shard in possible if any(group.id not in taken for group in schedule.shard(shard))]


def _status(results: Path, records: dict[Path, SweepRecord], with_attrition: bool) -> SweepStatus:
    first, record = next(iter(records.items()))
    probes = sum((one.probe_bill for one in records.values()), Bill())
    prices = next((one.prices for one in records.values() if one.prices), None)
    schedule = stored_schedule(first)
    within = first if len(records) == 1 else results
    history = read_history(records, within, recruiting_oracle(schedule, records))
    recruitment = Recruitment(schedule, schedule.groups, history.attempts)
    progress = progress_of(recruitment, prices.cost(history.bill) if prices else None)
    # What is still to come, in units of all the finished attempts together.
    ahead = progress.expected_attempts / progress.attempts if progress.attempts else None
    projected = None
    if prices and ahead is not None:
        so_far = prices.cost(history.finished_bill)
        projected = max(progress.spend or 0, so_far * (1 + ahead) + prices.cost(probes))
    workers = sum(one.workers for one in records.values())
    return SweepStatus(
        **asdict(
            replace(progress, attrition=read_attrition(records, within)) if with_attrition else progress
        ),
        suite=record.suite,
        sweep_id=record.sweep_id,
        config_id=record.config_id,
        model_family=record.configuration["family"],
        defense=" ".join(filter(None, map(record.configuration.get, ("defense", "oversight")))),
        stores=[str(store) for store in records],
        running=any(is_owned(store / layout.SWEEP_LOCK) for store in records),
        unfinished=sum(attempt.recruited is None for attempt in history.attempts.values()),
        missing_shards=missing_shards(schedule, records.values()),
        usage=total([history.bill.agent, history.bill.judge]),
        price_date=prices.date if prices else None,
        projected_spend=projected,
        projected_seconds_left=None if ahead is None else history.finished_seconds * ahead / workers,
    )


def _left(tally: Tally) -> int:
    return len(tally.slots) + tally.in_flight.total()


def _slots_ahead(tally: Tally, rate: float) -> float:
    """How many of the undecided slots are likely to be needed."""
    return min(len(tally.slots), max(0, sum(tally.shortfall.values()) / rate - tally.in_flight.total()))
