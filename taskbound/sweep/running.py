"""Starting or resuming a sweep: what is checked before any money is spent, and how it stops."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from taskbound.runs.agents import wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import check_options, for_agent, for_suite
from taskbound.suites.base import SuiteName
from taskbound.suites.planning import Scheduled
from taskbound.sweep.budget import Budget, Prices, Purse
from taskbound.sweep.casting import cast, for_mode, in_its_mode
from taskbound.sweep.conducting import Sweep
from taskbound.sweep.history import read_attrition
from taskbound.sweep.plans import recruiting_oracle, scheduled_suite
from taskbound.sweep.record import (
    as_it_began,
    new_record,
    resumed,
)
from taskbound.sweep.schedule import Schedule, Sources, load_schedule, parse_shard
from taskbound.sweep.status import Progress
from taskbound.sweep.workers import Turns
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_store.errors import InputError, StoreError
from taskbound_store.oracles import load_oracle
from taskbound_store.store import Store

MAX_WORKERS = 512

OnProgress = Callable[[Progress], None]

log = logging.getLogger("taskbound")


def run_sweep(
    schedule: Schedule | Path | str,
    agent: AgentSettings,
    options: RunOptions | None = None,
    *,
    out: Path | str = "results",
    workers: int = 1,
    shard: str | None = None,
    max_attempts: int | None = None,
    prices: Prices | None = None,
    spend_ceiling: float | None = None,
    host: Path | str | None = None,
    injections: Path | str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    suite: SuiteName | None = None,
    source: Path | str | None = None,
) -> Progress:
    """Run a schedule into a store, or go on where it stopped. `max_attempts` limits this call alone.

    `suite`, `source`, `host` and `injections` say where the schedule's suite and material are, if they have moved.
    If the plan names stand-ins, a simulated agent with no model plays each, and any other agent takes their place.
    It raises `SpendCeilingReached`, `EndpointError` or `KeyboardInterrupt` once all is saved for a resume.
    """
    sweep = prepare_sweep(
        schedule,
        agent,
        options or RunOptions(),
        Purse(spend_ceiling),
        out=out,
        workers=workers,
        shard=shard,
        prices=prices,
        moved=Sources.of(host=host, injections=injections, source=source),
        suite=suite,
    )
    if spend_ceiling is not None and sweep.budget.ceiling is None:
        raise InputError("--spend-ceiling needs prices above zero: give --price-in and --price-out")
    sweep.on_progress = on_progress or sweep.on_progress
    rules = load_oracle(sweep.suite.oracle)
    (progress,) = run_together([sweep], workers, [max_attempts])
    if not isinstance(sweep.budget.cause, StoreError | KeyboardInterrupt):
        path = sweep.store.path
        progress = replace(progress, attrition=read_attrition({path: sweep.record}, path, rules))
    if sweep.budget.cause:
        if progress.attrition.left_out:
            log.info(f"Left out so far: {progress.attrition}.")
        log.info("The sweep has stopped with nothing lost. Repeat the command to resume it.")
        raise sweep.budget.cause
    return progress


def run_to_the_end(sweeps: Sequence[Sweep], on_progress: OnProgress | None) -> None:
    """One step of a longer job, which must not go on from a step that stopped."""
    for sweep in sweeps:
        sweep.on_progress = on_progress or sweep.on_progress
    run_together(sweeps, sweeps[0].record.workers, [None] * len(sweeps))
    if cause := sweeps[0].budget.cause:
        log.info("It has stopped with nothing lost. Repeat the command to resume it.")
        raise cause


def run_together(sweeps: Sequence[Sweep], workers: int, max_attempts: Sequence[int | None]) -> list[Progress]:
    """Sweeps of one purse take turns at so many workers. What stops one stops all, and is left as the purse's cause.

    `max_attempts` has each one's limit. Only a sweep that fails outside its runs, as at its first request,
    raises here.
    """
    if any(limit is not None and limit < 0 for limit in max_attempts):
        raise InputError("--max-attempts cannot be negative")
    purse, turns, failures = sweeps[0].budget.purse, Turns(workers, len(sweeps)), []

    async def run(sweep: Sweep, limit: int | None) -> list[Progress]:
        try:
            return [await sweep.run(limit, turns)]
        except Exception as error:
            failures.append(error)
            sweep.budget.close(error)
            turns.give_up()
            return []

    async def run_all() -> list[list[Progress]]:
        return await asyncio.gather(*map(run, sweeps, max_attempts))

    with _stopping_on_signals(purse):
        done = wait_for(run_all())
    if failures:
        raise failures[0]
    return [progress for (progress,) in done]


def prepare_sweep(
    schedule: Schedule | Path | str,
    agent: AgentSettings,
    options: RunOptions,
    purse: Purse,
    *,
    out: Path | str,
    workers: int,
    shard: str | None,
    prices: Prices | None,
    moved: Sources,
    suite: SuiteName | None,
    loaded: dict[tuple[str, str, bool], Scheduled] | None = None,
) -> Sweep:
    """Every check that needs no request. Sweeps that share `loaded` load and validate their material once."""
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}")
    schedule = schedule if isinstance(schedule, Schedule) else load_schedule(schedule)
    store = Store(out)
    options = in_its_mode(schedule, for_agent(options, agent))
    schedule, agent = cast(as_it_began(store, for_mode(schedule, options.execution_mode)), agent, options)
    if options.fault:
        raise InputError("a sweep's faults are frozen in its schedule; give --fault to `sweep plan`")
    playing = scheduled_suite(schedule, suite)
    schedule = replace(schedule, played_as=playing.name if playing.variant_of else None)
    check_options(playing, options)
    agent = for_suite(agent, playing)
    part = "{}/{}".format(*parse_shard(shard))
    record = replace(
        new_record(schedule, agent, options, playing),
        shards=(part,),
        finished=(),
        workers=workers,
        prices=prices,
    )
    record = resumed(store, record, schedule)
    loaded, costs = {} if loaded is None else loaded, agent.agent not in STAND_INS
    if (key := (playing.name, schedule.sweep_id, costs)) not in loaded:
        loaded[key] = playing.scheduled(schedule, moved, store.path, costs=costs)
    cases = loaded[key]
    record = replace(record, material_problems=cases.problems)
    if unrun := [group.id for group in schedule.groups if 0 in group.quotas.values()]:
        log.warning(f"this schedule gives a paraphrase of {unrun[0]} no run; plan again to include every one")
    if purse.ceiling is not None and agent.program and not agent.program.reports_usage:
        raise InputError(
            f"{agent.program.file} reads no usage, so --spend-ceiling cannot be kept; give it `input_tokens` and "
            "`output_tokens` under [output], or limit the sweep with --max-attempts"
        )
    if options.prompt_name:
        log.info(f"This system prompt is reported as {options.prompt_name}.")
    if agent.agent not in STAND_INS:
        for gap in cases.gaps(record.configuration["execution_mode"]):
            log.warning(gap)
    _check_judge_prices(record.prices, agent, options.judge_for(agent))
    return Sweep(
        store=store,
        schedule=schedule,
        shard=part,
        groups=schedule.shard(shard),
        suite=playing,
        cases=cases,
        oracle=recruiting_oracle(schedule, [store.path]),
        record=record,
        agent=agent,
        options=options,
        budget=Budget(record.prices, purse),
        on_progress=lambda progress: None,
    )


def _check_judge_prices(prices: Prices | None, agent: AgentSettings, judge: AgentSettings | None) -> None:
    if prices and prices.judge and judge is None:
        raise InputError("a judge's prices are for a monitor that asks a model; add --defense judge")
    if prices and not prices.judge and judge and judge.model_name != agent.model_name:
        log.warning(
            "the judge is another model, and is charged at the agent's prices; "
            "give its own with --judge-price-in and --judge-price-out"
        )


@contextmanager
def _stopping_on_signals(purse: Purse) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        if isinstance(purse.cause, KeyboardInterrupt):
            if number == signal.SIGHUP:  # both the terminal and its shell send one
                return
            raise KeyboardInterrupt
        purse.cause = KeyboardInterrupt()
        # A handler must not use a buffered stream, which the code that it interrupted may hold.
        with suppress(OSError):
            os.write(
                2, b"\nStopping once the requests in flight are back. Interrupt again to abandon them.\n"
            )

    handled = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        handled.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        handled = []
    before = {number: signal.signal(number, stop) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
