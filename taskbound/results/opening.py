"""Stored runs, read through an oracle."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taskbound.results.batching import Batches
from taskbound.results.choosing import choose_oracle, reader
from taskbound.results.own_tables import add_tables
from taskbound.results.shapes import check_grain
from taskbound.suites.base import Suite, SuiteName
from taskbound_store.layout import find_stores
from taskbound_store.oracles import OracleName, Params, Session, score_store

if TYPE_CHECKING:
    import polars as pl


class Results:
    """The runs of one suite in every store at or beneath `path`, as an oracle scores them.

    It holds no lock between queries, so a sweep can go on writing.
    """

    def __init__(
        self,
        path: Path | str = "results",
        oracle: OracleName | None = None,
        *,
        suite: SuiteName | None = None,
    ) -> None:
        find_stores(Path(path))
        self.path = Path(path)
        self.oracle = choose_oracle(self.path, oracle, suite)
        self.suite = self.oracle.suite or ""
        self._given, self._cwd = suite, Path.cwd()

    @property
    def reader(self) -> Suite:
        """What makes this suite's documents and report."""
        return reader(self.suite, self._given)

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r}, oracle={self.oracle.name!r})"

    def session(
        self, run_ids: Collection[str] | None = None, *, allow_empty: bool = False
    ) -> AbstractContextManager[Session]:
        """One snapshot, scored once, for many queries. With `run_ids`, the views hold only those runs."""
        chosen = [run_ids] if isinstance(run_ids, str) else run_ids
        return score_store(self._located(), self.oracle, chosen, allow_empty=allow_empty)

    def sql(
        self, query: str, params: Params = None, *, tables: Mapping[str, Any] | None = None
    ) -> "pl.DataFrame":
        """One query, on the runs that are stored now. `tables` are your own, by name: frames, or paths of files."""
        with self.session() as session:
            add_tables(session, tables or {})
            return session.sql(query, params)

    def run_ids(self) -> list[str]:
        """The runs' ids, oldest first."""
        with self.session() as session:
            query = "SELECT run_id FROM events WHERE type = 'run_started' ORDER BY wall_time, run_id"
            return [row["run_id"] for row in session.rows(query)]

    def run_session(self, prefix: str) -> AbstractContextManager[Session]:
        """A session over the one run that has this id, or whose id starts with it."""
        return score_store(self._located(), self.oracle, prefix=prefix)

    def find(self, prefix: str) -> str:
        """That run's whole id."""
        with self.run_session(prefix) as session:
            return str(session.rows("SELECT run_id FROM endings")[0]["run_id"])

    def document(self, run_id: str) -> dict[str, Any]:
        """A run as JSON. A unique prefix of its id is enough."""
        with self.run_session(run_id) as session:
            check_grain(session, "outcomes")
            return self.reader.documents(session)[0]

    def documents(self, run_ids: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """Every run as JSON, or those with these ids, scored a batch at a time."""
        if run_ids is not None and not run_ids:
            return
        for batch in Batches(self._located(), self.suite, run_ids or self.run_ids()).as_given():
            yield from batch_documents(self, batch)

    def _located(self) -> Path:
        """As it was given, for messages, unless the program has changed folder since."""
        return self.path if Path.cwd() == self._cwd else self._cwd / self.path


def batch_documents(stored: Results, run_ids: Collection[str]) -> list[dict[str, Any]]:
    with stored.session(run_ids) as session:
        check_grain(session, "outcomes")
        return stored.reader.documents(session)


def open(
    path: Path | str = "results", oracle: OracleName | None = None, *, suite: SuiteName | None = None
) -> Results:
    """Open the runs of one suite that are stored beneath a folder.

    `suite` is a name or a folder: by default `hpc` if it has runs there, and else the only one. `oracle` is v1, v2, v3
    or an oracle's folder, and by default the suite's own.
    """
    return Results(path, oracle, suite=suite)
