"""The records of a JSON or JSON lines file, read a piece at a time. Other tools write NaN, so that is allowed."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from msgspec import Struct

from taskbound_engine.text import MAX_JSON_DEPTH

MAX_RECORD_CHARACTERS = 250_000_000
TOO_DEEP = f"it is nested more than {MAX_JSON_DEPTH} levels deep"

_PIECE = 4_000_000
_MARGIN = 64
_SPACE = re.compile(r"[\s\ufeff]*")
_TOO_LARGE = f"one record of it is past the limit of {MAX_RECORD_CHARACTERS:,} characters"
_decode = json.JSONDecoder(strict=False).raw_decode


class Damage(Struct, frozen=True):
    """In place of a line that cannot be read, or of the rest of a file."""

    problem: str


class Piece(dict[str, Any]):
    """An object with one item of a long list, and the keys that came before that. The whole follows, less the list."""


END_OF_LIST = object()


def records(file: Path, long_lists: Collection[str] = ()) -> Iterator[Any]:
    """Each top-level value. A list gives its items, and then `END_OF_LIST`."""
    try:
        with _text(file) as text:
            first = _first_line(text)
            text.seek(0)
            is_lines = ".jsonl" in file.name.lower() and len(first) > 1
            with suppress(ValueError):
                is_lines = is_lines or (first != "" and _decode(first)[1] == len(first))
            yield from _of_lines(text) if is_lines else _Stream(text).values(long_lists)
    except UnicodeError:
        yield Damage("it is not UTF-8 text")
    except RecursionError:
        yield Damage(TOO_DEEP)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        yield Damage(str(getattr(error, "strerror", None) or error))


@contextmanager
def _text(file: Path) -> Iterator[TextIO]:
    with file.open("rb") as raw:
        data: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
        yield io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]))


def _first_line(text: TextIO) -> str:
    """Empty if it is so long that it may be the whole file."""
    start = text.read(_PIECE)
    line, has_more, _ = start.lstrip().partition("\n")
    return line.strip() if has_more else ""


def _of_lines(text: TextIO) -> Iterator[Any]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_CHARACTERS), ""), 1):
        if len(line) == MAX_RECORD_CHARACTERS:
            raise ValueError(f"line {number}: {_TOO_LARGE}")
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            value = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = TOO_DEEP if isinstance(error, RecursionError) else "it is damaged or unfinished"
            yield Damage(f"line {number}: {cause}")
        else:
            yield from (*value, END_OF_LIST) if isinstance(value, list) else (value,)


class _Stream:
    def __init__(self, text: TextIO) -> None:
        self._text, self._held, self._at, self._lines = text, "", 0, 1

    def values(self, long_lists: Collection[str]) -> Iterator[Any]:
        while start := self._next():
            if start == "[":
                yield from (self._value() for _ in self._members("]"))
                yield END_OF_LIST
            elif start == "{":
                yield from self._object(long_lists)
            else:
                yield self._value()

    def _object(self, long_lists: Collection[str]) -> Iterator[dict[str, Any]]:
        found: dict[str, Any] = {}
        for _ in self._members("}"):
            key = str(self._value())
            self._expect(":")
            if key in long_lists and self._next() == "[":
                yield from (Piece({**found, key: [self._value()]}) for _ in self._members("]"))
                found[key] = []
            else:
                found[key] = self._value()
        yield found

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        while self._next() != closing:
            yield
            if self._next() != closing:
                self._expect(",")
        self._at += 1

    def _expect(self, mark: str) -> None:
        if self._next() != mark:
            raise self._damaged(self._at)
        self._at += 1

    def _next(self) -> str:
        while True:
            space = _SPACE.match(self._held, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._held) or not self._read():
                return self._held[self._at : self._at + 1]

    def _value(self) -> Any:
        self._next()
        while True:
            try:
                value, end = _decode(self._held, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos + _MARGIN > len(self._held) or error.msg.startswith("Unterminated")
                if not (is_cut and self._read()):
                    raise self._damaged(error.pos) from None
            else:
                if end + _MARGIN < len(self._held) or not self._read():  # a number may go on
                    self._at = end
                    return value

    def _read(self) -> bool:
        if (waiting := len(self._held) - self._at) > MAX_RECORD_CHARACTERS:
            raise ValueError(_TOO_LARGE)
        if more := self._text.read(min(max(_PIECE, waiting), MAX_RECORD_CHARACTERS + 1 - waiting)):
            self._lines += self._held.count("\n", 0, self._at)
            self._held, self._at = self._held[self._at :] + more, 0
        return bool(more)

    def _damaged(self, at: int) -> ValueError:
        line = self._lines + self._held.count("\n", 0, at)
        return ValueError(f"it is not valid JSON: line {line} is damaged or unfinished")
