"""Writing the files that a user asks for: whole or not at all, and never over a store's own."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from taskbound_store import layout
from taskbound_store.errors import InputError

_STORE_PARTS = (layout.MANIFEST, layout.EVENTS, layout.JOURNALS, layout.MATERIAL, layout.SWEEPS, "locks")


def owning_store(path: Path) -> Path | None:
    """The store whose own file this is. A user's files beside those belong to none."""
    real = path.resolve()
    parts = (part for part in (real, *real.parents) if part.name in _STORE_PARTS)
    return next((part.parent for part in parts if layout.is_store(part.parent)), None)


def check_outside_stores(path: Path) -> None:
    if store := owning_store(path):
        raise InputError(f"{path} belongs to the store {store}; choose another place")
    if file := next((part for part in path.resolve().parents if part.is_file()), None):
        raise InputError(f"cannot write {path}: {file} is a file, not a folder")


def check_output(path: Path) -> None:
    """Call it before slow work, so that a wrong path costs no time."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    check_outside_stores(path)


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """A place to write, which takes the file's name only if the block ends well."""
    check_output(path := Path(path))
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:100]}.{os.getpid()}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path | str, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def json_text(value: object, indent: int | None = 2) -> str:
    """Strict JSON in ASCII, which is safe in a terminal too."""
    return json.dumps(strict(value), indent=indent, allow_nan=False)


def strict(value: Any) -> Any:
    """The value in JSON's own types, with null for a number that is not finite."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case dict():
            return {str(key): strict(item) for key, item in value.items()}
        case list() | tuple():
            return [strict(item) for item in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)
