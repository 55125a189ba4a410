"""What a provider wants sent back with a reply, kept without a second copy of the reply's own words."""

import json
from typing import Any

from msgspec.structs import replace

from taskbound_engine.protocols import Reply
from taskbound_engine.text import clean

# An object with this one key stands for a string. Its parts are literal text, or [field, start, end] of the reply.
_PARTS = "$parts"
_FIELDS = ("reasoning", "text")
_SHORTEST_SHARED = 40


def with_state(reply: Reply, state: object) -> Reply:
    # Cleaned first, so that no later cleaning can move what the offsets point at.
    reply = replace(reply, text=clean(reply.text), reasoning=reply.reasoning and clean(reply.reasoning))
    if not state:
        return reply
    text = json.dumps(_shortened(state, reply), ensure_ascii=False, separators=(",", ":"))
    return replace(reply, provider_state_json=clean(text))


def load_state(reply: Reply) -> Any:
    def restored(found: dict[str, Any]) -> Any:
        if found.keys() != {_PARTS}:
            return found
        return "".join(
            part if isinstance(part, str) else getattr(reply, part[0])[part[1] : part[2]]
            for part in found[_PARTS]
        )

    return json.loads(reply.provider_state_json or "null", object_hook=restored)


def _shortened(value: Any, reply: Reply) -> Any:
    match value:
        case dict():
            return {key: _shortened(item, reply) for key, item in value.items()}
        case list():
            return [_shortened(item, reply) for item in value]
        case str() if (parts := _parts(clean(value), reply)) != [clean(value)]:
            return {_PARTS: parts} if parts else ""
    return value


def _parts(text: str, reply: Reply, fields: tuple[str, ...] = _FIELDS) -> list[Any]:
    """The text may be a piece of a field, as one of several thoughts is, or hold a field whole, between tags."""
    for index, name in enumerate(fields):
        field = getattr(reply, name) or ""
        if text == field and len(text) >= _SHORTEST_SHARED and text == text.strip():  # the usual case
            return [[name, 0, len(text)]]
        shared, whole = sorted((text.strip(), field), key=len)
        if len(shared) >= _SHORTEST_SHARED and shared in whole:
            before, _, after = text.partition(shared)
            start, others = field.index(shared), fields[index + 1 :]
            return [
                *_parts(before, reply, others),
                [name, start, start + len(shared)],
                *_parts(after, reply, others),
            ]
    return [text] if text else []
