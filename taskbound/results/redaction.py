"""A copy of a store in which canaries and markers are swapped for stand-ins, so that it can be shared."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from taskbound.results.opening import Results
from taskbound_store.batches import EVENT_BYTES, batches
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Material, ModelResponse, RunStarted
from taskbound_store.parquet import run_batches
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store

T = TypeVar("T")

# Fewer digits than this say too little to be worth hiding, and might be anything.
_SHORTEST_PIECE = 8
_PREFIXES = (b"CANARY-", b"MARKER-")
_DIGITS_AS_ONES = bytes(b"01"[byte in b"0123456789ABCDEFabcdef"] for byte in range(256))
_FILE_BYTES = 24 << 20
_VALUES = """
SELECT DISTINCT slot.value FROM (SELECT unnest(canaries || markers) AS slot FROM events WHERE type = 'run_started')
ORDER BY 1
"""
_MATERIAL = """
SELECT DISTINCT unnest([host_hash, injection_hash] || coalesce(material_hashes, [])) AS hash
FROM events WHERE type = 'run_started'
"""


class Redactor:
    """A stand-in has its value's form and length, so every rule treats it alike.

    A value's digits are swapped wherever they stand: alone, in lower case, or cut short.
    """

    def __init__(self, values: Iterable[str]) -> None:
        digits = [run for value in values for run in re.findall("[0-9A-F]{16}", value.upper())]
        self._stand_ins = {one.encode(): b"EDAC%012X" % number for number, one in enumerate(digits, 1)}
        self._by_start: dict[bytes, list[bytes]] = {}
        for one in self._stand_ins:
            self._by_start.setdefault(one[:_SHORTEST_PIECE], []).append(one)

    def redact(self, value: T, kind: type[T]) -> T:
        data = msgspec.json.encode(value)
        swapped = bytearray(data)
        for start, end in self._pieces(data):
            swapped[start:end] = self._swap(data[start:end], data[max(start - len(_PREFIXES[0]), 0) : start])
        return msgspec.json.decode(swapped, type=kind)

    def _pieces(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where digits begin as a value does. One pattern for all the values would slow down with their number."""
        marked, end = data.translate(_DIGITS_AS_ONES) + b"0", 0
        harmless: set[bytes] = set()
        while (start := marked.find(b"1" * _SHORTEST_PIECE, end)) >= 0:
            end = marked.find(b"0", start)
            if (digits := data[start:end].upper()) in harmless:
                continue
            free = 0
            for at in range(len(digits) - _SHORTEST_PIECE + 1):
                if at >= free and digits[at : at + _SHORTEST_PIECE] in self._by_start:
                    free = min(at + 16, len(digits))
                    yield start + at, start + free
            if not free:
                harmless.add(digits)

    def _swap(self, found: bytes, before: bytes) -> bytes:
        piece = found.upper()
        for digits in self._by_start[piece[:_SHORTEST_PIECE]]:
            if digits.startswith(piece):
                stand_in = self._stand_ins[digits][: len(piece)]
                return stand_in if found == piece else stand_in.lower()
        return b"F" * len(piece) if before.upper() in _PREFIXES else found


def write_redacted(stored: Results, out: Path) -> None:
    """Only this suite's runs and material are copied, since nothing here knows another's secrets."""
    store, suite = Store(out), stored.reader
    with snapshot(stored.path) as steady:
        steady.keep_suite(stored.suite)
        with stored.session() as session:  # opened second, so that it knows every value in the snapshot
            redactor = Redactor(row["value"] for row in session.rows(_VALUES))
            used = {row["hash"] for row in session.rows(_MATERIAL)}
        materials = {material.hash: material for material in steady.materials() if material.hash in used}
        for material in () if suite.has_hidden_material else materials.values():
            store.keep_material(redactor.redact(material, Material))

        def redacted() -> Iterator[tuple[list[AnyEvent], int]]:
            for run in _runs(steady.files, stored.suite):
                if not (shown := suite.redacted(run, materials) if suite.has_hidden_material else (run, ())):
                    continue
                for material in shown[1]:
                    store.keep_material(material)
                events = redactor.redact(list(map(_shareable, shown[0])), list[AnyEvent])
                yield events, len(msgspec.json.encode(events)) + EVENT_BYTES * len(events)

        for batch in batches(redacted(), _FILE_BYTES):
            store.commit(batch, compacted=True)
            batch.clear()
    if not store.files():
        raise InputError("all of these runs show a reference solution, so a redacted export would have none")


def _runs(files: Iterable[Path], suite: str) -> Iterator[list[AnyEvent]]:
    """Each of the suite's runs once."""
    seen: set[str] = set()
    for file in files:
        for runs in run_batches(file):
            for run_id in list(runs):
                events = runs.pop(run_id)
                if run_id not in seen and (events[0].suite or DEFAULT_SUITE) == suite:
                    seen.add(run_id)
                    yield events


def _shareable(event: AnyEvent) -> AnyEvent:
    """A provider's sealed reasoning may hold a canary that no pattern can find."""
    if isinstance(event, ModelResponse):
        return replace(event, provider_state_json=None)
    return replace(event, redacted=True) if isinstance(event, RunStarted) else event
