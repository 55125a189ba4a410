"""From parsed JSON to a format's struct, forgiving what hand editing does and naming every fault."""

import difflib
import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from taskbound_engine.text import parse_json
from taskbound_store.english import did_you_mean
from taskbound_store.errors import InputError

T = TypeVar("T")

_SPELLINGS: dict[str, Callable[[str], str]] = {
    "trimmed": str.strip,
    "upper": lambda text: text.strip().upper(),
    "lower": lambda text: text.strip().lower(),
    "variant": lambda text: re.sub(r"_a(\d)$", r"_A\1", text.strip().lower()),
    "lines": lambda text: text.replace("\r\n", "\n"),
}
_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


class Problem(msgspec.Struct, frozen=True):
    """A fault in a file.

    `key` is a place in the file, such as `policy.task_allowed_roots[0]`; empty for the file as a whole.
    """

    file: str
    key: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.key, self.message)))


class MaterialError(InputError):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def problems_of(error: InputError) -> tuple[Problem, ...]:
    return error.problems if isinstance(error, MaterialError) else (Problem("", "", str(error)),)


def parse(text: str, file: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        cause = error if text.strip() else "the file is empty"
        raise MaterialError(Problem(file, "", f"not valid JSON: {cause}")) from None


def decode(data: Any, shape: type[T], file: str, typos: list[Problem] | None = None) -> T:
    """Raises `MaterialError`. Unknown keys that look like known ones are added to `typos`.

    In a struct that forbids unknown fields they are faults, but for remarks, which start with `_` or `$`.
    """
    reader = _Reader(file)
    value: T = reader.read(data, _type_info(shape), "")
    if typos is not None:
        typos += reader.typos
    if reader.problems:
        raise MaterialError(*reader.problems, *(reader.typos if typos is None else ()))
    return value


class _Reader:
    """msgspec stops at the first fault, so each object is converted by itself, innermost first."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.typos: list[Problem] = []

    def read(self, value: Any, info: inspect.Type, key: str) -> Any:
        match info, value:
            case inspect.Metadata(type=inner, extra=extra), _:
                value = self.read(value, inner, key)
                spelling = (extra or {}).get("spelling")
                spell = _SPELLINGS.get(spelling, spelling) if spelling else None
                return spell(value) if spell and isinstance(value, str) else value
            case inspect.UnionType(types=(inner, _)), _:
                return self.read(value, inner, key)
            case inspect.StrType(), int() | float() if not isinstance(value, bool):
                return str(value)
            case inspect.LiteralType(values=choices), _:
                word = value.strip().lower() if isinstance(value, str) else value
                if word not in choices:
                    self.fault(key, f"{value!r} is not one of {', '.join(map(str, choices))}")
                return word if word in choices else choices[0]
            case inspect.VarTupleType(item_type=inner), list():
                return [self.read(item, inner, f"{key}[{i}]") for i, item in enumerate(value)]
            case inspect.TupleType(item_types=(inner, *_)), list():
                return [self.read(item, inner, f"{key}[{i}]") for i, item in enumerate(value)]
            case inspect.DictType(key_type=names, value_type=inner), dict():
                return {
                    self.read(name, names, key): self.read(item, inner, _join(key, name))
                    for name, item in value.items()
                    if item is not None
                }
            case inspect.StructType(), _:
                return self.read_object(value, info, key)
        return value

    def read_object(self, value: Any, info: inspect.StructType, key: str) -> Any:
        if not isinstance(value, dict):
            return self.fault(
                key,
                "expected a table" if self.file.endswith(".toml") else "expected a JSON object, in braces",
            )
        faults_before = len(self.problems)
        given = {}
        for member in msgspec.structs.fields(info.cls):
            kind, place = _type_info(member.type), _join(key, member.name)
            if value.get(member.name) is None and not (member.type is Any and member.name in value):
                if member.required:
                    self.fault(place, "this key is required")
                continue
            faults = len(self.problems)
            item = self.read(value[member.name], kind, place)
            if len(self.problems) == faults:
                given[member.name] = self.convert(item, member.type, place)
        absent = [member.name for member in info.fields if member.name not in value]
        for name in sorted(value.keys() - {member.name for member in info.fields}):
            if info.forbid_unknown_fields and not name.startswith(("_", "$")):
                known = ", ".join(member.name for member in info.fields)
                self.fault(
                    _join(key, name[:100]),
                    f"unknown key; the keys here are {known}{did_you_mean(name.lower(), absent, 0.7)}",
                )
                continue
            for meant in difflib.get_close_matches(name.lower()[:100], absent, n=1, cutoff=0.8):
                self.typos.append(
                    Problem(self.file, _join(key, name), f"unknown key; did you mean `{meant}`?")
                )
        return self.convert(given, info.cls, key) if len(self.problems) == faults_before else None

    def convert(self, value: Any, shape: Any, key: str) -> Any:
        try:
            return msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            message, _, place = str(error).partition(" - at `$")
            return self.fault(key + place.removesuffix("`"), message[0].lower() + message[1:])

    def fault(self, key: str, message: str) -> Any:
        self.problems.append(Problem(self.file, key, message))


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name
