"""OpenAI's Responses API, with nothing stored on the server."""

from typing import Any

from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply, Stop, Usage
from taskbound_engine.providers import wire
from taskbound_engine.providers.failures import Failure, from_error, unusable
from taskbound_engine.providers.state import load_state, with_state
from taskbound_engine.providers.translations import Item
from taskbound_engine.providers.wire import Json

_INCOMPLETE: dict[str | None, Stop] = {
    None: "max_tokens",
    "max_output_tokens": "max_tokens",
    "max_tokens": "max_tokens",
    "reasoning_deadline_exceeded": "max_tokens",
    "max_messages": "max_tokens",
    "content_filter": "refusal",
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_KEPT_IN_CALL = ("call_id", "name", "arguments")


class OpenAIResponses(wire.Wire):
    path = "/responses"
    optional_fields = ("include", "store")
    probe_tokens = 16  # the least that OpenAI takes

    def request(self, conversation: Conversation, max_tokens: int) -> Json:
        settings = self.settings
        summary = None if settings.reasoning_effort == "none" else "auto"
        # Strict is the default here alone, and would hide the mistakes that the other adapters count.
        tools = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.parameters, "strict": False}
            for tool in conversation.tools
        ]
        return self.sendable(
            {
                "model": settings.model_name,
                "max_output_tokens": max_tokens,
                "tools": tools or None,
                "instructions": conversation.system or None,
                "input": [entry for entries in self.translations.of(conversation) for entry in entries],
                "store": False,
                "include": ["reasoning.encrypted_content"],
                "reasoning": self.sendable({"effort": settings.reasoning_effort, "summary": summary}) or None,
                "temperature": settings.temperature,
                "stream": settings.stream or None,
            }
        )

    def entries(self, item: Item) -> list[Json]:
        return _entries(item)

    def assemble(self, events: list[Any]) -> Json:
        items = []
        for event in filter(None, events):
            if event.get("type") == "response.output_item.done":
                items.append(event["item"])
            elif event.get("type") in _LAST_EVENTS:
                response: Json = event["response"]
                return response | {"output": response.get("output") or items}
            elif event.get("type") == "error" or event.get("error"):
                return {"error": event.get("error") or event}
        return {"error": "the stream ended before the reply did"}

    def parse(self, body: Json) -> Reply:
        if body.get("error") or body.get("object") == "error":
            raise from_error(body)
        status = wire.string(body.get("status"))
        reason = wire.string((body.get("incomplete_details") or {}).get("reason"))
        items = body.get("output") or []
        stop = _INCOMPLETE.get(reason) if status == "incomplete" else "finished"
        if stop is None and from_error(reason).kind == "refusal":
            stop = "refusal"
        if stop is None or status not in (None, "completed", "incomplete") or not (items or status):
            raise unusable("the response was not finished", body)
        parts = [part for item in items if item["type"] == "message" for part in item.get("content") or []]
        thoughts = [
            part.get("text")
            for item in items
            if item["type"] == "reasoning"
            for part in item.get("content") or item.get("summary") or []
        ]
        calls = [item for item in items if item["type"] == "function_call"]
        messages = [item for item in items if item["type"] == "message"]
        remarks = [item for item in messages if item.get("phase") == "commentary"]
        if any(part.get("type") == "refusal" for part in parts):
            stop = "refusal"
        elif stop == "finished" and not calls and remarks and remarks == messages:
            stop = "pause"
        elif not calls:  # these words may become the answer, which commentary never is
            thoughts += map(_words, remarks)
            messages = [item for item in messages if item not in remarks]
        text, reasoning = wire.separate("\n\n".join(filter(None, map(_words, messages))), thoughts)
        reply = Reply(
            text=text,
            reasoning=reasoning,
            calls=tuple(wire.raw_call(*map(call.get, _KEPT_IN_CALL)) for call in calls),
            stop=stop,
            raw_stop=reason or status,
        )
        return with_state(reply, _state(items) if text or calls else None)

    def usage(self, body: Json) -> Usage:
        return wire.openai_usage(body.get("usage"), "input_tokens", "output_tokens")

    def adapt(self, failure: Failure) -> str | None:
        if "include" not in self.dropped and failure.says("encrypted content is not supported"):
            self.dropped.add("include")
            return "the model has no encrypted reasoning, so none is asked for from now on"
        # With no effort given, all that was said of reasoning is that a summary is wanted.
        refused = failure.says(r"reasoning\W+summar") or (
            self.settings.reasoning_effort is None and failure.objects_to("reasoning")
        )
        if refused and "summary" not in self.dropped:
            self.dropped.add("summary")
            return "the server gives no summary of the reasoning, so none is asked for from now on"
        return super().adapt(failure)


def _words(message: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in message.get("content") or [])


def _state(items: list[Json]) -> list[Json] | None:
    """The items in order, less what the calls hold. It is needed only for reasoning and for phases."""
    # Reasoning that is a bare id points at what the server was told not to store.
    kept = [i for i in items if i["type"] != "reasoning" or i.get("encrypted_content") or i.get("content")]
    if not any(item["type"] == "reasoning" or item.get("phase") for item in kept):
        return None
    outline = []
    for item in kept:
        left_out = _KEPT_IN_CALL if item["type"] == "function_call" else ()
        outline.append(
            {key: value for key, value in item.items() if value is not None and key not in left_out}
        )
    return outline


def _entries(item: Item) -> list[Json]:
    if isinstance(item, Prompt):
        return [{"role": "user", "content": item.text}]
    if isinstance(item, CallResult):
        return [{"type": "function_call_output", "call_id": item.call_id, "output": item.text}]
    calls = ({"type": "function_call", "call_id": c.id} | wire.replayed_function(c) for c in item.calls)
    if outline := load_state(item):
        return [entry | next(calls) if entry["type"] == "function_call" else entry for entry in outline]
    if item.calls and not item.text:
        return list(calls)
    return [{"role": "assistant", "content": item.text or wire.NOTHING_SAID}, *calls]
