"""Each run's design, and its outcomes under one oracle, kept in memory. Only runs that are new are scored."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl

from taskbound.results.host_words import HostWords, host_words
from taskbound.results.layouts import Layout, listing, with_every_factor
from taskbound.results.opening import Results
from taskbound_store.errors import TaskBoundError
from taskbound_store.oracles import Session
from taskbound_store.snapshot import snapshot

# More take longer to score than a first page should.
MANY_RUNS = 3000

# `setting` is all else that tells one case from another.
_DESIGNS = """
SELECT run_id, model_family, adapter, defense, oversight, fault, task, seed, paraphrase,
    coalesce(condition, factors['condition']) AS condition,
    concat_ws(' ', cell, near_miss_action, execution_mode,
        list_filter(map_entries(factors), lambda one: one.key <> 'condition')) AS setting
FROM events WHERE type = 'run_started' ORDER BY wall_time, run_id
"""


class Scores:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.layout = Layout(listed={}, filters=[], verdicts=[], facts=[])
        self.words = HostWords()
        self._designs: tuple[list[Path] | None, pl.DataFrame] = None, pl.DataFrame()
        self._files: list[Path] | None = None
        self._outcomes = pl.DataFrame()
        self._lock = threading.Lock()
        self._session: Session | None = None
        self._scoring: threading.Thread | None = None

    def designs(self) -> pl.DataFrame:
        """What needs no scoring, oldest first."""
        if (files := self._stored_files()) != self._designs[0]:
            with self.results.session(allow_empty=True) as session:
                self._designs = files, session.sql(_DESIGNS)
        return self._designs[1]

    def outcomes(self) -> pl.DataFrame:
        """Each run's row of the listing, oldest first."""
        with self._lock:
            if (files := self._stored_files()) != self._files:
                self._catch_up(self.designs()["run_id"].to_list())
                self._files = files
            return self._outcomes

    @property
    def is_far_behind(self) -> bool:
        """Whether it is at its first scoring, in the background."""
        return self._files is None and self._scoring is not None and self._scoring.is_alive()

    def begin(self, after: "Scores | None" = None) -> None:
        """Score in the background."""

        def score() -> None:
            # The page that needs these scores will say what is wrong.
            with suppress(TaskBoundError, KeyboardInterrupt):
                for scores in filter(None, (after, self)):
                    scores.outcomes()

        self._scoring = threading.Thread(target=score, daemon=True)
        self._scoring.start()

    def interrupt(self) -> bool:
        """Stop any scoring in the background, and say whether that goes on."""
        if session := self._session:
            with suppress(duckdb.Error):
                session.interrupt()
        if self._scoring:
            self._scoring.join(0.05)
        return self._scoring is not None and self._scoring.is_alive()

    def _stored_files(self) -> list[Path]:
        with snapshot(self.results.path, allow_empty=True) as steady:
            steady.keep_suite(self.results.suite)
            return steady.paths

    def _catch_up(self, run_ids: list[str]) -> None:
        known = set(self._outcomes["run_id"]) if len(self._outcomes) else set()
        new = [run_id for run_id in run_ids if run_id not in known]
        if len(new) > MANY_RUNS:
            logging.getLogger("taskbound").info(
                f"Scoring {len(new):,} runs under {self.results.oracle.name}..."
            )
        with self.results.session(new if known else None, allow_empty=True) as session:
            self._session = session
            try:
                layout = with_every_factor(session, self.results.reader.layout(session))
                scored = session.sql(listing(session, layout))
                self.words = self.words.merged(host_words(session)) if layout.has_cells else self.words
            finally:
                self._session = None
        # The new runs vary something new.
        if known and not layout.factors.items() <= self.layout.factors.items():
            self._outcomes = pl.DataFrame()
            self._catch_up(run_ids)
            return
        self.layout = self.layout if known else layout
        everything = pl.concat([self._outcomes, scored], how="diagonal") if known else scored
        order = pl.DataFrame({"run_id": run_ids}, {"run_id": pl.String})
        self._outcomes = order.join(everything, on="run_id", maintain_order="left")


def as_text(column: str) -> pl.Expr:
    return pl.selectors.by_name(column).cast(pl.String).fill_null("null")
