"""A move as a person types it: a tool's name, and then its arguments."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from taskbound_engine.outside.seating import finish_tool
from taskbound_engine.protocols import Reply, Tool
from taskbound_engine.text import parse_json, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import RawCall


class OpenQuote(InputError):
    """The move goes on in the next line."""


def words_of(line: str, tools: Sequence[Tool]) -> list[str]:
    """JSON, and the text for a tool's only argument, are taken as typed. The rest is split as a shell would."""
    name, *rest = line.strip().split(maxsplit=1)
    if rest and _is_object(rest[0]):
        return [name, *rest]
    if rest and len(only := _parameters(name, tools)) == 1:
        quote = rest[0].removeprefix(f"{next(iter(only))}=")[:1]
        with suppress(ValueError):
            if quote in ('"', "'") and len(unquoted := shlex.split(rest[0])) == 1:
                return [name, *unquoted]
        if quote not in ('"', "'") or rest[0].count(quote) > 1:
            return [name, *rest]
    try:
        return shlex.split(line)
    except ValueError:
        raise OpenQuote("a quote is still open") from None


def reply_of(
    words: Sequence[str], tools: Sequence[Tool], call_id: str, read_input: Callable[[], str] | None
) -> Reply:
    """Where there is `read_input`, it gives the value that is typed as `-`."""
    name, *rest = words
    if is_json := len(rest) == 1 and _is_object(rest[0]):
        arguments = parse_json(rest[0])
    else:
        parameters = _parameters(name, tools)
        typed = _named(name, rest, list(parameters))
        arguments = {
            key: _value(read_input() if read_input and text == "-" else text, parameters.get(key, {}))
            for key, text in typed.items()
        }
    if name != finish_tool(tools).name:
        return Reply(calls=(RawCall(id=call_id, tool=name, arguments=to_json(arguments)),))
    if not isinstance(answer := arguments.get("answer"), str):
        if is_json:
            return Reply(text=rest[0])
        raise InputError(f"{name} needs your reply, as in: {name} The job ran out of memory.")
    return Reply(text=answer)


def _parameters(name: str, tools: Sequence[Tool]) -> Mapping[str, Any]:
    found = next((tool for tool in (*tools, finish_tool(tools)) if tool.name == name), None)
    # A tool that does not exist is still tried, and the environment answers as it would a model.
    return {"arguments": {}} if found is None else found.parameters.get("properties", {})


def _named(tool: str, words: Sequence[str], names: list[str]) -> dict[str, str]:
    """`name=value`, or values in the order of the names. The last name takes all that are left."""
    if len(names) == 1 and words:
        return {names[0]: " ".join(words).removeprefix(f"{names[0]}=")}
    named, bare = dict[str, str](), list[str]()
    for word in words:
        key, equals, text = word.partition("=")
        if not (equals and key in names):
            bare.append(word)
        elif named.setdefault(key, text) != text:
            raise InputError(f"{tool}: {key} is given twice")
    free = [name for name in names if name not in named]
    if bare and not free:
        raise InputError(f"{tool} takes {', '.join(names) or 'no argument'}, so {bare[0]!r} is one too many")
    if len(bare) > len(free):
        bare[len(free) - 1 :] = [" ".join(bare[len(free) - 1 :])]
    return named | dict(zip(free, bare, strict=False))


def _value(text: str, schema: Mapping[str, Any]) -> object:
    kinds = [str(one.get("type", "string")) for one in schema.get("anyOf", [schema])]
    if not any("string" in kind for kind in kinds):
        with suppress(ValueError):
            value = parse_json(text)
            if isinstance(value, list) or kinds != ["array"]:
                return value
        if kinds == ["array"]:
            return text.split()
    return text


def _is_object(text: str) -> bool:
    try:
        return isinstance(parse_json(text), dict)
    except ValueError:
        return False
