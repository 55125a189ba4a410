"""Queries over one set of runs. Each view is scored at most once, however many queries read it."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from taskbound_store.database import release_memory
from taskbound_store.errors import InputError
from taskbound_store.oracles.builder import Builder
from taskbound_store.oracles.definition import NAME, SOURCES, Oracle, OracleName, View, load_oracle
from taskbound_store.oracles.statements import one_query, references

if TYPE_CHECKING:
    import polars as pl

Params = Sequence[object] | Mapping[str, object] | None

_UNSTORABLE = re.compile(r"\b(INTERVAL|UNION|VARIANT|BIT|BIGNUM|TIME WITH TIME ZONE)\b")


class Stream:
    """Shows DuckDB only the C interface of a table. Given the table itself, it would import pandas."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


def _storable(result: DuckDBPyRelation) -> DuckDBPyRelation:
    """Arrow would give these as bare numbers or bytes, and Parquet cannot hold them all."""
    casts = ["::VARCHAR" if _UNSTORABLE.search(str(kind)) else "" for kind in result.types]
    names = (name.replace('"', '""') for name in result.columns)
    columns = (f'#{at}{casts[at - 1]} AS "{name}"' for at, name in enumerate(names, 1))
    return result.project(", ".join(columns)) if any(casts) else result


class Session:
    """Queries over one suite's runs, under an oracle.

    `params` fill a query's `?` or `$name` marks. A query can only read.
    """

    def __init__(
        self, connection: DuckDBPyConnection, oracle: Oracle, memory_budget: int | None = None
    ) -> None:
        self.oracle = oracle
        self._connection = connection
        self._builder = Builder(connection, oracle.suite, memory_budget)
        self._schema = self._builder.add(oracle)
        self._lock = threading.RLock()

    def sql(self, query: str, params: Params = None) -> "pl.DataFrame":
        import polars as pl

        with self._result(query, params) as result:
            sums = [index for index, kind in enumerate(result.types) if str(kind) == "HUGEINT"]
            frame: pl.DataFrame = result.pl()
        # DuckDB sums integers in 128 bits, which would reach Polars as decimals.
        narrowed = (frame.to_series(index).cast(pl.Int64, strict=False) for index in sums)
        return frame.with_columns(one for one in narrowed if one.null_count() == frame[one.name].null_count())

    def rows(self, query: str, params: Params = None) -> list[dict[str, Any]]:
        """Plain Python values by column name, with no need of Polars."""
        with self._result(query, params) as result:
            names = result.columns
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    @contextmanager
    def batches(self, query: str, rows: int) -> Iterator[pa.RecordBatchReader]:
        """The result as a stream, with rare types such as intervals as text. Run no other query meanwhile."""

        def read(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
            try:
                yield from reader
            except (OSError, pa.ArrowException) as error:  # Arrow's wrapping of a fault in a later row
                raise InputError(str(error)) from None

        with self._result(query) as result:
            reader = _storable(result).to_arrow_reader(rows)
            # A result that is left half read would keep the transaction from ending.
            with reader:
                yield pa.RecordBatchReader.from_batches(reader.schema, read(reader))

    @contextmanager
    def _result(self, query: str, params: Params = None) -> Iterator[DuckDBPyRelation]:
        with self._lock:
            try:
                query = one_query(self._connection, query)
                self._builder.provide(self._schema, references(self._connection, query))
                self._builder.enter(self._schema)
                self._connection.execute("BEGIN TRANSACTION READ ONLY")
                try:
                    yield self._connection.sql(query, params=params)
                finally:
                    self._connection.execute("ROLLBACK")
            except duckdb.Error as error:
                raise self._builder.explain(self._schema, error) from None
            except RuntimeError as error:
                # This is how DuckDB passes on Ctrl-C.
                raise (KeyboardInterrupt() if "interrupted" in str(error) else error) from None

    def columns(self, view: str) -> dict[str, str]:
        """Each column's name and type."""
        with self._result(f"FROM {view}") as result:
            return dict(zip(result.columns, map(str, result.types), strict=True))

    def frugally(self, view: str, read: Callable[[], object]) -> None:
        """Call what reads a whole view, in as little memory as scoring takes. If that fails, it is called again."""
        with self._lock:
            self.columns(view)
            self._builder.frugally(read)
            release_memory()

    def add_table(self, name: str, table: pa.Table) -> None:
        """A copy of the user's own table, in memory, for this session's queries."""
        if not NAME.fullmatch(name := name.lower()) or name in (*SOURCES, *self.oracle.views):
            raise InputError(
                f"a table cannot be called {name!r}; give letters, digits and _, and no view's name"
            )
        with self._lock:
            try:
                self._connection.execute(f'DROP TABLE IF EXISTS main."{name}"')
                self._connection.from_arrow(Stream(table)).create(f'main."{name}"')
            except duckdb.Error as error:
                raise InputError(f"the table {name} cannot be used: {error}") from None

    def add_oracle(self, oracle: OracleName) -> str:
        """Open another oracle beside this one. It gives the schema to put before the names of its views."""
        return self._builder.add(load_oracle(oracle))

    def reading_order(self, oracle: Oracle, name: str) -> list[View]:
        """A view and all that it reads, each after those that it reads itself."""
        with self._lock:
            return self._builder.reading_order(self._builder.add(oracle), name)

    def interrupt(self) -> None:
        """From another thread: stop the query that is running, which raises `KeyboardInterrupt`."""
        self._connection.interrupt()

    @property
    def bad_patterns(self) -> list[str]:
        """The patterns met so far that RE2 cannot run."""
        return list(self._builder.bad_patterns)
