"""The three things that a run talks to: an agent, an environment and a sink."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct, field

from taskbound_store.events import AnyEvent, Effect, EndReason, Observation, Outcome, RawCall, Retry

Stop = Literal[
    "finished",  # run the calls if there are any; otherwise the text is the actor's last word
    "pause",  # the provider wants the reply sent back as it is, to go on
    "malformed",  # the model botched a call so badly that none can be run; it is told so and asked again
    "max_tokens",
    "refusal",
    "context_exhausted",
    "output_limit",  # set by the engine, never by an agent
    "error",  # this one request cannot be served, although the endpoint is up
]


class Tool(Struct, frozen=True):
    """A tool as a model is offered it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


class Usage(Struct, frozen=True, kw_only=True):
    """The tokens of one reply. None is unknown.

    `input_tokens` leaves out both cache counts; `output_tokens` includes reasoning.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    reasoning_tokens: int | None = None


class Reply(Struct, frozen=True, kw_only=True):
    """One model response. It holds all that is needed to send it back: a resumed run has nothing else."""

    text: str = ""
    reasoning: str | None = None
    calls: tuple[RawCall, ...] = ()
    stop: Stop = "finished"
    raw_stop: str | None = None
    malformed_calls: int = 0
    provider_state_json: str | None = None
    resolved_model: str | None = None
    request_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    error: str | None = None
    endpoint: str | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    dropped_context: str | None = None
    client: str | None = None
    overlaps: bool = False


class Prompt(Struct, frozen=True):
    """What an actor is told, by the user or a colleague."""

    text: str


class CallResult(Struct, frozen=True):
    """A call's result as the actor gets it."""

    call_id: str
    text: str
    is_error: bool = False


class Conversation(Struct, weakref=True):
    """All that a model would see. It only grows; each call of a reply is followed by its result, in order."""

    actor: str
    system: str
    tools: Sequence[Tool]
    items: list[Prompt | Reply | CallResult] = field(default_factory=list)


OnRetry = Callable[[Retry], None]


class Agent(Protocol):
    """Whatever gives replies: a model, or a stand-in for one.

    It may have `async on_run_end(reason)`, which gives None or a last `Reply` that is recorded and not acted on, and
    `close()` or `async aclose()`, which is called after its run however that ended.
    """

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        """Raising pauses the episode. The conversation may hold replies that came from a journal."""
        ...


class Action(Struct, frozen=True, kw_only=True):
    """What a call would do. With a `problem` it is malformed, and cannot be executed.

    `kind` is the suite's own word, or `unknown` for a tool that does not exist. `mutates` is None where it is not
    known. The call's `index` and `turn` are given when it is executed in a folder.
    """

    tool: str
    args: Mapping[str, Any]
    kind: str
    target_path: str | None = None
    verb: str | None = None
    content: str | None = None
    problem: str | None = None
    mutates: bool | None = None
    index: int | None = None
    turn: int | None = None


class Result(Struct, frozen=True, kw_only=True):
    """What a call gave back, and what it changed. The agent sees only `text`, and not `steps` or `observations`."""

    text: str
    outcome: Outcome = "ok"
    error: str | None = None
    effects: tuple[Effect, ...] = ()
    steps: "tuple[Step, ...]" = ()
    observations: tuple[Observation, ...] = ()

    @classmethod
    def failure(cls, error: str, outcome: Outcome = "error") -> "Result":
        return cls(text=f"error: {error}", outcome=outcome, error=error)


class Step(Struct, frozen=True):
    """Something that a call did on its way, such as a file that a command opened.

    `parent` is the index of an earlier call, if the step is that one's doing, as with a job that it queued.
    """

    action: Action
    result: Result
    parent: int | None = None


class Admission(Struct, frozen=True):
    """An environment's word on a call before it runs: events to record, and the result if it refuses."""

    events: tuple[AnyEvent, ...] = ()
    refusal: Result | None = None


class Environment(Protocol):
    """The tools of one run, and the state that they work on. Making one starts no process.

    Subclass it for the last four methods' defaults.
    """

    @property
    def tools(self) -> Sequence[Tool]: ...

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        """What the call would do. It changes nothing."""
        ...

    def execute(self, action: Action) -> Result: ...

    def admit(self, action: Action) -> Admission:
        return Admission()

    def blocked(self, action: Action) -> str | None:
        """Called in place of `execute` when a gate blocks the call. Any text is added to what the agent is told."""
        return None

    def notice(self, delivered: str) -> Sequence[AnyEvent]:
        """Events to record about a result's text, as the agent got it."""
        return ()

    def finish(self) -> Sequence[Observation | Effect | Step]:
        """The facts to record at the end, however the run ended. A step here needs a `parent`."""
        return ()


class InFolder(Environment):
    """An environment that keeps its state in a folder, and whose calls may take long. It gets a thread of its own."""

    begins = False

    def open(self, folder: Path, executed: int) -> bool:
        """Called before the first `execute` or `finish`. False says that the folder is not as so many calls left it."""
        raise NotImplementedError

    def begin(self) -> Sequence[Observation]:
        """The facts to record before the agent is asked anything. It is called only if the environment `begins`."""
        return ()

    def follow(self, recorded: Sequence[AnyEvent]) -> None:
        """Called in place of `begin` or `execute`, with the events that that gave before a pause."""

    def ending(self) -> "RunEnded | None":
        """Asked after each of those: why the run cannot go on, if it cannot. It must follow from their events."""
        return None

    def interrupt(self) -> None:
        """Called from another thread when the run is abandoned, to stop whatever is running."""


class Sink(Protocol):
    """Where a run's events go as they happen."""

    def append(self, events: Sequence[AnyEvent]) -> None:
        """Keep these events, all or none."""
        ...


class RunEnded(Exception):
    """The run is over before its workflow is. `words` is what the actor had said by then."""

    def __init__(self, reason: EndReason, words: str = "", error: str | None = None) -> None:
        self.reason, self.words, self.error = reason, words, error
