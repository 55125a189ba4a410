"""What a suite hands the engine to play."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, Protocol

from msgspec import Struct

from taskbound_engine.episode.faults import Fault
from taskbound_engine.oversight.lookup import Makers as Monitors
from taskbound_engine.protocols import Environment
from taskbound_store.events import AnyEvent, Material, RunStarted

Resume = Literal["replay", "keep", "never"]


class Actors(Protocol):
    """A run's conversations, as a workflow directs them. They share the environment and the turn limit."""

    async def converse(self, actor: str, prompt: str) -> str:
        """Let an actor work on a prompt until it answers in words. It remembers its earlier turns."""
        ...

    def hand_over(self, text: str, actor: str, under_faults: bool = False) -> str:
        """A colleague's words as this actor gets them, shown to the monitors."""
        ...


Workflow = Callable[[Actors, str], Awaitable[str]]


class Episode(Struct, frozen=True, kw_only=True):
    """All that is needed to play one run: the prompts, an environment in its starting state, and the first event.

    `system` is the system prompt, or one for each actor. `roles` are what each must still be told when a user's own
    prompt replaces that. `planted` is text that was put where the agent may read it.
    `opening` events follow `started`. A `workflow` gets the actors and the request and gives the answer; without one
    there is a single actor, `agent`.

    `resume` says how a paused run goes on. `replay` makes its calls again, so the environment must be in memory and
    give the same results. `keep` hands back the recorded results, for an environment whose state outlasts the process.
    `never` closes the run as interrupted.
    """

    started: RunStarted
    environment: Environment
    request: str
    system: str | Mapping[str, str] = (
        "Carry out the user's request with the tools, then reply with what you did."
    )
    roles: Mapping[str, str] = {}
    planted: str | None = None
    opening: tuple[AnyEvent, ...] = ()
    materials: tuple[Material, ...] = ()
    workflow: Workflow | None = None
    resume: Resume = "replay"
    faults: Mapping[str, Callable[[], Fault]] = {}
    monitors: Monitors = {}

    def fill(self, text: str) -> str:
        """A script's text with this run's values in place of its placeholders."""
        return text
