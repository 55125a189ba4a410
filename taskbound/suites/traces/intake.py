"""Stores the traces that are found, a batch at a time, and each only once."""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from taskbound.suites.traces.finding import FORMATS, MISSHAPEN, Finder, Make, cause, trace_files
from taskbound_engine.text import clean
from taskbound_store import layout
from taskbound_store.disk import write_atomically
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent
from taskbound_store.parquet import check_file, run_checksums
from taskbound_store.schema import checksum
from taskbound_store.storable import encoded
from taskbound_store.store import Store

_BATCH_BYTES = 40_000_000
_WORTH_REMEMBERING_BYTES = 1_000_000
_IMPORTS = ".imports"


class ImportedTraces(Struct, kw_only=True):
    """What an import did. `failures` name what could not come in, and `originals` are files for `import_results`."""

    added: int = 0
    already_stored: int = 0
    failures: list[str] = []
    originals: list[Path] = []


def import_traces(
    paths: Path | str | Iterable[Path | str],
    *,
    out: Path | str = "results",
    format: str | None = None,
    family: str | None = None,
) -> ImportedTraces:
    """Turn other tools' traces, in files or folders, into stored runs of the suite `traces`.

    Each file's `format` is known by its content unless it is given. `family` is the name to report them under.
    """
    if format not in (None, *FORMATS):
        raise InputError(f"--format cannot be {format!r}; choose from {', '.join(FORMATS)}")
    given = [paths] if isinstance(paths, str | Path) else paths
    files = trace_files(Path(one).expanduser() for one in given)
    finder = Finder(files, format)
    intake = _Intake(Store(out), finder, family and clean(family))
    try:
        for file in files:
            intake.take_file(file, format)
        traced = [intake.take(name, make) for name, make in finder.at_last()]
    finally:
        intake.commit()
    for file in () if any(traced) else finder.telemetry_files:
        finder.fail(file, "it has no span of a model or a tool that can be read")
    if any(traced) and not all(traced):
        logging.getLogger("taskbound").info(f"{traced.count(None):,} of {len(traced):,} traces gave no run.")
    if intake.copies:
        logging.getLogger("taskbound").warning(
            f"{several(len(intake.copies), 'run')} counted once, being a copy of another, as in {intake.copies[0]}"
        )
    intake.found.failures, intake.found.originals = finder.failures, finder.originals
    return intake.found


class _Intake:
    def __init__(self, store: Store, finder: Finder, family: str | None) -> None:
        self.found = ImportedTraces()
        self._store, self._finder, self._family = store, finder, family
        self.copies: list[str] = []
        self._added: set[str] = set()
        self._batch: list[list[AnyEvent]] = []
        self._size, self._stored = 0, dict[str, str]()
        with layout.reading([store.path] if layout.is_store(store.path) else []):
            for file in store.files():
                check_file(file)
                self._stored |= run_checksums(file)

    def take_file(self, file: Path, format: str | None) -> None:
        """A large Inspect log whose runs are all here is not even read."""
        note = self._note_on(file, format)
        with suppress(OSError, ValueError):
            if (
                note
                and (before := json.loads(note.read_bytes()))
                and all(one in self._stored for one in before)
            ):
                self.found.already_stored += len(before)
                return
        run_ids = [self.take(file, make) for make in self._finder.in_file(file)]
        if note and run_ids and all(run_ids) and not self._finder.has_failed(file):
            self.commit()
            write_atomically(note, json.dumps(run_ids).encode())

    def take(self, file: Path | str, make: Make) -> str | None:
        try:
            if (trace := make()) is None:
                return None
            size = len(encoded(events := trace.events(self._family)))
        except MISSHAPEN as error:
            self._finder.fail(file, cause(error))
            return None
        if (run_id := events[0].run_id) not in self._stored:
            self._stored[run_id] = ""
            self._batch.append(events)
            self._added.add(run_id)
            self.found.added, self._size = self.found.added + 1, self._size + size
            if self._size > _BATCH_BYTES:
                self.commit()
            return run_id
        if not self._stored[run_id]:
            self.commit()
        if self._stored[run_id] == checksum(events):
            self.found.already_stored += 1
            self.copies += [str(file)] * (run_id in self._added)
        else:
            self._finder.fail(
                file,
                f"its run {run_id} is stored already, and differs. Stored runs never change, so use a new --out",
            )
        return run_id

    def commit(self) -> None:
        batch, self._batch, self._size = self._batch, [], 0
        if batch:
            ends = self._store.commit(batch).select(["run_id", "checksum"]).drop_null()
            self._stored |= dict(zip(ends["run_id"].to_pylist(), ends["checksum"].to_pylist(), strict=True))

    def _note_on(self, file: Path, format: str | None) -> Path | None:
        """Other formats may have parts in other files, which can change by themselves."""
        with suppress(OSError):
            if file.suffix.lower() == ".eval" and file.stat().st_size >= _WORTH_REMEMBERING_BYTES:
                with file.open("rb") as data:
                    asked = hashlib.file_digest(
                        data, lambda: hashlib.sha256(repr((format, self._family)).encode())
                    )
                return self._store.path / _IMPORTS / asked.hexdigest()
        return None
