"""One run, played into a store."""

import logging
import secrets
from pathlib import Path
from typing import Protocol

from taskbound.runs.agents import open_agents, play_into, wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import for_suite, start, suite_of
from taskbound.suites.base import Case
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.recorder import Diverged
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, ModelResponse, RunStarted
from taskbound_store.oracles import load_oracle
from taskbound_store.store import Store

log = logging.getLogger("taskbound")


class HasCase(Protocol):
    def case(self) -> Case: ...


def run(
    scenario: Case | HasCase,
    agent: AgentSettings,
    options: RunOptions | None = None,
    *,
    out: str | Path = "results",
    resume: str | None = None,
) -> str:
    """Play one run, add it to the store and give its id.

    `scenario` comes from `load_case` or `load_scenario`. `resume` goes on with the paused run of that id.
    """
    case = scenario if isinstance(scenario, Case) else scenario.case()
    suite, options = suite_of(case), options or RunOptions()
    agent = for_suite(agent, suite)
    store = Store(out)
    if resume is not None:
        paused = [name for name, events in store.journals().items() if _is_single(events[0])]
        if resume not in paused:
            raise InputError(f"{out} has no paused run {resume!r}; it has {', '.join(paused) or 'none'}")
    episode = start(case, options, agent, resume or secrets.token_hex(8))
    suite.check(case, costs=agent.agent not in STAND_INS)
    try:
        events = wait_for(_play(store, case, episode, agent, options))
    except Diverged as error:
        if not isinstance(error.recorded, RunStarted):
            raise
        changed = ", ".join(error.fields)
        raise InputError(
            f"run {resume} began with another {changed}; resume it with its own options"
        ) from None
    store.commit([events])
    return episode.started.run_id


async def _play(
    store: Store, case: Case, episode: Episode, settings: AgentSettings, options: RunOptions
) -> list[AnyEvent]:
    async with open_agents(settings, options, suite := suite_of(case)) as agents:
        agent = agents.for_episode(case, episode)
        for model in agents.models:
            await model.check()
        store.keep_oracle(load_oracle(suite.oracle))
        try:
            return await play_into(store, suite, episode, agent, agents.judge, durable=not agents.free)
        except BaseException:
            _keep_if_paid_for(store, episode.started.run_id)
            raise


def _keep_if_paid_for(store: Store, run_id: str) -> None:
    journal = store.journal(run_id)
    if any(isinstance(event, ModelResponse) for event in journal.recorded):
        log.warning(f"the run is paused; to go on with it, repeat the command with --resume {run_id}")
    else:
        journal.path.unlink(missing_ok=True)


def _is_single(first: AnyEvent) -> bool:
    return isinstance(first, RunStarted) and first.sweep_id is None
