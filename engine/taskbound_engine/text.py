"""Text on its way in: decoded however it was saved, cleaned once, and parsed strictly as JSON."""

import codecs
import json
import math
import re
from pathlib import Path
from typing import Any

from taskbound_store.errors import InputError

MAX_JSON_DEPTH = 100

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class TooDeep(ValueError):
    """JSON nested more than `MAX_JSON_DEPTH` levels."""


def clean(text: str) -> str:
    """Replace lone surrogates, which msgspec, Arrow and DuckDB all refuse."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_text(path: Path, limit: int) -> str:
    """A file of at most `limit` bytes, in UTF-8 or with a byte-order mark, with `\\n` line ends."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH and _too_deep(value):
        raise TooDeep(f"it is nested more than {MAX_JSON_DEPTH} levels deep")
    return (
        json.loads(clean(json.dumps(value, ensure_ascii=False))) if _ESCAPED_SURROGATE.search(text) else value
    )


def to_json(value: Any) -> str:
    """One spelling for equal values: compact, with sorted keys."""
    return _encode(value)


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
