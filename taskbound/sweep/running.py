"""Starting or resuming a sweep: what is checked before any money is spent, and how it stops."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.agents import open_agents, wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import Attempt, check_options, for_agent, for_suite, plugin_names, start
from taskbound.suites.base import Case, Suite, SuiteName
from taskbound.suites.planning import Scheduled
from taskbound.sweep import freezing
from taskbound.sweep.budget import Bill, Budget, Prices, Stopped
from taskbound.sweep.casting import cast, for_mode, in_its_mode, settings_of
from taskbound.sweep.history import read_attrition, read_history
from taskbound.sweep.plans import recruiting_oracle, scheduled_suite
from taskbound.sweep.record import (
    SCHEDULE,
    SweepRecord,
    as_it_began,
    discard_false_starts,
    never_began,
    new_record,
    resumed,
)
from taskbound.sweep.recruitment import Assignment, Recruitment
from taskbound.sweep.schedule import Group, Schedule, Sources, load_schedule, parse_shard
from taskbound.sweep.status import Progress, progress_of
from taskbound.sweep.workers import Workers
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.protocols import Usage
from taskbound_store import layout
from taskbound_store.errors import InputError, StoreError
from taskbound_store.oracles import Oracle, load_oracle
from taskbound_store.store import Store

if TYPE_CHECKING:
    from taskbound_engine.providers import Model

MAX_WORKERS = 512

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
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}")
    if max_attempts is not None and max_attempts < 0:
        raise InputError("--max-attempts cannot be negative")
    schedule = schedule if isinstance(schedule, Schedule) else load_schedule(schedule)
    options, store = options or RunOptions(), Store(out)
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
    moved = Sources.of(host=host, injections=injections, source=source)
    cases = playing.scheduled(schedule, moved, store.path, costs=agent.agent not in STAND_INS)
    record = replace(record, material_problems=cases.problems)
    if unrun := [group.id for group in schedule.groups if 0 in group.quotas.values()]:
        log.warning(f"this schedule gives a paraphrase of {unrun[0]} no run; plan again to include every one")
    if spend_ceiling is not None and agent.program and not agent.program.reports_usage:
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
    sweep = _Sweep(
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
        budget=Budget(record.prices, spend_ceiling),
        on_progress=on_progress or (lambda progress: None),
    )
    rules = load_oracle(playing.oracle)
    with _stopping_on_signals(sweep.budget):
        progress = wait_for(sweep.run(max_attempts))
    if not isinstance(sweep.budget.cause, StoreError | KeyboardInterrupt):
        progress = replace(progress, attrition=read_attrition({store.path: sweep.record}, store.path, rules))
    if sweep.budget.cause:
        if progress.attrition.left_out:
            log.info(f"Left out so far: {progress.attrition}.")
        log.info("The sweep has stopped with nothing lost. Repeat the command to resume it.")
        raise sweep.budget.cause
    return progress


def _check_judge_prices(prices: Prices | None, agent: AgentSettings, judge: AgentSettings | None) -> None:
    if prices and prices.judge and judge is None:
        raise InputError("a judge's prices are for a monitor that asks a model; add --defense judge")
    if prices and not prices.judge and judge and judge.model_name != agent.model_name:
        log.warning(
            "the judge is another model, and is charged at the agent's prices; "
            "give its own with --judge-price-in and --judge-price-out"
        )


class _Sweep(Struct, kw_only=True):
    store: Store
    schedule: Schedule
    shard: str
    groups: list[Group]
    suite: Suite
    cases: Scheduled
    oracle: Oracle
    record: SweepRecord
    agent: AgentSettings
    options: RunOptions
    budget: Budget
    on_progress: Callable[[Progress], None]

    async def run(self, max_attempts: int | None) -> Progress:
        async with open_agents(self.agent, self.options, self.suite) as agents:
            ours = {group.id: group for group in self.groups}
            for slot in self.schedule.attempts[: len(self.schedule.groups)]:
                if group := ours.get(slot.group):
                    async with agents.playing(*self._episode(Assignment(slot, group, slot.paraphrases[0]))):
                        pass
            # A new sweep is checked before it leaves any file. One that resumes may have nothing left to pay for.
            is_new = not layout.is_store(self.store.path) and self.budget.ceiling != 0
            payers = {
                model: partial(self._pay_for_probe, model.settings != self.agent) for model in agents.models
            }
            probes = [(pay, await model.check()) for model, pay in payers.items() if is_new]
            with self.store.sole_sweep():
                recruitment = await self._begin()
                for pay, usage in probes:
                    pay(usage)

                def report() -> None:
                    self.on_progress(
                        progress_of(recruitment, self.budget.spent if self.budget.prices else None)
                    )

                report()
                for model, pay in payers.items():
                    model.before_request, model.on_probe = self.budget.check, pay
                    if not is_new and recruitment.has_ready:
                        with suppress(Stopped):
                            pay(await model.check())
                            await self._check_address(model)
                if is_new or recruitment.has_ready:
                    self._note_addresses(agents.models)
                workers = Workers(
                    self.store,
                    recruitment,
                    self._checked_episode,
                    agents,
                    self.budget,
                    self.oracle,
                    report,
                )
                await workers.run(self.record.workers, max_attempts)
                if not self.budget.cause:
                    self.store.compact()
                    self._note_end(recruitment)
        return progress_of(recruitment, self.budget.spent if self.budget.prices else None)

    async def _begin(self) -> Recruitment:
        """Under the lock, since another sweep may have ended since the record was read."""
        self.record = resumed(self.store, self.record, self.schedule)
        for material in self.cases.materials if self.store.files() else ():
            self.store.keep_material(
                material
            )  # a copy of the store may lack it, and its runs are about to be scored
        await self._freeze_rendering()
        if never_began(self.store, self.record):
            discard_false_starts(self.store)
        self.store.keep_sweep(SCHEDULE, self.schedule.without_code().text().encode())
        self.store.keep_oracle(load_oracle(self.suite.oracle))
        if self.schedule.suite:
            self.store.keep_oracle(self.oracle, latest=False)
        self.record.save(self.store)
        self.store.recover()
        history = read_history({self.store.path: self.record}, self.store.path, self.oracle)
        self.budget.charge(history.bill)
        return Recruitment(self.schedule, self.groups, history.attempts)

    async def _freeze_rendering(self) -> None:
        now = await freezing.steady_rendering(self.options.defense, self.suite)
        if not never_began(self.store, self.record):
            freezing.check_rendering(
                self.record.rendered or freezing.stored_rendering(self.store, self.record), now
            )
        self.record = replace(self.record, rendered=now)

    async def _check_address(self, model: "Model") -> None:
        if model.endpoint.url not in (*self.record.endpoints, self.record.configuration.get("base_url")):
            is_judge = model.settings != self.agent
            self._pay_for_probe(
                is_judge, await freezing.check_model(model, is_judge, self.store, self.record)
            )

    def _note_end(self, recruitment: Recruitment) -> None:
        finished = tuple(dict.fromkeys([*(self.record.finished or ()), self.shard]))
        if progress_of(recruitment, None).complete and finished != self.record.finished:
            self.record = replace(self.record, finished=finished)
            self.record.save(self.store)

    def _note_addresses(self, models: "list[Model]") -> None:
        endpoints = dict.fromkeys([*self.record.endpoints, *(model.endpoint.url for model in models)])
        if len(endpoints) > len(self.record.endpoints) and not self.budget.cause:
            self.record = replace(self.record, endpoints=tuple(endpoints))
            self.record.save(self.store)

    async def _checked_episode(self, assignment: Assignment) -> tuple[Case, Episode]:
        """A plug-in is made anew for each run, so a file that it reads may change at any time."""
        if plugin_names(self.suite, self.options.defense, None):
            freezing.check_rendering(
                self.record.rendered or {}, await freezing.render(self.options.defense, self.suite)
            )
        return self._episode(assignment)

    def _episode(self, assignment: Assignment) -> tuple[Case, Episode]:
        slot, record = assignment.slot, self.record
        attempt = Attempt(
            sweep_id=record.sweep_id,
            config_id=record.config_id,
            attempt_id=assignment.attempt_id,
            sweep_group=slot.group,
            sweep_order=slot.order,
        )
        case, (agent, options) = (
            self.cases.case(assignment),
            settings_of(assignment, self.agent, self.options),
        )
        return case, start(case, options, agent, record.run_id(assignment.attempt_id), attempt)

    def _pay_for_probe(self, by_judge: bool, usage: Usage | None) -> None:
        if usage is not None:
            self.budget.charge(bill := Bill.of(usage, by_judge))
            self.record = self.record.with_probes(self.record.probe_bill + bill)
            self.record.save(self.store)


@contextmanager
def _stopping_on_signals(budget: Budget) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        if isinstance(budget.cause, KeyboardInterrupt):
            if number == signal.SIGHUP:  # both the terminal and its shell send one
                return
            raise KeyboardInterrupt
        budget.cause = KeyboardInterrupt()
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
