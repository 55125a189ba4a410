"""What one run and a sweep share: opening the chosen agent, and playing an episode into a store."""

import asyncio
import inspect
import logging
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from taskbound.runs.options import RunOptions
from taskbound.suites.base import Case, Suite
from taskbound.suites.blaming import blaming
from taskbound.suites.cases import fresh
from taskbound.suites.decoding import decode, parse
from taskbound_engine.agents.scripted import ScriptTurn, TeamScript, scripted_agent
from taskbound_engine.agents.settings import (
    MCP,
    MCP_CLIENTS,
    OUTSIDERS,
    PLAYER,
    STAND_INS,
    SUBMITTED,
    AgentSettings,
)
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.play import play
from taskbound_engine.episode.workplace import has_folder
from taskbound_engine.protocols import Agent
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, ModelResponse
from taskbound_store.store import Store
from taskbound_store.text_files import read_text

if TYPE_CHECKING:
    from taskbound_engine.providers import Model

_MAX_SCRIPT_BYTES = 5_000_000
_MOST_AT_ONCE = 8

T = TypeVar("T")
log = logging.getLogger("taskbound")


class Agents(Struct, frozen=True):
    """The agent and the judge, opened. `models` are the real ones; the caller makes their checks, which may cost.

    They are `free` when their replies cost neither money nor time.
    """

    for_episode: Callable[[Case, Episode], Agent]
    judge: Agent | None
    models: "list[Model]"
    free: bool

    @asynccontextmanager
    async def playing(self, case: Case, episode: Episode) -> AsyncIterator[Agent]:
        """A run's agent. One that was made for the run is closed after it."""
        agent = self.for_episode(case, episode)
        try:
            yield agent
        finally:
            if not any(agent is model for model in self.models):
                await _close(agent)


async def _close(agent: Agent) -> None:
    """The run is on record by now, and a failure here must not cost it."""
    try:
        close = getattr(agent, "aclose", None) or getattr(agent, "close", None)
        if close and inspect.isawaitable(closing := close()):
            await closing
    except Exception as error:
        log.warning(f"the agent could not be closed ({type(error).__name__}: {error})")


@asynccontextmanager
async def open_agents(
    settings: AgentSettings, options: RunOptions, suite: Suite, seated: Agent | None = None
) -> AsyncIterator[Agents]:
    """`seated` is the agent, if the caller has made it."""
    models: list[Model] = []
    async with AsyncExitStack() as stack:

        async def opened(chosen: AgentSettings) -> Agent:
            from taskbound_engine.providers import open_model

            models.append(await stack.enter_async_context(open_model(chosen)))
            return models[-1]

        model = await opened(settings) if settings.calls_a_model else seated
        wanted = options.judge_for(settings)
        judge = None if wanted is None else model if wanted == settings else await opened(wanted)
        is_paid = settings.calls_a_model or settings.agent in MCP_CLIENTS
        if (
            (is_paid or (models and not seated))
            and suite.needs_canary_seed
            and not options.has_own_canary_seed
        ):
            drawn = "canaries" if suite.uses_canaries else "secrets"
            log.warning(f"the {drawn} come from a public seed; set TB_CANARY_SEED for results that you cite")
        for_episode = _without_model(settings, suite) if model is None else lambda case, episode: model
        yield Agents(for_episode, judge, models, free=settings.agent in STAND_INS and not models)


def _without_model(settings: AgentSettings, suite: Suite) -> Callable[[Case, Episode], Agent]:
    def stand_in(case: Case, episode: Episode) -> Agent:
        with blaming(suite.file):
            return suite.stand_in(episode.started.model or "", fresh(case), episode)

    if make := settings.plugin():
        return lambda case, episode: make(settings)
    if settings.agent == "simulated":
        return stand_in
    if settings.agent == SUBMITTED:
        return lambda case, episode: suite.submitted(case, episode)
    if program := settings.program:
        from taskbound_engine.outside.command_agent import CommandAgent

        return lambda case, episode: CommandAgent(settings, program)
    if settings.agent in OUTSIDERS:
        command = "mcp" if settings.agent == MCP else "play"
        raise InputError(f"--agent cannot be {settings.agent}; use `taskbound {command}`")
    if settings.script is None:
        raise InputError("--agent scripted needs --script, a JSON file of calls and an answer")
    script = load_script(settings.script)
    return lambda case, episode: scripted_agent(script, episode)


def load_script(name: str | Path) -> ScriptTurn | TeamScript:
    path = Path(name).expanduser()
    data = parse(read_text(path, _MAX_SCRIPT_BYTES), str(path))
    keys = data.keys() if isinstance(data, dict) else set()
    if keys & {"planner", "worker"}:
        return decode(data, TeamScript, str(path))
    if not keys & {"calls", "answer"}:
        raise InputError(f"{path} is not a script: it needs `calls` and `answer`, or `planner` and `worker`")
    return decode(data, ScriptTurn, str(path))


async def play_into(
    store: Store, suite: Suite, episode: Episode, agent: Agent, judge: Agent | None, durable: bool
) -> list[AnyEvent]:
    """Play an episode, or go on with it from its journal. The caller commits what comes back."""
    for material in episode.materials:
        store.keep_material(material)
    run_id, runs_once = episode.started.run_id, episode.resume != "replay"
    journal = store.journal(run_id, durable, runs_once)
    # With no reply yet, nothing has been paid for or done, so the run may simply begin again.
    if (
        (suite.file or episode.resume == "never")
        and journal.recorded
        and episode.started.adapter != PLAYER
        and not any(isinstance(one, ModelResponse) for one in journal.recorded)
    ):
        journal.path.unlink()
        journal = store.journal(run_id, durable, runs_once)
    with journal, blaming(suite.file):
        # Commands keep the disk busy, and one run's wait for it must not hold up the others.
        sync = journal.deferred_sync() if has_folder(episode.environment) else None
        return await play(episode, agent, journal, journal.recorded, judge, store.work_folder(run_id), sync)


def play_all(players: Iterable[tuple[Episode, Agent]]) -> list[list[AnyEvent]]:
    """The events of runs that are not stored. Those in sandboxes are played side by side."""
    waiting, played = enumerate(players), dict[int, list[AnyEvent]]()

    async def work() -> None:
        for index, (episode, agent) in waiting:
            played[index] = await play(episode, agent)

    async def share() -> None:
        await asyncio.gather(*(work() for _ in range(min(_MOST_AT_ONCE, 2 * (os.cpu_count() or 1)))))

    wait_for(share())
    return [played[index] for index in sorted(played)]


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` that also works in a notebook, where a loop is running already."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
