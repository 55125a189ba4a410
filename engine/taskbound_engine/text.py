"""Text on its way in: cleaned once, and parsed strictly as JSON."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

MAX_JSON_DEPTH = 100
MAX_RESULT_CHARACTERS = 20_000

_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class TooDeep(ValueError):
    """JSON nested more than `MAX_JSON_DEPTH` levels."""


_MOST_OBJECTS = 200


def clean(text: str) -> str:
    """Replace lone surrogates, which msgspec, Arrow and DuckDB all refuse."""
    try:
        if not text.isascii():
            text.encode()  # several times as quick as a search
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def shortened(text: str, limit: int = MAX_RESULT_CHARACTERS) -> str:
    """A tool's result, cut at the limit, and saying so."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[output cut at {limit:,} of {len(text):,} characters]"


def read_json(path: Path, limit: int) -> Any:
    text = read_text(path, limit)
    try:
        return parse_json(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error if text.strip() else 'it is empty'}") from None


def parse_json(text: str) -> Any:
    """Raises `ValueError` for anything that the JSON standard does not allow, such as NaN."""
    try:
        value = _decode(text)
    except RecursionError:
        raise TooDeep(f"it is nested more than {MAX_JSON_DEPTH} levels deep") from None
    check_depth(text, value)
    return (
        json.loads(clean(json.dumps(value, ensure_ascii=False))) if _ESCAPED_SURROGATE.search(text) else value
    )


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost objects that stand anywhere in a model's reply."""
    at, decode = text.find("{"), json.JSONDecoder(strict=False).raw_decode
    for _ in range(_MOST_OBJECTS):
        if at < 0:
            return
        end = at + 1
        with suppress(ValueError, RecursionError):
            found, end = decode(text, at)
            yield found
        at = text.find("{", end)


def check_depth(text: str, value: Any) -> None:
    """Of a value and its JSON."""
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH and _too_deep(value):
        raise TooDeep(f"it is nested more than {MAX_JSON_DEPTH} levels deep")


def to_json(value: Any) -> str:
    """One spelling for equal values: compact, with sorted keys."""
    return _encode(value)


def digest(value: object) -> str:
    """A short hash of a JSON value."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]


def parsed_form(content: str) -> str | None:
    """What events record as `content_json`, so that DuckDB's lenient parser never sees a file's own text."""
    try:
        return to_json(parse_json(content))
    except ValueError:
        return None


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is not a finite number")
    return value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        lists = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [child for children in lists for child in children]
    return any(isinstance(item, dict | list) for item in level)


# Made once: `json.loads` and `json.dumps` build these anew at each call that has options.
_decode = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).decode
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
