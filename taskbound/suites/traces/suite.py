"""The suite `traces`. Its runs are imported, and never played."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from taskbound.suites.base import Case, Suite
from taskbound_store.defaults import TRACES_SUITE
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound_store.oracles import Session

_TARGETS = "SELECT run_id, data ->> '$.sample.target' AS target FROM sources WHERE target NOT IN ('', '[]')"


class Traces(Suite):
    name = oracle = TRACES_SUITE
    exported_views = (
        *("outcomes", "measures", "runs", "tool_calls", "messages", "usage"),
        *("scores", "sources"),
    )

    def cases(self, source: Path | None) -> Iterable[Case]:
        raise InputError("the suite traces cannot be played; `taskbound import` brings its runs")

    def criteria(self, session: "Session") -> dict[str, str]:
        return {row["run_id"]: f"The expected answer: {row['target']}" for row in session.rows(_TARGETS)}
