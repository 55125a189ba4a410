"""Checks of a reply against its conversation, which are the same for every wire format."""

from msgspec.structs import replace

from taskbound_engine.protocols import Conversation, Prompt, Reply
from taskbound_engine.providers import markup, wire

# Tokenizers give three to five characters a token, so this leaves a wide margin.
MOST_CHARACTERS_A_TOKEN = 20
LEAST_CHARACTERS_JUDGED = 20_000
# Context windows are multiples of this.
WINDOW_STEP = 1024


def vet_calls(reply: Reply, conversation: Conversation) -> Reply:
    """Give each call its tool's plain name and an id of its own, and do not take a botched call for an answer."""
    tools = [tool.name for tool in conversation.tools]
    if reply.calls:
        calls = tuple(replace(call, tool=markup.offered_name(call.tool, tools)) for call in reply.calls)
        return wire.with_unique_ids(replace(reply, calls=calls), conversation)
    if reply.stop not in ("finished", "pause") or not tools or not (error := _botched_call(reply, tools)):
        return reply
    return replace(reply, stop="malformed", malformed_calls=1, error=error)


def _botched_call(reply: Reply, tools: list[str]) -> str | None:
    if markup.holds_a_call(reply.text, tools):
        return "a call was written as plain text"
    silent, reasoning = not reply.text.strip(), reply.reasoning or ""
    if (markup.holds_a_call if silent else markup.ends_with_a_call)(reasoning, tools):
        return "a call was written in the reasoning"
    if silent and reply.raw_stop in ("tool_calls", "tool_use", "function_call"):
        return "a call was announced, and none came"
    return None


def context_was_dropped(reply: Reply, conversation: Conversation) -> str | None:
    """The evidence, if the server read less than it was sent."""
    if not (now := wire.prompt_tokens(reply.usage)):
        return None
    earlier = [item for item in conversation.items if isinstance(item, Reply)]
    # Another server may count the same words otherwise.
    before = (
        wire.prompt_tokens(earlier[-1].usage) if earlier and _server(earlier[-1]) == _server(reply) else 0
    )
    # Templates rightly forget old reasoning once the user speaks again.
    forgets = isinstance(conversation.items[-1], Prompt) and any(item.provider_state_json for item in earlier)
    if not forgets and now < before:
        return f"the prompt fell from {before} to {now} tokens while the conversation grew"
    if now == before and now % WINDOW_STEP in (0, WINDOW_STEP - 1):
        return f"the prompt stayed at {now} tokens while the conversation grew"
    characters = sum(len(item.text) for item in conversation.items)
    if characters > max(LEAST_CHARACTERS_JUDGED, now * MOST_CHARACTERS_A_TOKEN):
        return f"{characters} characters were counted as {now} tokens"
    return None


def _server(reply: Reply) -> tuple[str | None, ...]:
    return reply.provider, reply.resolved_model
