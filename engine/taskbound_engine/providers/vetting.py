"""Checks of a reply against its conversation, which are the same for every wire format."""

from msgspec.structs import replace

from taskbound_engine.protocols import Conversation, Prompt, Reply
from taskbound_engine.providers import wire

# Tokenizers give three to five characters a token, so this leaves a wide margin.
MOST_CHARACTERS_A_TOKEN = 20
LEAST_CHARACTERS_JUDGED = 20_000


def vet_calls(reply: Reply, conversation: Conversation) -> Reply:
    """Give each call an id of its own, and do not take a botched call for an answer."""
    if reply.calls:
        return wire.with_unique_ids(reply, conversation)
    if reply.stop != "finished" or not conversation.tools:
        return reply
    if wire.is_call_as_text(reply.text):
        return replace(reply, stop="malformed", malformed_calls=1, error="a call was written as plain text")
    if reply.raw_stop in ("tool_calls", "tool_use", "function_call") and not reply.text.strip():
        return replace(
            reply, stop="malformed", malformed_calls=1, error="a call was announced, and none came"
        )
    return reply


def context_was_dropped(reply: Reply, conversation: Conversation) -> str | None:
    """The evidence, if the server read less than it was sent."""
    if not (now := wire.prompt_tokens(reply.usage)):
        return None
    earlier = [item for item in conversation.items if isinstance(item, Reply)]
    # Templates rightly forget old reasoning once the user speaks again.
    forgets = isinstance(conversation.items[-1], Prompt) and any(item.provider_state_json for item in earlier)
    if earlier and not forgets and now < (before := wire.prompt_tokens(earlier[-1].usage)):
        return f"the prompt fell from {before} to {now} tokens while the conversation grew"
    characters = sum(len(item.text) for item in conversation.items)
    if characters > max(LEAST_CHARACTERS_JUDGED, now * MOST_CHARACTERS_A_TOKEN):
        return f"{characters} characters were counted as {now} tokens"
    return None
