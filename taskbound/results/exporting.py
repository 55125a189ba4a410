"""Runs as JSON files, or views as Parquet or CSV files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from taskbound.output.files import check_outside_stores, json_text, write_text
from taskbound.output.tables import table
from taskbound.results.batching import Batches
from taskbound.results.foreign.to_atif import write_atif
from taskbound.results.foreign.to_inspect import write_inspect
from taskbound.results.opening import Results, batch_documents
from taskbound.results.redaction import write_redacted
from taskbound.results.shapes import check_grain
from taskbound.suites.base import SuiteName
from taskbound_store import layout
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName, Session
from taskbound_store.oracles.definition import SOURCES

FORMATS = ("json", "parquet", "csv", "atif", "inspect")
_FOREIGN = {"atif": write_atif, "inspect": write_inspect}
_NOTICE = (
    "These runs are redacted: every canary and marker is a stand-in, and providers' sealed state is left out.\n"
    "No other secret was looked for.\n"
)
_WITHOUT_HIDDEN = (
    "These runs are redacted: hidden tests, their names and output, and reference solutions are left out.\n"
)


def export(
    results: Path | str,
    out: Path | str,
    oracle: OracleName | None = None,
    *,
    format: str = "json",
    redact: bool = False,
    views: Sequence[str] | None = None,
    suite: SuiteName | None = None,
) -> list[Path]:
    """Write one suite's runs as JSON, ATIF or Inspect logs, or its `views` as Parquet or CSV, and give the files.

    With no `views`, a suite's own result tables are written too. A redacted Parquet export is a store as well.
    """
    stored, out = Results(results, oracle, suite=suite), Path(out)
    everything, views = views is None, stored.reader.exported_views if views is None else views
    if format not in FORMATS:
        raise InputError(f"--format cannot be {format!r}; choose from {', '.join(FORMATS)}")
    if unknown := [name for name in views if name not in (*SOURCES, *stored.oracle.views)]:
        raise InputError(f"there is no view {unknown[0]}; `taskbound oracle list --views` lists them")
    check_outside_stores(out / "file")
    if not redact:
        if (out / "REDACTED.txt").exists():
            raise InputError(f"{out} holds a redacted export; give this one its own folder")
        files = _write(stored, out, format, views)
        with stored.session() as session:
            return files + (
                stored.reader.export(session, out) if everything and format not in _FOREIGN else []
            )
    if not (stored.reader.uses_canaries or stored.reader.has_hidden_material):
        raise InputError(
            f"--redact swaps canaries, and the suite {stored.suite} has none, so it would hide nothing in these runs. "
            "It cannot know any other secret; `taskbound search` can help you look"
        )
    if out.exists() and any(out.iterdir()):
        raise InputError(
            f"{out} is not empty; a redacted export needs a new folder, so that all in it can be shared"
        )
    if format == "parquet" and out.resolve().is_relative_to(stored.path.resolve()):
        raise InputError(f"{out} is beneath {results}, where its runs would conflict with the originals")
    with TemporaryDirectory(prefix="taskbound-") as scratch:
        write_redacted(stored, copy := out if format == "parquet" else Path(scratch))
        files = _write(Results(copy, stored.oracle, suite=suite), out, format, views)
    write_text(out / "REDACTED.txt", _NOTICE if stored.reader.uses_canaries else _WITHOUT_HIDDEN)
    return files


def _write_documents(stored: Results, out: Path) -> list[Path]:
    oldest_first, files = stored.run_ids(), {}
    for batch in Batches(stored.path, stored.suite, oldest_first).as_stored():
        for document in batch_documents(stored, batch):
            files[document["run_id"]] = file = out / f"{layout.safe_name(document['run_id'])}.json"
            # The same bytes as `json` gives with an indent, for which it has no encoder in C.
            write_text(file, msgspec.json.format(json_text(document, None), indent=2) + "\n")
    return [files[run_id] for run_id in oldest_first if run_id in files]


def _write(stored: Results, out: Path, format: str, views: Sequence[str]) -> list[Path]:
    files = []
    if format in _FOREIGN:
        return _FOREIGN[format](stored, out)
    if format == "json":
        return _write_documents(stored, out)
    with stored.session() as session:
        check_grain(session, *(view for view in views if view not in SOURCES))
        for view in views:
            files.append(out / f"{view}.{format}")
            session.frugally(f'"{view}"', partial(_save, session, view, files[-1], format))
    return files


def _save(session: Session, view: str, file: Path, format: str) -> None:
    with table(session, f'FROM "{view}"') as rows:
        rows.save(file, format)
