"""What the three wire formats share: how one is used, and how the parts of a reply are made regular."""

import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from msgspec.structs import replace

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.protocols import Conversation, Reply, Usage
from taskbound_engine.providers.failures import Failure
from taskbound_engine.providers.translations import Item, Translations
from taskbound_engine.text import parse_json
from taskbound_store.events import RawCall

Json = dict[str, Any]

# Servers refuse an empty turn, and some refuse two turns in a row from one side.
NOTHING_SAID = "(empty)"

_LEADING_REASONING = re.compile(
    r"\s*<(think|thinking|thought|reasoning)>(?P<tagged>.*?)(</\1>|\Z)"
    r"|\s*\[THINK\](?P<bracketed>.*?)(\[/THINK\]|\Z)"
    r"|\s*<\|channel\|>analysis<\|message\|>(?P<channel>.*?)<\|end\|>.*?<\|channel\|>final<\|message\|>"
    # Some templates put the opening tag in the prompt.
    r"|(?P<unopened>(?:(?!<think>).)*?)(?<![`'\"])</think>",
    re.DOTALL,
)


class Wire(ABC):
    """A request format. A request depends only on its conversation, and on what the endpoint has objected to."""

    path: ClassVar[str]
    optional_fields: ClassVar[tuple[str, ...]]
    """Fields that may be left out without changing what the model is asked."""
    probe_tokens: ClassVar[int] = 1

    def __init__(self, settings: AgentSettings) -> None:
        self.settings = settings
        self.dropped: set[str] = set()
        self.translations = Translations(self.entries)

    @abstractmethod
    def entries(self, item: Item) -> list[Json]:
        """What stands for one item in a request."""

    @abstractmethod
    def request(self, conversation: Conversation, max_tokens: int) -> Json: ...

    @abstractmethod
    def assemble(self, events: list[Any]) -> Json:
        """The body that a stream amounts to. It has an `error` if the stream had one, or was cut off."""

    @abstractmethod
    def parse(self, body: Json) -> Reply:
        """Raises `Failure` if the body reports one."""

    @abstractmethod
    def usage(self, body: Json) -> Usage: ...

    def adapt(self, failure: Failure) -> str | None:
        """Change later requests to meet an objection, and say how. Each change is made once at most."""
        for name in self.optional_fields:
            if name not in self.dropped and failure.objects_to(name):
                self.dropped.add(name)
                return f"the server does not take `{name}`, so it is left out from now on"
        return None

    def sendable(self, fields: Json) -> Json:
        return {key: value for key, value in fields.items() if value is not None and key not in self.dropped}

    def body(self, conversation: Conversation, max_tokens: int) -> Json:
        """The request with the user's own fields, which are never dropped."""
        return _merged(self.request(conversation, max_tokens), self.settings.extra_body or {})


def _merged(ours: Json, theirs: Json) -> Json:
    both = (key for key in theirs if isinstance(ours.get(key), dict) and isinstance(theirs[key], dict))
    return ours | theirs | {key: _merged(ours[key], theirs[key]) for key in both}


def string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def count(holder: object, *path: str) -> int | None:
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    if isinstance(holder, bool) or not isinstance(holder, int | float):
        return None
    return int(holder) if 0 <= holder < 2**31 else None


def prompt_tokens(usage: Usage) -> int:
    parts = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
    return sum(part or 0 for part in parts)


def openai_usage(usage: object, prompt_key: str, output_key: str) -> Usage:
    """OpenAI counts cached tokens inside the prompt; we count them beside it."""
    prompt, output = count(usage, prompt_key), count(usage, output_key)
    if not prompt and not output:  # zeros are how some servers say that they did not count
        return Usage()
    read = count(usage, f"{prompt_key}_details", "cached_tokens")
    read = count(usage, "prompt_cache_hit_tokens") if read is None else read
    written = count(usage, f"{prompt_key}_details", "cache_write_tokens")
    if prompt is not None and (total := count(usage, "total_tokens")):
        output = max(output or 0, total - prompt)  # some gateways count thinking in the total alone
    return Usage(
        input_tokens=None if prompt is None else max(0, prompt - (read or 0) - (written or 0)),
        output_tokens=output,
        cache_read_input_tokens=read,
        cache_creation_input_tokens=written,
        reasoning_tokens=count(usage, f"{output_key}_details", "reasoning_tokens"),
    )


def raw_call(call_id: object, name: object, arguments: object) -> RawCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    blank = text.strip() in ("", "null")
    return RawCall(id=string(call_id) or "", tool=string(name) or "", arguments="{}" if blank else text)


def replayed_arguments(call: RawCall) -> Json | None:
    """None if they are not a JSON object, which servers refuse to be sent back."""
    try:
        arguments = parse_json(call.arguments)
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def replayed_function(call: RawCall) -> Json:
    arguments = "{}" if replayed_arguments(call) is None else call.arguments
    return {"name": replayed_name(call), "arguments": arguments}


def replayed_name(call: RawCall) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.tool)[:64] or "unnamed"


def separate(text: str, reasoning: Iterable[object]) -> tuple[str, str | None]:
    """The words of a reply and its reasoning, which some servers leave at the start of the words."""
    thoughts = list(reasoning)
    if ("<" in text or "[THINK]" in text) and (found := _LEADING_REASONING.match(text)):
        thoughts += found.groupdict().values()
        text = text[found.end() :].lstrip()
    return text, "\n\n".join(filter(None, ((string(part) or "").strip() for part in thoughts))) or None


def with_unique_ids(reply: Reply, conversation: Conversation) -> Reply:
    taken = {call.id for item in conversation.items if isinstance(item, Reply) for call in item.calls}
    offered = {call.id for call in reply.calls}
    # Nine letters and digits, which is all that the strictest servers take.
    fresh = (name for n in itertools.count(1) if (name := f"call{n:05}") not in taken and name not in offered)
    calls = []
    for call in reply.calls:
        calls.append(call if call.id.strip() and call.id not in taken else replace(call, id=next(fresh)))
        taken.add(calls[-1].id)
    return replace(reply, calls=tuple(calls))
