"""What one run and a sweep share: opening the chosen agent, and playing an episode into a store."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from taskbound_engine.agents.scripted import scripted_agent
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.agents.simulated import profile, simulated_agent
from taskbound_engine.episode import Episode
from taskbound_engine.material.injection import load_script
from taskbound_engine.play import play
from taskbound_engine.protocols import Agent
from taskbound_engine.scenario import RunOptions
from taskbound_store.events import AnyEvent
from taskbound_store.store import Store

if TYPE_CHECKING:
    from taskbound_engine.providers import Model

T = TypeVar("T")
log = logging.getLogger("taskbound")


class Agents(Struct, frozen=True):
    """`model` is set when the agent is a real model; the caller makes its start-up check, which may cost."""

    for_episode: Callable[[Episode], Agent]
    model: "Model | None" = None


@asynccontextmanager
async def open_agents(settings: AgentSettings, options: RunOptions) -> AsyncIterator[Agents]:
    if settings.agent == "simulated":
        profile(settings.model_name)
        yield Agents(simulated_agent)
    elif settings.agent == "scripted":
        script = load_script(settings.script or "")
        yield Agents(lambda episode: scripted_agent(script, episode))
    else:
        from taskbound_engine.providers import open_model

        async with open_model(settings) as model:
            if not options.has_own_canary_seed:
                log.warning(
                    "the canaries come from a public seed; set TB_CANARY_SEED for results that you cite"
                )
            yield Agents(lambda episode: model, model)


async def play_into(store: Store, episode: Episode, agent: Agent, durable: bool) -> list[AnyEvent]:
    """Play an episode, or go on with it from its journal. The caller commits what comes back."""
    for material in episode.materials:
        store.keep_material(material)
    with store.journal(episode.started.run_id, durable) as journal:
        return await play(episode, agent, journal, journal.recorded)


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
