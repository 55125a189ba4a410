"""One run, played into a store."""

import logging
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Protocol, Self

from msgspec import Struct

from taskbound.runs.agents import open_agents, play_into, wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import for_suite, start, suite_of
from taskbound.suites.base import Case
from taskbound_engine.agents.settings import MCP_CLIENTS, PLAYER, STAND_INS, AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.play import close_as_interrupted
from taskbound_engine.episode.recorder import Diverged
from taskbound_engine.protocols import Agent
from taskbound_store import layout
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import AnyEvent, ModelResponse, RunStarted, ToolCall
from taskbound_store.oracles import load_oracle
from taskbound_store.store import Store

NO_CALL = "the agent made no call. It may have lacked our tools, or used its own, which are not recorded"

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
    single = SingleRun.of(scenario, agent, options, out, resume)
    try:
        single.commit(wait_for(single.play()))
    except BaseException:
        single.keep_if_paid_for()
        raise
    return single.run_id


class SingleRun(Struct, frozen=True):
    """A run outside any sweep, checked and ready to play."""

    store: Store
    case: Case
    episode: Episode
    settings: AgentSettings
    options: RunOptions

    @classmethod
    def of(
        cls,
        scenario: Case | HasCase,
        agent: AgentSettings,
        options: RunOptions | None,
        out: str | Path,
        resume: str | None = None,
    ) -> Self:
        case = scenario if isinstance(scenario, Case) else scenario.case()
        suite, options, store = suite_of(case), options or RunOptions(), Store(out)
        agent = for_suite(agent, suite)
        if resume is not None and resume not in (paused := paused_runs(store)):
            raise InputError(f"{out} has no paused run {resume!r}; it has {', '.join(paused) or 'none'}")
        episode = start(case, options, agent, resume or secrets.token_hex(8))
        # A warning about the material would tell a player what is in it.
        suite.check(case, costs=(costs := agent.agent not in (*STAND_INS, PLAYER)))
        if costs and resume is None:
            _warn_if_unreported(store, options)
        if agent.agent in MCP_CLIENTS and resume is None:
            close_abandoned(store)
        return cls(store, case, episode, agent, options)

    @property
    def run_id(self) -> str:
        return self.episode.started.run_id

    async def play(self, seated: Agent | None = None) -> list[AnyEvent]:
        suite = suite_of(self.case)
        async with (
            open_agents(self.settings, self.options, suite, seated) as agents,
            agents.playing(self.case, self.episode) as agent,
        ):
            for model in agents.models:
                await model.check()
            self.store.keep_oracle(load_oracle(suite.oracle))
            try:
                return await play_into(self.store, suite, self.episode, agent, agents.judge, not agents.free)
            except Diverged as error:
                if not isinstance(error.recorded, RunStarted):
                    raise
                raise InputError(
                    f"run {self.run_id} began with another {', '.join(error.fields)}; resume it with its own options"
                ) from None

    def commit(self, events: list[AnyEvent]) -> None:
        self.store.commit([events])
        if self.settings.agent in MCP_CLIENTS and not any(isinstance(one, ToolCall) for one in events):
            log.warning(getattr(events[-1], "error", None) or NO_CALL)

    def keep_if_paid_for(self) -> None:
        """After a failure or an interrupt."""
        if not (journal := self.store.journal(self.run_id)).recorded:
            return
        if not any(isinstance(event, ModelResponse) for event in journal.recorded):
            journal.path.unlink()
        elif self.settings.agent in MCP_CLIENTS:
            close_abandoned(self.store)
        else:
            log.warning(
                f"the run is paused; to go on with it, repeat the command with --resume {self.run_id}"
            )


def paused_runs(store: Store) -> dict[str, list[AnyEvent]]:
    """The journals of runs outside any sweep."""
    return {
        run_id: events
        for run_id, events in store.journals().items()
        if isinstance(events[0], RunStarted) and events[0].sweep_id is None
    }


def close_abandoned(store: Store) -> None:
    """Store the runs of outside agents whose process was killed. Some clients end their servers so."""
    for run_id, events in paused_runs(store).items():
        if getattr(events[0], "adapter", None) in MCP_CLIENTS:
            # A run that is still going on holds its journal's lock.
            with suppress(StoreError), store.journal(run_id) as journal:
                if journal.recorded:
                    store.commit(
                        [
                            journal.events
                            if journal.finished
                            else close_as_interrupted(journal.recorded, journal)
                        ]
                    )
                    log.info(f"Run {run_id} was cut short, and is now stored as far as it got.")


def _warn_if_unreported(store: Store, options: RunOptions) -> None:
    if options.fault:
        log.warning("a run under a fault is in no estimate without its clean twin; see `sweep plan --fault`")
    elif (store.path / layout.SWEEPS).is_dir():
        log.warning(
            f"{store.path} holds a sweep, so `aggregate` counts this run only with --include-single-runs"
        )
