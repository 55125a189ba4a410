"""Chat completions, as OpenAI and its many imitators speak them."""

import re
from collections import deque
from typing import Any

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply, Stop, Usage
from taskbound_engine.providers import wire
from taskbound_engine.providers.credentials import is_hosted
from taskbound_engine.providers.failures import ONE_CALL_A_TURN, Failure, from_error, unusable
from taskbound_engine.providers.state import load_state, with_state
from taskbound_engine.providers.translations import Item
from taskbound_engine.providers.wire import Json

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_ECHOED_FIELDS = (*_REASONING_FIELDS, "extra_content")
_SERVER_GAVE_UP = ("error", "abort", "insufficient_system_resource", "network_error")
_FILTERED = re.compile(
    r"filter|refusal|safety|prohibited|blocklist|recitation|spii|sensitive|guardrail|moderat"
)
# Any other reason is a normal end.
_STOPS: dict[str, Stop] = {
    "length": "max_tokens",
    "max_tokens": "max_tokens",
    "model_length": "context_exhausted",
    "model_context_window_exceeded": "context_exhausted",
}


class OpenAIChat(wire.Wire):
    path = "/chat/completions"
    optional_fields = (*_ECHOED_FIELDS, "stream_options")

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__(settings)
        usual = "max_completion_tokens" if is_hosted(settings) else "max_tokens"
        self._token_param = settings.token_param or usual
        self._may_rename = settings.token_param is None
        self._on_every_turn: Json = {}
        self._one_call_a_turn = False

    def request(self, conversation: Conversation, max_tokens: int) -> Json:
        settings = self.settings
        system = [{"role": "system", "content": conversation.system}] if conversation.system else []
        messages = [message for (message,) in self.translations.of(conversation)]
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in conversation.tools
        ]
        return self.sendable(
            {
                "model": settings.model_name,
                self._token_param: max_tokens,
                "tools": [{"type": "function", "function": function} for function in functions] or None,
                "messages": system + (_one_call_a_turn(messages) if self._one_call_a_turn else messages),
                "reasoning_effort": settings.reasoning_effort,
                "temperature": settings.temperature,
                "stream": settings.stream or None,
                "stream_options": {"include_usage": True} if settings.stream else None,
            }
        )

    def adapt(self, failure: Failure) -> str | None:
        if failure.says(ONE_CALL_A_TURN) and not self._one_call_a_turn:
            self._one_call_a_turn = True
            return (
                "the server's template takes one call a turn, so a reply's calls are sent back one at a time"
            )
        if failure.says("reasoning_content") and failure.says("missing|must be passed back|required"):
            if self._on_every_turn:
                return None
            self._on_every_turn = {"reasoning_content": ""}
            return (
                "the server wants `reasoning_content` on every turn, so an empty one is sent where none came"
            )
        if self._may_rename and failure.objects_to(self._token_param):
            refused, self._may_rename = self._token_param, False
            self._token_param = "max_completion_tokens" if refused == "max_tokens" else "max_tokens"
            return f"the server does not take `{refused}`, so `{self._token_param}` is sent from now on"
        # An objection to the effort may mention reasoning, and is the user's to settle.
        return None if failure.says("reasoning.effort") else super().adapt(failure)

    def assemble(self, events: list[Any]) -> Json:
        body: Json = {}
        choice: Json = {}
        message: Json = {}
        calls: list[Json] = []
        for event in filter(None, events):
            body |= {key: value for key, value in event.items() if value}
            for part in event.get("choices") or []:
                choice |= {key: value for key, value in part.items() if value}
                delta = part.get("delta") or {}
                for fragment in delta.pop("tool_calls", None) or []:
                    _extend_calls(calls, fragment)
                _extend(message, delta)
        if not (choice.get("finish_reason") or None in events or choice.get("error")):
            body.setdefault("error", "the stream ended before the reply did")
        return body | {"choices": [choice | {"message": message | {"tool_calls": calls}}]}

    def parse(self, body: Json) -> Reply:
        if body.get("error") or body.get("object") == "error":
            raise from_error(body)
        if not body.get("choices"):
            raise unusable("the reply has no choices", body)
        choice = body["choices"][0]
        message = choice.get("message") or {}
        raw_stop = wire.string(choice.get("finish_reason"))
        reason = (raw_stop or "").lower()
        native = (wire.string(choice.get("native_finish_reason")) or "").lower()
        if "malformed_function_call" in f"{reason} {native}":
            return Reply(
                stop="malformed", raw_stop=raw_stop, malformed_calls=1, error="malformed function call"
            )
        if choice.get("error"):
            raise from_error(choice)
        if _FILTERED.search(native) and not _FILTERED.search(reason):  # a gateway has hidden the true reason
            raw_stop = reason = native
        if reason in _SERVER_GAVE_UP:
            raise unusable("the server gave up on the reply", body)

        calls = message.get("tool_calls") or []
        if not calls and message.get("function_call"):
            calls = [{"function": message["function_call"]}]
        words, thoughts = _content(message.get("content"))
        text, reasoning = wire.separate(words, [*_reasoning(message), *thoughts])
        refusal = wire.string(message.get("refusal"))
        if not (reason or text or calls or reasoning or refusal):
            raise unusable("the reply is empty", body)
        functions = [call.get("function") or call for call in calls]
        reply = Reply(
            text=text or refusal or "",
            reasoning=reasoning,
            calls=tuple(
                wire.raw_call(call.get("id"), function.get("name"), function.get("arguments"))
                for call, function in zip(calls, functions, strict=True)
            ),
            stop=_STOPS.get(reason, "refusal" if refusal or _FILTERED.search(reason) else "finished"),
            raw_stop=raw_stop,
        )
        return with_state(reply, _state(message, calls, text))

    def usage(self, body: Json) -> Usage:
        return wire.openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")

    def entries(self, item: Item) -> list[Json]:
        return [self._message(item)]

    def _message(self, item: Item) -> Json:
        if isinstance(item, Prompt):
            return {"role": "user", "content": item.text}
        if isinstance(item, CallResult):
            return {"role": "tool", "tool_call_id": item.call_id, "content": item.text}
        state = load_state(item) or {}
        extras = state.pop("call_extras", None) or [None] * len(item.calls)
        calls = [
            {"id": call.id, "type": "function", "function": wire.replayed_function(call)}
            | self.sendable({"extra_content": extra})
            for call, extra in zip(item.calls, extras, strict=True)
        ]
        message = {"role": "assistant", "content": item.text or (None if calls else wire.NOTHING_SAID)}
        return message | self.sendable(self._on_every_turn | state | {"tool_calls": calls or None})


def _one_call_a_turn(messages: list[Json]) -> list[Json]:
    """Each call gets a turn of its own, followed by its result. The reply's words stay with the first."""
    split: list[Json] = []
    later: deque[Json] = deque()
    for message in messages:
        if calls := message.get("tool_calls"):
            later = deque(calls[1:])
            message = message | {"tool_calls": calls[:1]}
        split.append(message)
        if message["role"] == "tool" and later:
            split.append({"role": "assistant", "content": None, "tool_calls": [later.popleft()]})
    return split


def _content(content: Any) -> tuple[str, list[str]]:
    """The words and the thoughts in a content, which may be a list of parts."""
    if content is None or isinstance(content, str):
        return content or "", []
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    words, thoughts = [], []
    for part in parts:
        if part.get("type") in ("thinking", "reasoning") or part.get("thought"):
            thoughts.append(_content(part.get("thinking") or part.get("reasoning") or part.get("text"))[0])
        else:
            words.append(part.get("text") or "")
    return "".join(words), thoughts


def _reasoning(message: Json) -> list[object]:
    """The fields repeat one another, so the first that has words is taken."""
    plain = [text for key in _REASONING_FIELDS if (text := wire.string(message.get(key)))]
    details = (part for part in message.get("reasoning_details") or [] if isinstance(part, dict))
    return [*plain[:1]] or [part.get("text") or part.get("summary") for part in details]


def _state(message: Json, calls: list[Json], text: str) -> Json:
    state = {key: message[key] for key in _ECHOED_FIELDS if message.get(key) is not None}
    if message.get("content") and message["content"] != text:
        state["content"] = message["content"]
    if any(extras := [call.get("extra_content") for call in calls]):
        state["call_extras"] = extras
    return state


def _extend(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        old = whole.get(key)
        if value is None or (old and key in ("role", "id", "type", "name", "format")):
            continue
        if key == "reasoning_details":
            for part in value:
                _extend_details(whole.setdefault(key, []), part)
        elif isinstance(old, dict) and isinstance(value, dict) and key != "extra_content":
            _extend(old, value)
        elif isinstance(old, str) and isinstance(value, str):
            whole[key] = old + value
        elif old and key == "content":  # a list of parts on one side at least
            sides = (
                side if isinstance(side, list) else [{"type": "text", "text": side}] for side in (old, value)
            )
            whole[key] = [part for side in sides for part in side]
        else:
            whole[key] = value


def _extend_details(details: list[Json], part: Json) -> None:
    continues = details and all(details[-1].get(key) == part.get(key) for key in ("type", "index"))
    if continues and "data" not in part:
        _extend(details[-1], part)
    else:
        details.append(part)


def _extend_calls(calls: list[Json], fragment: Json) -> None:
    """Some servers leave the index out, or give every call the same one, so a new name starts a call too."""
    call = next((call for call in reversed(calls) if call.get("index") == fragment.get("index")), None)
    if call and (fragment.get("function") or {}).get("name") and (call.get("function") or {}).get("name"):
        new_id = fragment.get("id") and fragment["id"] != call.get("id")
        so_far = wire.raw_call("", "", call["function"].get("arguments") or "{")
        if new_id or (fragment["function"].get("arguments") and wire.replayed_arguments(so_far) is not None):
            call = None
    if call is None:
        calls.append(fragment)
    else:
        _extend(call, fragment)
