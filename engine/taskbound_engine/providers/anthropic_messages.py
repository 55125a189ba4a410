"""Anthropic's Messages API."""

import json
import re
from typing import Any

from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply, Stop, Usage
from taskbound_engine.providers import wire
from taskbound_engine.providers.failures import Failure, from_error, unusable
from taskbound_engine.providers.state import load_state, with_state
from taskbound_engine.providers.translations import Item
from taskbound_engine.providers.wire import Json

_STOPS: dict[str | None, Stop] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "tool_use": "finished",
    "max_tokens": "max_tokens",
    "pause_turn": "pause",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_exhausted",
    "schema_enforcement_failed": "malformed",
}
_KEPT_IN_CALL = ("id", "name", "input")
_THOUGHTS = ("thinking", "redacted_thinking")
# Before version 5 a model thinks only when asked, so asking to see its thoughts would change what it does.
_THINKS_ONLY_WHEN_ASKED = re.compile(r"claude-(?:[a-z]+-)?[1-4](?!\d)")


class AnthropicMessages(wire.Wire):
    path = "/v1/messages"
    optional_fields = ("cache_control",)

    def request(self, conversation: Conversation, max_tokens: int) -> Json:
        settings = self.settings
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in conversation.tools
        ]
        return self.sendable(
            {
                "model": settings.model_name,
                "max_tokens": max_tokens,
                "tools": tools or None,
                "system": conversation.system or None,
                "messages": _messages(conversation.items, self.translations.of(conversation)),
                # A request with no tools, such as a judge's, has no next turn to read the cache.
                "cache_control": {"type": "ephemeral"} if tools else None,
                "output_config": settings.effective_effort and {"effort": settings.effective_effort},
                "thinking": self._thinking(max_tokens),
                "temperature": settings.temperature,
                "stream": settings.stream is not False or None,
            }
        )

    def entries(self, item: Item) -> list[Json]:
        match item:
            case Prompt():
                return [{"type": "text", "text": item.text if item.text.strip() else wire.NOTHING_SAID}]
            case CallResult():
                result = {"type": "tool_result", "tool_use_id": item.call_id, "content": item.text}
                return [result | {"is_error": True} if item.is_error else result]
        return _assistant_blocks(item)

    def adapt(self, failure: Failure) -> str | None:
        asked_unbidden = (
            self.settings.thinking is None and self._thinking(self.settings.max_tokens) is not None
        )
        refused = failure.says(r"\bdisplay\b") or (
            asked_unbidden and (failure.says("adaptive") or failure.objects_to("thinking"))
        )
        if refused and "display" not in self.dropped:
            self.dropped.add("display")
            return "the server does not take `thinking.display`, so readable reasoning is not asked for from now on"
        return super().adapt(failure)

    def _thinking(self, max_tokens: int) -> Json | None:
        setting, display = self.settings.thinking, self.sendable({"display": "summarized"})
        if setting is None:
            by_default = not _THINKS_ONLY_WHEN_ASKED.search(self.settings.model_name or "")
            return {"type": "adaptive"} | display if display and by_default else None
        if not setting.isdigit():
            return {"type": setting} | (display if setting == "adaptive" else {})
        # A probe has no room for a budget.
        return (
            {"type": "enabled", "budget_tokens": int(setting)} | display
            if int(setting) < max_tokens
            else None
        )

    def assemble(self, events: list[Any]) -> Json:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, Json] = {}
        for event in filter(None, events):
            match event.get("type"):
                case "message_start":
                    message = event["message"]
                    usage = message.get("usage") or {}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    _extend(blocks[event["index"]], event["delta"])
                case "message_delta":
                    message |= event["delta"]
                    usage |= {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
                case "error":
                    return {"error": event.get("error") or event, "usage": usage}
        if not message.get("stop_reason"):
            return {"error": "the stream ended before the reply did", "usage": usage}
        for block in blocks.values():
            if arguments := block.pop("partial_json", None):
                block["input"] = arguments if block["type"] == "tool_use" else json.loads(arguments)
        return message | {"content": list(blocks.values()), "usage": usage}

    def parse(self, body: Json) -> Reply:
        if body.get("error"):
            raise from_error(body)
        if not isinstance(blocks := body.get("content") or [], list) or not (
            blocks or body.get("stop_reason")
        ):
            raise unusable("the reply is not a message", body)
        raw_stop = wire.string(body.get("stop_reason"))
        stop = _STOPS.get(raw_stop, "error")
        if stop == "malformed":
            error = f"the reply broke its schema: {json.dumps(blocks, ensure_ascii=False)}"
            return Reply(stop=stop, raw_stop=raw_stop, malformed_calls=1, error=error)
        blocks = [block for block in blocks if block["type"] != "text" or block.get("text")]
        words = "".join(block["text"] for block in blocks if block["type"] == "text")
        text, reasoning = wire.separate(words, (block.get("thinking") for block in blocks))
        calls = [block for block in blocks if block["type"] == "tool_use"]
        reply = Reply(
            text=text,
            reasoning=reasoning,
            calls=tuple(wire.raw_call(*map(call.get, _KEPT_IN_CALL)) for call in calls),
            stop=stop,
            raw_stop=raw_stop,
            error=_explain(stop, body),
        )
        return with_state(reply, _state(blocks, text, len(calls)))

    def usage(self, body: Json) -> Usage:
        usage = Usage(
            input_tokens=wire.count(body, "usage", "input_tokens"),
            output_tokens=wire.count(body, "usage", "output_tokens"),
            cache_read_input_tokens=wire.count(body, "usage", "cache_read_input_tokens"),
            cache_creation_input_tokens=wire.count(body, "usage", "cache_creation_input_tokens"),
            reasoning_tokens=wire.count(body, "usage", "output_tokens_details", "thinking_tokens"),
        )
        return usage if wire.prompt_tokens(usage) or usage.output_tokens else Usage()


def _extend(block: Json, delta: Json) -> None:
    for key in ("text", "thinking", "partial_json"):
        if key in delta:
            block[key] = (block.get(key) or "") + delta[key]
    if "signature" in delta:
        block["signature"] = delta["signature"]
    if "citation" in delta:
        block["citations"] = [*(block.get("citations") or []), delta["citation"]]


def _explain(stop: Stop, body: Json) -> str | None:
    if stop == "error":
        return f"unknown stop reason {body.get('stop_reason')!r}"
    details = body.get("stop_details")
    return json.dumps(details, ensure_ascii=False) if stop == "refusal" and details else None


def _outline(text: str, calls: int) -> list[Json]:
    words = [{"type": "text", "text": text}] if text.strip() else []
    return words + [{"type": "tool_use"}] * calls


def _state(blocks: list[Json], text: str, calls: int) -> list[Json] | None:
    """The blocks in order, less what the calls hold. Nothing, if the reply alone gives the same."""
    outline = [
        {key: value for key, value in block.items() if key not in _KEPT_IN_CALL}
        if block["type"] == "tool_use"
        else block
        for block in blocks
    ]
    only_space = not text.strip() and all(block["type"] == "text" for block in blocks)
    return None if only_space or outline == _outline(text, calls) else outline


def _assistant_blocks(reply: Reply) -> list[Json]:
    calls = (
        {"id": call.id, "name": wire.replayed_name(call), "input": wire.replayed_arguments(call) or {}}
        for call in reply.calls
    )
    outline = load_state(reply) or _outline(reply.text, len(reply.calls))
    # The API sends blank text, and turns that end in thinking, but refuses to be sent either.
    outline = [block for block in outline if block["type"] != "text" or block["text"].strip()]
    while outline and outline[-1]["type"] in _THOUGHTS:
        outline.pop()
    return [block | next(calls) if block["type"] == "tool_use" else block for block in outline]


def _messages(items: list[Item], entries: list[list[Json]]) -> list[Json]:
    """Neighbours from one side share a message, so all the results of a reply go back together."""
    messages: list[Json] = []
    for item, blocks in zip(items, entries, strict=True):
        role = "assistant" if isinstance(item, Reply) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": [*blocks]})
    return messages
