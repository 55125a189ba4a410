"""A request is the same whether or not the earlier ones were made, and nothing outlives its conversation."""

import json
import weakref

import pytest

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply
from taskbound_engine.providers.anthropic_messages import AnthropicMessages
from taskbound_engine.providers.endpoint import _encoded
from taskbound_engine.providers.openai_chat import OpenAIChat
from taskbound_engine.providers.openai_responses import OpenAIResponses
from taskbound_engine.providers.translations import Translations
from taskbound_store.events import RawCall

WIRES = {"anthropic": AnthropicMessages, "openai_compatible": OpenAIChat, "openai_responses": OpenAIResponses}
CALLS = tuple(RawCall(id=name, tool="read_file", arguments='{"path": "é"}') for name in "ab")
ITEMS = (
    Prompt("Go."),
    Reply(text="Reading.", calls=CALLS),
    CallResult("a", "one"),
    CallResult("b", "two", is_error=True),
    Prompt("And?"),
    Reply(stop="pause"),
    Reply(text="Done."),
)


@pytest.mark.parametrize("adapter", WIRES)
def test_a_request_does_not_depend_on_those_before_it(adapter):
    settings = AgentSettings(agent=adapter, model="m")
    used, conversation = WIRES[adapter](settings), Conversation("agent", "system", ())
    for item in ITEMS:
        conversation.items.append(item)
        for _retry in range(2):
            assert used.body(conversation, 9) == WIRES[adapter](settings).body(conversation, 9)
    conversation.items[0] = Prompt("Stop.")
    assert used.body(conversation, 9) == WIRES[adapter](settings).body(conversation, 9)


def test_each_item_is_translated_once_and_goes_with_its_conversation():
    class Entry(dict):
        pass

    seen = []
    translations = Translations(lambda item: seen.append(item) or [Entry()])
    conversation = Conversation("agent", "", ())
    for item in ITEMS:
        conversation.items.append(item)
        last = weakref.ref(translations.of(conversation)[-1][0])
    assert seen == list(ITEMS) and last() is not None
    del conversation
    assert last() is None


@pytest.mark.parametrize("text", ["plain", 'é "\\ \n\0 😀', "half \ud83d"])
def test_a_body_reads_back_as_it_was(text):
    body = {"messages": [{"content": text}], "temperature": 1e-7, "seed": 2**70}
    assert json.loads(_encoded(body)) == body
