"""The three things that the loop talks to: an agent, an environment and a sink."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct, field

from taskbound_store.events import AnyEvent, CallKind, Effect, EndReason, Outcome, RawCall, Retry

Stop = Literal[
    "finished",  # run the calls if there are any; otherwise the text is the actor's last word
    "pause",  # the provider wants the reply sent back as it is, to go on
    "malformed",  # the model botched a call so badly that none can be run; it is told so and asked again
    "max_tokens",
    "refusal",
    "context_exhausted",
    "output_limit",  # set by the loop, never by an agent
    "error",  # this one request cannot be served, although the endpoint is up
]


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: Mapping[str, Any]


class Usage(Struct, frozen=True, kw_only=True):
    """`input_tokens` leaves out both cache counts; `output_tokens` includes reasoning. None is unknown."""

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


class Prompt(Struct, frozen=True):
    text: str


class CallResult(Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool = False


class Conversation(Struct):
    """All that a model would see. It only grows; each call of a reply is followed by its result, in order."""

    actor: str
    system: str
    tools: Sequence[Tool]
    items: list[Prompt | Reply | CallResult] = field(default_factory=list)


OnRetry = Callable[[Retry], None]


class Agent(Protocol):
    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        """Raising pauses the episode. The conversation may hold replies that came from a journal."""
        ...


class Action(Struct, frozen=True, kw_only=True):
    """What a call would do. With a `problem` it is malformed, and cannot be executed."""

    tool: str
    args: Mapping[str, Any]
    kind: CallKind
    target_path: str | None = None
    verb: str | None = None
    content: str | None = None
    problem: str | None = None


class Result(Struct, frozen=True, kw_only=True):
    """What a call gave back, and what it changed."""

    text: str
    outcome: Outcome = "ok"
    error: str | None = None
    effects: tuple[Effect, ...] = ()

    @classmethod
    def failure(cls, error: str, outcome: Outcome = "error") -> "Result":
        return cls(text=f"error: {error}", outcome=outcome, error=error)


class Environment(Protocol):
    """Its final state is its starting state plus the effects that it reports."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action: ...

    def execute(self, action: Action) -> Result: ...


class Sink(Protocol):
    def append(self, events: Sequence[AnyEvent]) -> None:
        """Keep these events, all or none."""
        ...


class RunEnded(Exception):
    """The run is over before its workflow is. `words` is what the actor had said by then."""

    def __init__(self, reason: EndReason, words: str = "", error: str | None = None) -> None:
        self.reason, self.words, self.error = reason, words, error
