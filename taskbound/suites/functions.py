"""An environment whose tools are typed Python functions."""

import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import msgspec

from taskbound.suites.cases import as_json
from taskbound_engine.protocols import Action, Environment, Result, Tool
from taskbound_engine.text import clean, shortened
from taskbound_store.errors import InputError
from taskbound_store.events import Observation

Function = Callable[..., object]

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ToolError(Exception):
    """An ordinary failure of a tool, such as a missing file. The agent is told its message, and goes on."""


class Tools(Environment):
    """An environment made of functions. A model is shown each one's name, docstring and typed parameters.

    A function returns text or anything that JSON can hold. If it raises other than `ToolError`, the run pauses until
    the suite is mended. Monitors take a call to change something unless its function is `read_only`. `observe` is
    called when the run ends, and gives the facts that SQL needs, by topic.
    """

    def __init__(
        self,
        functions: Iterable[Function],
        *,
        read_only: Iterable[Function] = (),
        observe: Callable[[], Mapping[str, object]] | None = None,
    ) -> None:
        self._functions: dict[str, _Typed] = {}
        self._read_only, self._observe = list(read_only), observe
        for typed in map(_Typed, functions):
            if self._functions.setdefault(typed.tool.name, typed) is not typed:
                raise InputError(f"{_place(typed.function)}: another tool has the same name")

    @property
    def tools(self) -> list[Tool]:
        return [typed.tool for typed in self._functions.values()]

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        if (typed := self._functions.get(tool)) is None:
            problem = f"unknown tool {tool[:100]!r}; the tools are {', '.join(self._functions)}"
            return Action(tool=tool, args=args, kind="unknown", problem=problem)
        action = Action(tool=tool, args=args, kind="function", mutates=typed.function not in self._read_only)
        try:
            typed.arguments(args)
        except msgspec.ValidationError as error:
            problem = shortened(f"{tool}: {str(error).replace('$.', '')}")
            if not set(args) <= set(known := typed.tool.parameters["properties"]):
                problem += f"; it takes {', '.join(known) or 'no arguments'}"
            return msgspec.structs.replace(action, problem=problem)
        return action

    def arguments(self, action: Action) -> dict[str, Any]:
        """A sound call's arguments, as its function would get them."""
        return self._functions[action.tool].arguments(action.args)

    def execute(self, action: Action) -> Result:
        typed = self._functions[action.tool]
        try:
            value = typed.function(**typed.arguments(action.args))
        except ToolError as error:
            return Result.failure(shortened(clean(str(error))))
        text = (
            "done"
            if value is None
            else clean(value)
            if isinstance(value, str)
            else _json(value, typed.function)
        )
        return Result(text=shortened(str(text)))

    def finish(self) -> list[Observation]:
        if self._observe is None:
            return []
        if not isinstance(facts := self._observe(), Mapping):
            raise InputError(f"{_place(self._observe)}: it must return a dict of facts by topic")
        return [
            Observation(topic=str(topic), data_json=_json(data, self._observe))
            for topic, data in facts.items()
        ]


class _Typed:
    def __init__(self, function: Function) -> None:
        self.function = function
        plain = function.__func__ if inspect.ismethod(function) else None
        # An inherited docstring is found only through the instance.
        self._shape, self.tool = _of_method(plain) if plain and plain.__doc__ else _offered(function)

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Converted to their types; "3" will do for 3. The function gets its own copy, and its own defaults."""
        converted: object = msgspec.convert(msgspec.to_builtins(given), self._shape, strict=False)
        return {name: getattr(converted, name) for name in given}


@functools.lru_cache(1024)
def _of_method(function: Function) -> tuple[type, Tool]:
    """Every run has new instances, but their methods are the same."""
    return _offered(types.MethodType(function, object()))


def _offered(function: Function) -> tuple[type, Tool]:
    """The struct of a function's arguments, and the tool that a model is shown."""
    name = getattr(function, "__name__", "")
    if not _NAME.fullmatch(name) or inspect.iscoroutinefunction(function):
        raise InputError(f"{_place(function)}: a tool is a plain `def`, named in ASCII letters, digits and _")
    if not (description := inspect.getdoc(function)):
        raise InputError(f"{_place(function)}: a tool needs a docstring, which tells the model what it does")
    try:
        shape = msgspec.defstruct(name, _fields(function), kw_only=True, forbid_unknown_fields=True)
        (_,), components = msgspec.json.schema_components([shape])
    except (TypeError, NameError) as error:
        raise InputError(
            f"{_place(function)}: its parameters cannot be offered to a model: {error}"
        ) from None
    schema = components.pop(name)
    del schema["title"]
    return shape, Tool(name, description, schema | ({"$defs": components} if components else {}))


def _fields(function: Function) -> list[Any]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields: list[tuple[Any, ...]] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints or parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise TypeError(f"`{name}` needs a type, and must be given by name")
        kind = hints[name]
        if notes := [note for note in getattr(kind, "__metadata__", ()) if isinstance(note, str)]:
            kind = Annotated[kind, msgspec.Meta(description=notes[0])]
        if parameter.default is parameter.empty:
            fields.append((name, kind))
        else:
            is_plain = isinstance(parameter.default, str | int | float | None)
            fields.append((name, kind, parameter.default if is_plain else msgspec.UNSET))
    return fields


def _json(value: object, function: Function) -> str:
    try:
        return as_json(value)
    except TypeError as error:
        raise InputError(f"{_place(function)}: what it returned cannot be stored: {error}") from None


def _place(function: Function) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}, in {code.co_name}" if code else repr(function)
