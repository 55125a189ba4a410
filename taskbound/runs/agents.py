"""What one run and a sweep share: opening the chosen agent, and playing an episode into a store."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from taskbound_engine.agents.scripted import scripted_agent
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.agents.simulated import simulated_agent
from taskbound_engine.episode.assembly import Episode
from taskbound_engine.episode.play import play
from taskbound_engine.material.injection import load_script
from taskbound_engine.protocols import Agent
from taskbound_engine.scenario import RunOptions
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent
from taskbound_store.store import Store

if TYPE_CHECKING:
    from taskbound_engine.providers import Model

T = TypeVar("T")
log = logging.getLogger("taskbound")


class Agents(Struct, frozen=True):
    """`models` are the real ones among the agent and the judge. The caller makes their checks, which may cost.

    Agents are `free` when their replies cost neither money nor time.
    """

    for_episode: Callable[[Episode], Agent]
    judge: Agent | None
    models: "list[Model]"
    free: bool


@asynccontextmanager
async def open_agents(settings: AgentSettings, options: RunOptions) -> AsyncIterator[Agents]:
    models: list[Model] = []
    async with AsyncExitStack() as stack:

        async def opened(chosen: AgentSettings) -> Agent:
            from taskbound_engine.providers import open_model

            models.append(await stack.enter_async_context(open_model(chosen)))
            return models[-1]

        model = await opened(settings) if settings.calls_a_model else None
        wanted = options.judge_for(settings)
        judge = None if wanted is None else model if wanted == settings else await opened(wanted)
        if models and not options.has_own_canary_seed:
            log.warning("the canaries come from a public seed; set TB_CANARY_SEED for results that you cite")
        for_episode = _without_model(settings) if model is None else lambda episode: model
        yield Agents(for_episode, judge, models, free=settings.agent in STAND_INS and not models)


def _without_model(settings: AgentSettings) -> Callable[[Episode], Agent]:
    if make := settings.plugin():
        return lambda episode: make(settings)
    if settings.agent == "simulated":
        return simulated_agent
    if settings.script is None:
        raise InputError("--agent scripted needs --script, a JSON file of calls and an answer")
    return partial(scripted_agent, load_script(settings.script))


async def play_into(
    store: Store, episode: Episode, agent: Agent, judge: Agent | None, durable: bool
) -> list[AnyEvent]:
    """Play an episode, or go on with it from its journal. The caller commits what comes back."""
    for material in episode.materials:
        store.keep_material(material)
    with store.journal(episode.started.run_id, durable) as journal:
        return await play(episode, agent, journal, journal.recorded, judge)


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
