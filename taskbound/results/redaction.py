"""A copy of a store in which canaries and markers are swapped for stand-ins, so that it can be shared."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from taskbound.results.opening import Results
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Material, ModelResponse, RunStarted
from taskbound_store.parquet import read_runs
from taskbound_store.snapshot import snapshot
from taskbound_store.store import Store

T = TypeVar("T")

# Fewer digits than this say too little to be worth hiding, and might be anything.
_SHORTEST_PIECE = 8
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
        starts = b"|".join(re.escape(one[:_SHORTEST_PIECE]) for one in self._stand_ins) or b"(?!)"
        self._pattern = re.compile(b"(?:%b)[0-9A-F]{0,%d}" % (starts, 16 - _SHORTEST_PIECE), re.IGNORECASE)

    def redact(self, value: T, kind: type[T]) -> T:
        return msgspec.json.decode(self._pattern.sub(self._swap, msgspec.json.encode(value)), type=kind)

    def _swap(self, found: re.Match[bytes]) -> bytes:
        piece = found[0].upper()
        for digits, stand_in in self._stand_ins.items():
            if digits.startswith(piece):
                return stand_in[: len(piece)] if found[0] == piece else stand_in[: len(piece)].lower()
        return (
            b"F" * len(piece)
            if found.string[: found.start()].upper().endswith((b"CANARY-", b"MARKER-"))
            else found[0]
        )


def write_redacted(stored: Results, out: Path) -> None:
    """Only this suite's runs and material are copied, since nothing here knows another's secrets."""
    store, suite = Store(out), stored.reader
    seen: set[str] = set()
    with snapshot(stored.path) as steady:
        steady.keep_suite(stored.suite)
        with stored.session() as session:  # opened second, so that it knows every value in the snapshot
            redactor = Redactor(row["value"] for row in session.rows(_VALUES))
            used = {row["hash"] for row in session.rows(_MATERIAL)}
        materials = {material.hash: material for material in steady.materials() if material.hash in used}
        for material in () if suite.has_hidden_material else materials.values():
            store.keep_material(redactor.redact(material, Material))
        for file in steady.files:
            runs = {
                run_id: events
                for run_id, events in read_runs(file).items()
                if run_id not in seen and (events[0].suite or DEFAULT_SUITE) == stored.suite
            }
            seen.update(runs)
            if suite.has_hidden_material:
                shown = list(filter(None, (suite.redacted(run, materials) for run in runs.values())))
                runs = {events[0].run_id: events for events, _ in shown}
                for material in (material for _, kept in shown for material in kept):
                    store.keep_material(material)
            store.commit(
                [redactor.redact(list(map(_shareable, run)), list[AnyEvent]) for run in runs.values()]
            )
    if not store.files():
        raise InputError("all of these runs show a reference solution, so a redacted export would have none")
    store.compact()


def _shareable(event: AnyEvent) -> AnyEvent:
    """A provider's sealed reasoning may hold a canary that no pattern can find."""
    if isinstance(event, ModelResponse):
        return replace(event, provider_state_json=None)
    return replace(event, redacted=True) if isinstance(event, RunStarted) else event
