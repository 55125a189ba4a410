"""Opens a session over a store, or over events in memory, on a connection that can reach nothing else."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import msgspec
import pyarrow as pa
from duckdb import DuckDBPyConnection

from taskbound_store import database
from taskbound_store.defaults import DEFAULT_ORACLE, DEFAULT_SUITE, READER_SUITE
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import AnyEvent, Material
from taskbound_store.oracles.definition import OracleName, load_oracle
from taskbound_store.oracles.session import Session, Stream
from taskbound_store.schema import to_table
from taskbound_store.snapshot import Snapshot, literal, snapshot

# Scoring scans the events some twenty times, so a few runs, or many small files, are best read once.
_FEW_RUNS = 2000
_FEW_FILES = 8
_CANDIDATES_SHOWN = 5
_SMALL_FILE_BYTES = 100_000
_LARGE_STORE_BYTES = 20_000_000
# Views grow with the number of events. Long texts, such as reasoning, only pass through them.
_BUDGET_AN_EVENT = 40
_LEAST_MEMORY_BUDGET = 160_000_000

_NO_LABELS = "FROM events WHERE false"

_SETTINGS: database.Settings = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}


@contextmanager
def score(
    runs: Sequence[Sequence[AnyEvent]] | pa.Table,
    materials: Iterable[Material],
    oracle: OracleName = DEFAULT_ORACLE,
) -> Iterator[Session]:
    """A session over runs that need not be stored. It sees those of the oracle's suite."""
    chosen = load_oracle(oracle)
    with _connect() as connection:
        events = connection.from_arrow(Stream(runs if isinstance(runs, pa.Table) else to_table(runs)))
        events.filter(f"coalesce(suite, '{DEFAULT_SUITE}') = {literal(chosen.suite or '')}").create("events")
        _add_materials(connection, materials)
        connection.execute(f"CREATE VIEW stored_labels AS {_NO_LABELS}")
        _lock(connection, [])
        yield Session(connection, chosen)


@contextmanager
def score_store(
    results: Path | str,
    oracle: OracleName = DEFAULT_ORACLE,
    run_ids: Collection[str] | None = None,
    *,
    prefix: str | None = None,
    allow_empty: bool = False,
) -> Iterator[Session]:
    """A session over one snapshot of the stores beneath a folder.

    It sees the runs of the oracle's suite: all of them, `run_ids`, or the one whose id has a `prefix`.
    """
    chosen = load_oracle(oracle)
    if chosen.suite is None:
        raise InputError(f"the oracle {chosen.name} is for any suite; say which with --suite")
    with snapshot(results, allow_empty=allow_empty) as steady, _connect() as connection:
        suites = steady.suites()
        if chosen.suite not in suites and not allow_empty:
            raise InputError(
                f"{results} holds no runs of the suite {chosen.suite}, which the oracle {chosen.name} scores. "
                f"It has runs of {', '.join(suites)}; choose with --suite."
            )
        labels, label_files = steady.labels(connection) if READER_SUITE in suites else (_NO_LABELS, [])
        steady.keep_suite(chosen.suite)
        try:
            connection.execute("SET parquet_metadata_cache = true")
            if prefix is not None:
                run_ids = [_only(steady.narrow(connection, prefix.strip()), prefix, results)]
            elif run_ids is not None and _size(steady.files) > _LARGE_STORE_BYTES:
                steady.keep_runs(run_ids)
            _add_events(connection, steady.events_sql(connection, to_score=True), steady.files, run_ids)
            connection.execute(f"CREATE VIEW stored_labels AS {labels}")
        except duckdb.Error as error:
            raise StoreError(
                f"cannot read {results}: {error}\n`taskbound verify` names what is damaged."
            ) from None
        _add_materials(connection, steady.materials())
        _lock(connection, [*steady.files, *label_files])
        budget = None
        if _size(steady.files) > _LARGE_STORE_BYTES:
            ((events,),) = connection.execute("SELECT count(*) FROM events").fetchall()
            budget = max(_LEAST_MEMORY_BUDGET, _BUDGET_AN_EVENT * events)
            database.release_memory()
        yield Session(connection, chosen, budget)


@contextmanager
def _connect() -> Iterator[DuckDBPyConnection]:
    with (
        TemporaryDirectory(prefix="taskbound-") as spill,
        database.connect({**_SETTINGS, "temp_directory": spill}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        yield connection


def find_run(steady: Snapshot, prefix: str, results: Path | str) -> str:
    """The whole id of the one run, of any suite, whose id starts so."""
    with _connect() as connection:
        return _only(steady.narrow(connection, prefix.strip()), prefix, results)


def _only(found: list[str], prefix: str, results: Path | str) -> str:
    wanted = prefix.strip()
    if not found or not wanted:
        raise InputError(
            f"no run in {results} has an id that starts with {prefix!r}; `taskbound show` lists them"
        )
    if len(found) > 1 and found[0] != wanted:
        shown = ", ".join(found[:_CANDIDATES_SHOWN]) + (", ..." if len(found) > _CANDIDATES_SHOWN else "")
        raise InputError(
            f"{len(found):,} runs have an id that starts with {prefix!r}; give more of it: {shown}"
        )
    return found[0]


def _size(files: Sequence[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _add_events(
    connection: DuckDBPyConnection, select: str, files: Sequence[Path], run_ids: Collection[str] | None
) -> None:
    if run_ids is None:
        copy = len(files) > _FEW_FILES and _size(files) < len(files) * _SMALL_FILE_BYTES
    else:
        copy = len(run_ids) <= _FEW_RUNS
        wanted = msgspec.json.encode(list(run_ids)).decode()
        connection.execute("CREATE SCHEMA chosen")
        connection.execute(
            """CREATE TABLE chosen.runs AS SELECT unnest(from_json(?, '["VARCHAR"]')) AS id""", [wanted]
        )
        select = f"SELECT * FROM ({select}) WHERE run_id IN (SELECT id FROM chosen.runs)"
    connection.execute(f"CREATE {'TABLE' if copy else 'VIEW'} events AS {select}")


def _add_materials(connection: DuckDBPyConnection, materials: Iterable[Material]) -> None:
    by_hash = {material.hash: material for material in materials}
    files = [
        (key, file.path, file.content, file.content_json) for key in by_hash for file in by_hash[key].files
    ]
    connection.execute(
        "CREATE TABLE material_files AS SELECT f[1] AS hash, f[2] AS path, f[3] AS content, f[4] AS content_json "
        """FROM (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS f)""",
        [msgspec.json.encode(files).decode()],
    )


def _lock(connection: DuckDBPyConnection, files: Sequence[Path]) -> None:
    paths = ", ".join("'" + str(file).replace("'", "''") + "'" for file in files)
    connection.execute(
        f"SET allowed_paths = [{paths}]; SET allowed_configs = ['disabled_optimizers', 'memory_limit']; "
        "SET enable_external_access = false; SET lock_configuration = true"
    )
