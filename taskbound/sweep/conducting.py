"""One sweep under way: its store, its first requests, and its episodes."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.agents import Agents, open_agents
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import Attempt, plugin_names, start
from taskbound.suites.base import Case, Suite
from taskbound.suites.planning import Scheduled
from taskbound.sweep import freezing
from taskbound.sweep.budget import Bill, Budget, Stopped
from taskbound.sweep.casting import settings_of
from taskbound.sweep.history import read_history
from taskbound.sweep.record import (
    SCHEDULE,
    SweepRecord,
    discard_false_starts,
    never_began,
    resumed,
)
from taskbound.sweep.recruitment import Assignment, Recruitment
from taskbound.sweep.schedule import Group, Schedule
from taskbound.sweep.status import Progress, progress_of
from taskbound.sweep.workers import Turns, Workers
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.protocols import Usage
from taskbound_store import layout
from taskbound_store.oracles import Oracle, load_oracle
from taskbound_store.store import Store

if TYPE_CHECKING:
    from taskbound_engine.providers import Model


class Sweep(Struct, kw_only=True):
    """A sweep that has passed its checks. It leaves no file until it is run."""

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

    async def run(self, max_attempts: int | None, turns: Turns) -> Progress:
        async with open_agents(self.agent, self.options, self.suite) as agents:
            await self.try_episodes(agents)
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
                # Only then does the purse hold all that has been spent.
                await turns.ready()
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
                    turns,
                )
                await workers.run(self.record.workers, max_attempts)
                if not self.budget.cause:
                    self.store.compact()
                    self._note_end(recruitment)
        return progress_of(recruitment, self.budget.spent if self.budget.prices else None)

    async def try_episodes(self, agents: Agents) -> None:
        """Make an episode and an agent for each group, and play none."""
        ours = {group.id: group for group in self.groups}
        for slot in self.schedule.attempts[: len(self.schedule.groups)]:
            if group := ours.get(slot.group):
                async with agents.playing(*self._episode(Assignment(slot, group, slot.paraphrases[0]))):
                    pass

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
