"""Running a study: all its arms in turn, under one ceiling."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from taskbound.report.structure import StudyArm
from taskbound.study.arm_grid import Levels, shard_count, shard_folder
from taskbound.study.departures import Departures
from taskbound.study.progressing import other_stores, spent_in
from taskbound.study.registration import as_planned, keep_with_runs, register
from taskbound.study.setting_up import SetUp, said_once, set_up
from taskbound.study.study_file import Study, load_study
from taskbound.sweep.budget import Purse
from taskbound.sweep.conducting import Sweep
from taskbound.sweep.running import run_together
from taskbound.sweep.schedule import parse_shard
from taskbound.sweep.status import Progress
from taskbound_store import layout
from taskbound_store.errors import InputError, SpendCeilingReached, TaskBoundError

OnProgress = Callable[[StudyArm, Progress], None]

_SUMMED = ("groups", "groups_filled", "target_runs", "recruited", "attempts", "expected_attempts")

log = logging.getLogger("taskbound")


def run_study(
    file: Path | str,
    *,
    register_first: bool = False,
    workers: int | None = None,
    shard: str | None = None,
    max_attempts: int | None = None,
    on_progress: OnProgress | None = None,
) -> dict[StudyArm, Progress]:
    """Run a study's arms in turn, or go on where they stopped. `max_attempts` limits each arm in this call alone.

    A `shard` is part I/N of every arm, with that share of the ceiling. What stops one arm stops all, so that they stay
    in step. It raises as `run_sweep` does, once all is saved for a resume.
    """
    study = load_study(file)
    ready = made_ready(study, register_first, workers, shard)
    sweeps = [(arm, sweep) for arm, own in ready.sweeps.items() for sweep in own]
    limits = [limit for own in ready.sweeps.values() for limit in _shared(max_attempts, own)]
    purse = sweeps[0][1].budget.purse
    if purse.ceiling is not None:
        _fill(purse, ready, shard)
    latest: dict[Levels, dict[Path, Progress]] = {arm: {} for arm in ready.sweeps}

    def show(arm: Levels, store: Path, progress: Progress) -> None:
        latest[arm][store] = progress
        if on_progress:
            on_progress(arm.named(study), _together(list(latest[arm].values())))

    for arm, sweep in sweeps:
        sweep.on_progress = partial(show, arm, sweep.store.path)
    try:
        with said_once():
            done = run_together([sweep for _, sweep in sweeps], sweeps[0][1].record.workers, limits)
        if purse.cause:
            raise purse.cause
    except (TaskBoundError, KeyboardInterrupt) as error:
        log.info("The study has stopped with nothing lost. Repeat the command to resume it.")
        failed = [arm for arm, sweep in sweeps if sweep.budget.has_failed]
        if failed and not isinstance(error, SpendCeilingReached):
            error.args = (f"{failed[0].suite}, {failed[0].label(study)}: {error}",)
        raise
    for (arm, sweep), progress in zip(sweeps, done, strict=True):
        latest[arm][sweep.store.path] = progress
    return {arm.named(study): _together(list(own.values())) for arm, own in latest.items()}


def made_ready(study: Study, register_first: bool, workers: int | None, shard: str | None) -> SetUp:
    """Checked, registered if asked, and with a warning of each departure while it can still be mended."""
    count, began_as = parse_shard(shard)[1], shard_count(study)
    if shard and began_as not in (None, count):
        how = "whole" if began_as == 1 else f"in {began_as} shards"
        raise InputError(
            f"this study began {how}, and its attempts would be paid for twice in {count}; go on as it began"
        )
    count = began_as or count
    shards = [shard] if shard else [f"{index}/{count}" for index in range(1, count + 1)]
    ready = set_up(study, Purse(study.keys.ceiling), shards, workers)
    if register_first and not study.registration_file.exists():
        log.info(f"Registered as {register(ready).hash} in {study.registration_file}.")
    if registration := keep_with_runs(study):
        for departure in Departures(registration, as_planned(ready)).said:
            log.warning(f"this departs from the registration. {departure}")
    else:
        log.info(
            "This study is not registered, so its report will be exploratory; see `taskbound study register`."
        )
    return ready


def _shared(limit: int | None, shards: list[Sweep]) -> list[int | None]:
    """An arm's limit, dealt out among those of its shards that have more to do."""
    waiting = [one for one in shards if one.shard not in (one.record.finished or ())]
    if limit is None or limit < 0:
        return [limit] * len(shards)
    dealt = {one.shard: len(range(at, limit, len(waiting))) for at, one in enumerate(waiting)}
    return [dealt.get(one.shard, 0) for one in shards]


def _fill(purse: Purse, ready: SetUp, shard: str | None) -> None:
    """Jobs cannot see each other spend, so each shard gets a part of what is left, by how far it is below its share."""
    study, (index, count) = ready.study, parse_shard(shard)
    others = sum(map(spent_in, other_stores(study)))
    if count == 1:
        purse.spent = others
        return
    left, sizes, spent = max((purse.ceiling or 0) - others, 0), list[int](), list[float]()
    for part in (f"{number}/{count}" for number in range(1, count + 1)):
        sizes.append(
            sum(group.cap for suite in ready.scorings for group in ready.schedule(suite).shard(part))
        )
        stores = (shard_folder(arm.folder(study), part) for arm in ready.sweeps)
        spent.append(sum(spent_in(store) for store in stores if layout.is_store(store)))
    room = [max(left * size / sum(sizes) - used, 0) for size, used in zip(sizes, spent, strict=True)]
    more = max(left - sum(spent), 0) * room[index - 1] / sum(room) if any(room) else 0
    purse.ceiling, purse.called = spent[index - 1] + more, f"shard {index}'s share"


def _together(shards: list[Progress]) -> Progress:
    spends = [one.spend for one in shards if one.spend is not None]
    return replace(
        shards[0],
        **{name: sum(getattr(one, name) for one in shards) for name in _SUMMED},
        shortfalls=[short for one in shards for short in one.shortfalls],
        spend=sum(spends) if spends else None,
    )
