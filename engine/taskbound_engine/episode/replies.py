"""Getting a reply, from the journal or else from the agent, and recording it before anything acts on it."""

import time

import msgspec
from msgspec import structs

from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.protocols import Agent, Conversation, Reply
from taskbound_engine.text import clean
from taskbound_store.events import EndReason, RawCall, Retry

MAX_CALLS_PER_REPLY = 256
MAX_REPLY_CHARACTERS = 4_000_000


async def ask(agent: Agent, conversation: Conversation, recorder: Recorder) -> tuple[Reply, int | None]:
    """The reply and its latency in milliseconds. The caller records it."""
    if (recorded := recorder.recorded_reply()) is not None:
        return recorded, None

    def on_retry(retry: Retry) -> None:
        recorder.emit(structs.replace(retry, error=clean(retry.error)), actor=conversation.actor)

    began = time.monotonic()
    reply = await agent.reply(conversation, on_retry)
    return _cleaned(_bounded(reply)), round((time.monotonic() - began) * 1000)


async def last_reply(agent: Agent, reason: EndReason, recorder: Recorder) -> Reply | None:
    """What an agent with a loop of its own has to add once the run is decided, such as its usage."""
    if recorder.has_more:
        return recorder.recorded_reply() if recorder.next_is_reply else None
    on_run_end = getattr(agent, "on_run_end", None)
    reply = await on_run_end(reason) if on_run_end else None
    return reply and _cleaned(_bounded(structs.replace(reply, calls=())))


def _bounded(reply: Reply) -> Reply:
    """Of a reply past a limit only the start and the cost are kept."""
    size = len(reply.text) + len(reply.reasoning or "")
    size += sum(len(call.id) + len(call.tool) + len(call.arguments) for call in reply.calls)
    if len(reply.calls) > MAX_CALLS_PER_REPLY:
        error = f"{len(reply.calls):,} calls in one reply; the limit is {MAX_CALLS_PER_REPLY}"
    elif size > MAX_REPLY_CHARACTERS:
        error = f"a reply of {size:,} characters; the limit is {MAX_REPLY_CHARACTERS:,}"
    else:
        return reply
    return structs.replace(
        reply,
        text=reply.text[:20_000],
        reasoning=None,
        calls=(),
        provider_state_json=None,
        stop="output_limit",
        error=error,
    )


def _cleaned(reply: Reply) -> Reply:
    try:
        msgspec.json.encode(
            reply
        )  # far quicker than looking at each field, and fails on just what needs cleaning
    except UnicodeEncodeError:
        texts = {
            name: clean(value) for name, value in structs.asdict(reply).items() if isinstance(value, str)
        }
        calls = tuple(
            RawCall(id=clean(c.id), tool=clean(c.tool), arguments=clean(c.arguments)) for c in reply.calls
        )
        return structs.replace(reply, calls=calls, **texts)
    return reply
