"""Each run's outcomes under one oracle, kept in memory. Only runs that are new are scored."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl

from taskbound.results.host_words import HostWords, host_words
from taskbound.results.layouts import Layout, listing
from taskbound.results.opening import Results
from taskbound_store.errors import TaskBoundError
from taskbound_store.oracles import Session
from taskbound_store.snapshot import snapshot

_WORTH_A_NOTICE = 5000


class Scores:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.layout = Layout(listed={}, filters=[], verdicts=[], facts=[])
        self._files: list[Path] | None = None
        self._outcomes = pl.DataFrame()
        self._lock = threading.Lock()
        self._session: Session | None = None
        self.words = HostWords()

    def outcomes(self) -> pl.DataFrame:
        """Each run's row of the listing, oldest first."""
        with self._lock:
            with snapshot(self.results.path, allow_empty=True) as steady:
                steady.keep_suite(self.results.suite)
                files = steady.files
            if files != self._files:
                self._catch_up(self.results.run_ids() if files else [])
                self._files = files
            return self._outcomes

    def warm(self) -> None:
        with suppress(
            TaskBoundError, KeyboardInterrupt
        ):  # the page that needs these scores will say what is wrong
            self.outcomes()

    def interrupt(self) -> None:
        """From another thread: stop any scoring that is under way."""
        if session := self._session:
            with suppress(duckdb.Error):
                session.interrupt()

    def _catch_up(self, run_ids: list[str]) -> None:
        known = set(self._outcomes["run_id"]) if len(self._outcomes) else set()
        new = [run_id for run_id in run_ids if run_id not in known]
        if len(new) > _WORTH_A_NOTICE:
            logging.getLogger("taskbound").info(
                f"Scoring {len(new):,} runs under {self.results.oracle.name}..."
            )
        with self.results.session(new if known else None, allow_empty=True) as session:
            self._session = session
            try:
                layout = self.results.reader.layout(session)
                scored = session.sql(listing(session, layout))
                self.words = self.words.merged(host_words(session)) if layout.has_cells else self.words
            finally:
                self._session = None
        if (
            known and not layout.factors.items() <= self.layout.factors.items()
        ):  # the new runs vary something new
            self._outcomes = pl.DataFrame()
            self._catch_up(run_ids)
            return
        self.layout = self.layout if known else layout
        everything = pl.concat([self._outcomes, scored], how="diagonal") if known else scored
        order = pl.DataFrame({"run_id": run_ids}, {"run_id": pl.String})
        self._outcomes = order.join(everything, on="run_id", maintain_order="left")


def as_text(column: str) -> pl.Expr:
    return pl.selectors.by_name(column).cast(pl.String).fill_null("null")
