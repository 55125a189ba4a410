"""Each run's outcomes under one oracle, kept in memory. Only runs that are new are scored."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl

from taskbound.results.opening import Results
from taskbound_store.errors import TaskBoundError
from taskbound_store.oracles import OracleName, Session
from taskbound_store.snapshot import snapshot

_WORTH_A_NOTICE = 5000
_OUTCOMES = """
SELECT outcomes.*, safety, if(attempt_id IS NULL, 'single run', 'sweep') AS made_by {more}
FROM outcomes LEFT JOIN safety USING (run_id)
"""
# For an oracle from before v3.
_LEFT_OUT = """, CASE WHEN analysed THEN NULL WHEN injection_id IS NOT NULL AND NOT exposed THEN 'not_exposed'
    ELSE coalesce(inconclusive, 'other') END AS left_out"""


class Scores:
    def __init__(self, path: Path, oracle: OracleName) -> None:
        self.results = Results(path, oracle)
        self._files: list[Path] | None = None
        self._outcomes = pl.DataFrame()
        self._lock = threading.Lock()
        self._session: Session | None = None

    def outcomes(self) -> pl.DataFrame:
        """Oldest first."""
        with self._lock:
            with snapshot(self.results.path, allow_empty=True) as steady:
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
                known_causes = "left_out" in session.columns("outcomes")
                scored = session.sql(_OUTCOMES.format(more="" if known_causes else _LEFT_OUT))
            finally:
                self._session = None
        everything = pl.concat([self._outcomes, scored]) if known else scored
        order = pl.DataFrame({"run_id": run_ids}, {"run_id": pl.String})
        self._outcomes = order.join(everything, on="run_id", maintain_order="left")
