"""A steady view of every store beneath a folder, whatever writers and compaction do meanwhile."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa

from taskbound_store import layout
from taskbound_store.defaults import DEFAULT_SUITE, READER_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Material
from taskbound_store.parquet import check_file, file_runs, file_suites, read_runs, run_checksums, spare_copies
from taskbound_store.schema import EVENT_SCHEMA

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OF_LABELS = (
    "run_id, seq, type, wall_time, adapter, model_family, factors, end_reason, error, subject_run, subject_seq, "
    "rubric, label, value_json, reason"
)
_GLOB = re.compile(r"[*?\[]")


class Snapshot:
    """The stores' files at one moment.

    `files` are absolute, and safe to give to a reader that would take `*` or `[` for a pattern.
    """

    def __init__(self, stores: list[Path], paths: Sequence[Path], files: Sequence[Path]) -> None:
        self.stores, self.files = stores, list(files)
        self._readable = dict(zip(paths, files, strict=True))
        self._schemas = {file: check_file(path) for path, file in self._readable.items()}
        self._suite: str | None = None
        self._mixed: set[Path] = set()

    @property
    def paths(self) -> list[Path]:
        """The files by their own names, which are the same in every snapshot."""
        return list(self._readable)

    def suites(self) -> list[str]:
        return sorted({name for path in self._readable for name in file_suites(path)})

    def keep_suite(self, suite: str) -> None:
        """From now on its queries see that suite's runs alone. Only a file that holds others too is filtered."""
        found = {path: file_suites(path) for path in self._readable}
        self._readable = {path: file for path, file in self._readable.items() if suite in found[path]}
        self.files, self._suite = list(self._readable.values()), suite
        self._mixed = {file for path, file in self._readable.items() if len(found[path]) > 1}

    def keep_runs(self, run_ids: Collection[str]) -> None:
        """Keep only the files that hold one of these runs."""
        wanted = set(run_ids)
        self._readable = {
            path: file for path, file in self._readable.items() if not wanted.isdisjoint(file_runs(path))
        }
        self.files = list(self._readable.values())

    def labels(self, connection: "DuckDBPyConnection") -> tuple[str, list[Path]]:
        """A SELECT of the starts, labels and ends of readers' runs, and its files. Ask before narrowing."""
        files = [file for path, file in self._readable.items() if READER_SUITE in file_suites(path)]
        events = self._select(connection, files) if files else _no_events(connection)
        ours = f"suite = '{READER_SUITE}' AND type IN ('run_started', 'label', 'run_finished')"
        return f"SELECT DISTINCT {_OF_LABELS} FROM ({events}) WHERE {ours}", files

    def materials(self) -> list[Material]:
        paths = {path.name: path for store in self.stores for path in layout.material_files(store)}
        return [layout.read_material(paths[name]) for name in sorted(paths)]

    def read_run(self, run_id: str) -> list[AnyEvent]:
        holders = {
            path: {run_id: checksums[run_id]}
            for path in self._readable
            if run_id in (checksums := run_checksums(path))
        }
        if not holders:
            raise InputError(f"there is no run {run_id}; `taskbound show` lists the runs")
        spare_copies(holders)
        return read_runs(next(iter(holders)), [run_id])[run_id]

    def narrow(self, connection: "DuckDBPyConnection", prefix: str) -> list[str]:
        """Keep only the files with a run whose id starts so, and give those ids."""
        if not self.files:
            return []
        query = f"FROM ({self._select(connection, self.files, 'filename')}) WHERE type = 'run_finished'"
        query = f"SELECT run_id, filename {query} AND starts_with(run_id, ?)"
        found = connection.execute(query, [prefix.encode(errors="replace").decode()]).fetchall()
        holders = {name for _, name in found}
        self._readable = {path: file for path, file in self._readable.items() if str(file) in holders}
        self.files = list(self._readable.values())
        return sorted({run_id for run_id, _ in found})

    def events_sql(self, connection: "DuckDBPyConnection", *, to_score: bool = False) -> str:
        """A SELECT of each event once, with the columns of `EVENT_SCHEMA`. Scoring needs the runs' material too."""
        if not self.files:
            return _no_events(connection)
        if to_score or any((store / layout.MATERIAL).is_dir() for store in self.stores):
            self._check_material(connection)
        checksums = (
            {path: run_checksums(path) for path in self._readable} if self._repeats(connection) else {}
        )
        spare = spare_copies(checksums)
        selects = [
            self._select(connection, (file for path, file in self._readable.items() if path not in spare))
        ]
        for path, run_ids in spare.items():
            if len(run_ids) < len(checksums[path]):
                left_out = ", ".join(map(literal, sorted(run_ids)))
                whole = self._select(connection, [self._readable[path]])
                selects.append(f"SELECT * FROM ({whole}) WHERE run_id NOT IN ({left_out})")
        return " UNION ALL ".join(selects)

    def _check_material(self, connection: "DuckDBPyConnection") -> None:
        """Without its material a run would still be scored, and wrongly."""
        starts = f"FROM ({self._select(connection, self.files, 'filename')}) WHERE type = 'run_started'"
        paths = {str(file): path for path, file in self._readable.items()}
        used = (
            "host_hash" if self._suite == DEFAULT_SUITE else "unnest(list_append(material_hashes, host_hash))"
        )
        for key, file in connection.execute(
            f"SELECT used, min(filename) FROM (SELECT {used} AS used, filename {starts}) WHERE used NOTNULL GROUP BY 1"
        ).fetchall():
            places = {store: layout.material_path(store, key) for store in self.stores}
            if any(path.exists() for path in places.values()):
                continue
            if not any(layout.aside_path(store, path).exists() for store, path in places.items()):
                raise layout.MissingMaterial(layout.material_path(paths[file].parents[3], key))
            logging.getLogger("taskbound").warning(
                "the material %s was set aside, so verdicts on its runs cannot be trusted; "
                "any new run on the same material restores it",
                key,
            )

    def _repeats(self, connection: "DuckDBPyConnection") -> bool:
        finished = f"FROM ({self._select(connection, self.files)}) WHERE type = 'run_finished'"
        query = f"SELECT count(*) > count(DISTINCT run_id) {finished}"
        return len(self.files) > 1 and connection.execute(query).fetchall() == [(True,)]

    def _select(self, connection: "DuckDBPyConnection", files: Iterable[Path], *more: str) -> str:
        """Files of each schema are read apart, since a union by name over all of them is half as fast."""
        groups: list[tuple[pa.Schema, bool, list[str]]] = []
        for file in files:
            schema, mixed = self._schemas[file], file in self._mixed
            alike = (
                names
                for known, its, names in groups
                if its == mixed and (known is schema or known.equals(schema))
            )
            if (names := next(alike, None)) is None:
                groups.append((schema, mixed, names := []))
            names.append(literal(str(file)))
        ours = f" WHERE coalesce(suite, '{DEFAULT_SUITE}') = {literal(self._suite or '')}"
        return " UNION ALL ".join(
            f"SELECT {', '.join([*_columns(connection, schema), *more])} "
            f"FROM read_parquet([{', '.join(names)}], hive_partitioning = false){ours if mixed else ''}"
            for schema, mixed, names in groups
        )


@contextmanager
def snapshot(results: Path | str, *, allow_empty: bool = False) -> Iterator[Snapshot]:
    """No file of the snapshot is deleted while it is open. Keep it for one query or one command."""
    stores = layout.find_stores(Path(results))
    with layout.reading(stores), ExitStack() as stack:
        paths = [
            path for store in stores for path in layout.parquet_files(store, layout.read_manifest(store))
        ]
        files: list[Path] = []
        links = None
        for path in paths:
            files.append(path.resolve())
            if _GLOB.search(str(files[-1])):
                # DuckDB has no escape for these characters that works together with `allowed_paths`.
                links = links or Path(stack.enter_context(TemporaryDirectory(prefix="taskbound-")))
                (link := links / f"{len(files)}.parquet").symlink_to(files[-1])
                files[-1] = link
        if not paths and not allow_empty:
            raise InputError(_no_runs(Path(results), stores))
        yield Snapshot(stores, paths, files)


def _no_runs(results: Path, stores: Sequence[Path]) -> str:
    if journals := sum(len(layout.journal_files(store)) for store in stores):
        return (
            f"{results} holds no stored runs yet, only {journals} under way or paused. Wait for the sweep, "
            "or run its command again to resume it."
        )
    return (
        f"{results} holds no runs. Give --results the folder that `run` or `sweep run` wrote to; "
        "`taskbound demo` makes one."
    )


def _types(connection: "DuckDBPyConnection") -> list[tuple[str, str]]:
    relation = connection.from_arrow(pa.Table.from_batches([], EVENT_SCHEMA))
    return list(zip(relation.columns, map(str, relation.types), strict=True))


def _columns(connection: "DuckDBPyConnection", schema: pa.Schema) -> list[str]:
    """Today's columns, from a file that another release wrote."""
    if schema is EVENT_SCHEMA:
        return ["*"]
    columns = []
    for name, kind in _types(connection):
        if name not in schema.names:
            columns.append(f'CAST(NULL AS {kind}) AS "{name}"')
        elif schema.field(name).type != EVENT_SCHEMA.field(name).type:
            columns.append(f'CAST("{name}" AS {kind}) AS "{name}"')
        else:
            columns.append(f'"{name}"')
    return columns


def _no_events(connection: "DuckDBPyConnection") -> str:
    columns = ", ".join(f'CAST(NULL AS {kind}) AS "{name}"' for name, kind in _types(connection))
    return f"SELECT {columns} WHERE false"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
