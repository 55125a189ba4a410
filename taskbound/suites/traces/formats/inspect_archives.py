"""Inspect AI's `.eval` archives, read a sample at a time, as pieces of the JSON log that they stand for."""

import json
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from taskbound.output.json_records import MAX_RECORD_CHARACTERS, TOO_DEEP, Damage, Piece

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_EXPANSION = 1000

_SAMPLE = re.compile(r"samples/(.*_epoch_\d+)(?:\.json|/(.+)\.json)", re.DOTALL)
_CHUNK = re.compile(r"(messages|events|attachments)/(\d+)")
_FAULTS = (
    zipfile.BadZipFile,
    ZstdError,
    zlib.error,
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
)

_Members = dict[str | None, zipfile.ZipInfo]


def archive_records(file: Path) -> Iterator[dict[str, Any] | Damage]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {
                one.filename: one for one in archive.infolist()
            }  # a retry's sample is added after the first
            allowed = MAX_RECORD_CHARACTERS + MAX_EXPANSION * file.stat().st_size
            if sum(one.file_size for one in members.values()) > allowed:
                raise ValueError(
                    f"it would unpack to more than the limit of {MAX_EXPANSION:,} times its size"
                )
            if (start := members.get("header.json") or members.get("_journal/start.json")) is None:
                raise ValueError("it is a ZIP archive, and no Inspect log; unpack it first")
            header, samples = {"status": "started", **_read(archive, start)}, defaultdict[str, _Members](dict)
            for name, member in members.items():
                if found := _SAMPLE.fullmatch(name):
                    samples[found[1]][found[2]] = member
            for name, parts in samples.items():
                try:
                    yield Piece(header | {"samples": [_sample(archive, parts)]})
                except _FAULTS as error:
                    yield Damage(f"sample {name}: {_cause(error)}")
            yield header | {"samples": []}
    except _FAULTS as error:
        yield Damage(_cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return str(error) if type(error) is ValueError else f"it is damaged or unfinished ({error})"


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    if member.file_size > MAX_RECORD_CHARACTERS:
        raise ValueError(f"it unpacks to more than the limit of {MAX_RECORD_CHARACTERS:,} bytes")
    with archive.open(member) as packed:
        data = packed.read(member.file_size + 1)
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # it has NaN
        return json.loads(data)


def _sample(archive: zipfile.ZipFile, parts: _Members) -> Any:
    """A large one may be in chunks."""
    if None in parts:
        return _read(archive, parts[None])
    if sum(one.file_size for one in parts.values()) > MAX_RECORD_CHARACTERS:
        raise ValueError(f"it unpacks to more than the limit of {MAX_RECORD_CHARACTERS:,} bytes")
    sample, lists = _read(archive, parts["sample"]), defaultdict[str, list[Any]](list)
    chunks = ((found[1], int(found[2]), name) for name in parts if (found := _CHUNK.fullmatch(name or "")))
    for kind, _, name in sorted(chunks):
        lists[kind] += _read(archive, parts[name])
    pool = lists["messages"]
    return sample | {
        "messages": [one for start, end in sample.pop("message_refs", ()) for one in pool[start:end]],
        "metadata": _read(archive, parts["metadata"]) if "metadata" in parts else {},
        "events": lists["events"],
        "events_data": {"messages": pool},
        "attachments": {str(at): text for at, text in enumerate(lists["attachments"])},
    }
