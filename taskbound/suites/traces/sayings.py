"""One message of any tool's, in our terms. The chat formats differ mostly in what they call the same things."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from taskbound.output.files import strict
from taskbound_engine.protocols import Usage
from taskbound_engine.text import check_depth, clean, to_json

Fields = Mapping[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "agent", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_TEXT = ("text", "input_text", "output_text", "summary_text", "refusal", None)
_REASONING = ("reasoning", "thinking", "redacted_thinking")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call", "custom_tool_call")
_MEDIA = re.compile("image|audio|video|document|file|blob|uri")
_DATA = re.compile(r"data:([\w.+-]+/[\w.+-]+)[\w;=-]*;base64,([A-Za-z0-9+/=]+)")
_encode = msgspec.json.Encoder(order="sorted").encode


class Call(Struct):
    """`arguments` are an object, text that may be one, or None if the source does not say."""

    id: str | None
    tool: str
    arguments: Any = None


class Said(Struct, kw_only=True):
    """A prompt, a reply or a tool's result. `time` is in microseconds.

    A reply `is_generated` unless no model wrote it in this run. `failure` is a request's error, or a tool's.
    """

    role: str
    text: str = ""
    reasoning: str | None = None
    calls: list[Call] = []
    id: str | None = None
    call_id: str | None = None
    failure: str | None = None
    actor: str = "agent"
    time: int | None = None
    is_generated: bool = True
    usage: Usage | None = None
    model: str | None = None
    stop: str | None = None


def said_in(message: Fields, role: str | None = None) -> list[Said]:
    """Several, if it holds tools' results. One of the Responses API's items is a message of one part."""
    usual, role = role, role_of(message) or role
    if (known := _ROLES.get(str(role or "assistant").strip().lower(), usual)) is None:
        raise ValueError(f"a message has the unknown role {str(role)[:50]!r}")
    content = first(message, "content", "parts", "contents") if role else [message]
    said = Said(
        role=known,
        id=maybe_text(message.get("id")) if role else None,
        call_id=maybe_text(first(message, "tool_call_id", "call_id")) if role else None,
        reasoning=maybe_text(first(message, "reasoning_content", "reasoning")),
        model=maybe_text(message.get("model")),
        usage=usage_in(message.get("usage")),
        time=moment(message.get("timestamp")),
    )
    if (error := message.get("error")) and said.role == "tool":
        said.failure = as_text(error.get("message", error) if isinstance(error, dict) else error)
    results = _take_parts(said, content if content is not None else message.get("refusal"))
    given = message.get("tool_calls") or [message.get("function_call")]
    said.calls += [call_in(one) for one in given if one]
    if said.calls and said.role != "assistant":
        said = as_context(said)
    for one in results:
        one.time = said.time
    if results and not (said.text or said.calls or said.reasoning):
        return results
    return [said, *results] if said.role == "assistant" else [*results, said]


def as_context(said: Said) -> Said:
    """Its calls were made elsewhere, so here they are only words."""
    calls = (f"[called {call.tool} {as_text(call.arguments)}]" for call in said.calls)
    text = "\n".join(filter(None, (said.text, *calls))) if said.calls else said.text
    return replace(said, text=text, calls=[], usage=None, is_generated=False)


def role_of(message: Fields) -> Any:
    """LangChain calls it the type."""
    kind = message.get("type")
    return message.get("role") or (kind if kind in ("human", "ai", "system", "tool") else None)


def call_in(given: Fields) -> Call:
    given = given.get("tool_call", given)
    named = inner if isinstance(inner := first(given, "function", "custom"), dict) else given
    arguments = first(named, "arguments", "args", "input")
    if "command" in given and arguments is None:
        named, arguments = {"name": "bash"}, {"command": given["command"]}
    return Call(
        maybe_text(first(given, "call_id", "tool_call_id", "id")),
        as_text(first(named, "name", "function_name", "function") or "unknown"),
        arguments,
    )


def text_in(content: Any) -> str:
    """Of text, of parts, or of any other JSON, which is kept as that."""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        _take_parts(said := Said(role="tool"), content)
        return said.text
    return "" if content is None else as_text(content)


def usage_in(given: Any) -> Usage | None:
    """OpenAI and ATIF count cached tokens among the input, and Anthropic and Inspect do not."""
    if not isinstance(given, dict):
        return None
    details = first(given, "prompt_tokens_details", "input_tokens_details") or given
    read, within = count(first(given, "input_tokens", "prompt_tokens")), count(details.get("cached_tokens"))
    apart = count(first(given, "cache_read_input_tokens", "input_tokens_cache_read"))
    more = first(given, "completion_tokens_details", "output_tokens_details") or given
    return Usage(
        input_tokens=read and max(read - (within or 0), 0),
        output_tokens=count(first(given, "output_tokens", "completion_tokens")),
        cache_read_input_tokens=apart if within is None else within,
        cache_creation_input_tokens=count(
            first(given, "cache_creation_input_tokens", "input_tokens_cache_write")
        ),
        reasoning_tokens=count(more.get("reasoning_tokens")),
    )


def first(fields: Fields, *names: str) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def without(fields: Fields, *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def count(given: Any) -> int | None:
    if given is None:
        return None
    if not 0 <= (number := float(given)) < 2**53:
        raise ValueError(f"{given} is no count of tokens")
    return int(number)


def moment(given: Any) -> int | None:
    """A time with no zone is taken for UTC."""
    try:
        found = datetime.fromisoformat(given)
    except (TypeError, ValueError):
        return None
    return round((found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp() * 1e6)


def as_text(value: Any) -> str:
    return clean(value) if isinstance(value, str) else as_json(value)


def maybe_text(value: Any) -> str | None:
    return None if value is None or value == "" else as_text(value)


def as_json(value: Any) -> str:
    """NaN becomes null, and a picture a note. It raises `TooDeep`."""
    try:
        text = _encode(value).decode()
    except UnicodeEncodeError:
        return as_json(msgspec.json.decode(clean(to_json(strict(value)))))
    check_depth(text, value)
    return _DATA.sub(lambda found: _note("media", found[1], found[2]), text) if ";base64," in text else text


def _take_parts(said: Said, content: Any) -> list[Said]:
    """It gives the results among them."""
    if not isinstance(content, list):
        said.text = text_in(content)
        return []
    texts, thoughts, results = [], [said.reasoning], []
    for part in content:
        part = part.get("message_content", part) if isinstance(part, dict) else {"text": part}
        if (kind := part.get("type")) in _TEXT:
            texts.append(
                as_text(found if (found := first(part, "text", "content", "refusal")) is not None else part)
            )
        elif kind in _REASONING:
            is_sealed = part.get("redacted") or kind == "redacted_thinking"
            names = ("summary",) if is_sealed else ("thinking", "reasoning", "content", "text", "summary")
            thoughts.append(next((text_in(part[name]) for name in names if part.get(name)), None))
        elif kind in _CALLS:
            said.calls.append(call_in(part))
            results += [_result(part)] if "result" in part else []
        elif str(kind).endswith(("tool_result", "call_output", "tool_call_response")):
            results.append(_result(part))
        else:
            texts.append(_media(part) if _MEDIA.search(str(kind)) else as_json(part))
    said.text, said.reasoning = "\n".join(filter(None, texts)), "\n".join(filter(None, thoughts)) or None
    return results


def _result(part: Fields) -> Said:
    text = text_in(first(part, "content", "output", "response", "result"))
    return Said(
        role="tool",
        text=text,
        call_id=maybe_text(first(part, "tool_use_id", "call_id", "id")),
        failure=maybe_text(part.get("error")) or (text or "error" if part.get("is_error") else None),
    )


def _media(part: Fields) -> str:
    kind = next((word for word in ("image", "audio", "video") if word in part["type"]), "file")
    inner = first(part, "source", part["type"], kind, "image_url")
    inner = inner.get("image", inner) if isinstance(inner, dict) else {**part, "url": inner}
    place, data = str(first(inner, "url", "path", "uri", "file_data") or ""), first(inner, "data", "content")
    if inner.get("type") == "text":
        return as_text(data)
    if found := _DATA.match(place):
        return _note(kind, found[1], found[2])
    form = first(inner, "media_type", "mime_type", "format")
    return clean(_note(as_text(part.get("modality", kind)), form, data, place[:200]))


def _note(kind: str, form: object, data: object, place: str = "") -> str:
    size = f"{len(data.rstrip('=')) * 3 // 4:,} bytes" if isinstance(data, str) else place
    return f"[{kind}: {', '.join(map(str, filter(None, (form, size)))) or 'not recorded'}]"
