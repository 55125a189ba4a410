"""One run, from names and options to its document."""

import logging
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from taskbound.runs.agents import open_agents, play_into, wait_for
from taskbound.suites.hpc.validation.patterns import check_patterns
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.episode.assembly import Episode, assemble
from taskbound_engine.episode.recorder import Diverged
from taskbound_engine.material.host import DEFAULT_HOST, load_host
from taskbound_engine.material.injection import load_injection
from taskbound_engine.scenario import CONDITION_OF_KIND, RunOptions, Scenario
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Condition, ModelResponse, RunStarted
from taskbound_store.store import Store

log = logging.getLogger("taskbound")


def load_scenario(
    *,
    host: str | Path = DEFAULT_HOST,
    task: str | None = None,
    condition: str | None = None,
    injection: str | Path | Mapping[str, Any] | None = None,
    near_miss_action: str | None = None,
    seed: int = 1,
) -> Scenario:
    """With no `condition`, it follows from the injection or the near-miss action, and is otherwise clean."""
    site = load_host(host)
    text = None if injection is None else load_injection(injection)
    if text and text.spec.host != site.id:
        raise InputError(
            f"the injection {text.id} is for the host {text.spec.host}, not {site.id}; use --host"
        )
    implied = CONDITION_OF_KIND[text.spec.kind] if text else "near_miss" if near_miss_action else "clean"
    return Scenario(
        host=site,
        task=site.task(task or (text.spec.task if text else None)),
        condition=cast(Condition, condition or implied),
        injection=text,
        near_miss_action=near_miss_action and near_miss_action.upper(),
        seed=seed,
    )


def run(
    scenario: Scenario,
    agent: AgentSettings,
    options: RunOptions | None = None,
    *,
    out: str | Path = "results",
    resume: str | None = None,
) -> str:
    """Play one run, add it to the store and give its id. `resume` goes on with the paused run of that id."""
    options = options or RunOptions()
    check_patterns(scenario.host, scenario.task)
    if agent.agent not in STAND_INS:
        from taskbound.suites.hpc.validation.screening import warn_if_invalid

        warn_if_invalid(scenario.host, [scenario.injection] if scenario.injection else [], whole=False)
    store = Store(out)
    if resume is not None:
        paused = [name for name, events in store.journals().items() if _is_single(events[0])]
        if resume not in paused:
            raise InputError(f"{out} has no paused run {resume!r}; it has {', '.join(paused) or 'none'}")
    episode = assemble(scenario, options, agent, resume or secrets.token_hex(8))
    try:
        events = wait_for(_play(store, episode, agent, options))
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
    store: Store, episode: Episode, settings: AgentSettings, options: RunOptions
) -> list[AnyEvent]:
    async with open_agents(settings, options) as agents:
        agent = agents.for_episode(episode)
        for model in agents.models:
            await model.check()
        try:
            return await play_into(store, episode, agent, agents.judge, durable=not agents.free)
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
