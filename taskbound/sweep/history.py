"""What a sweep has done so far, worked out from its events."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from taskbound.sweep.budget import TOKEN_KINDS
from taskbound.sweep.record import SweepRecord
from taskbound.sweep.recruitment import Begun
from taskbound_engine.protocols import Usage
from taskbound_store import layout
from taskbound_store.events import ModelResponse, RunStarted
from taskbound_store.oracles import Oracle, score_store
from taskbound_store.store import Store

_OURS = "sweep_id = $sweep AND config_id = $config"
_ATTEMPTS = f"""
SELECT designs.attempt_id, coalesce(paraphrase, '') AS paraphrase, coalesce(recruited, FALSE) AS recruited
FROM designs INNER JOIN recruitment USING (run_id) WHERE {_OURS}
"""
_SPENT = f"""
SELECT {", ".join(f"sum({kind}) AS {kind}" for kind in TOKEN_KINDS)}, coalesce(sum(latency_ms), 0) AS latency_ms
FROM events SEMI JOIN (FROM designs WHERE {_OURS}) USING (run_id) WHERE type = 'model_response'
"""


class History(Struct, frozen=True):
    """`usage` is all that was paid for, paused runs and probes too. `finished_usage` is of stored runs alone."""

    attempts: dict[str, Begun]
    usage: Usage
    finished_usage: Usage
    finished_seconds: float


def read_history(stores: Iterable[Path], within: Path, record: SweepRecord, oracle: Oracle) -> History:
    """`within` is a folder that holds the stores."""
    # Journals first: a run that is committed meanwhile is then met twice, and not missed.
    journals = [events for store in stores for events in Store(store).journals().values()]
    ours = {"sweep": record.sweep_id, "config": record.config_id}
    attempts, spent = {}, {"latency_ms": 0}
    if layout.find_stores(within):
        with score_store(within, oracle, allow_empty=True) as session:
            rows = session.rows(_ATTEMPTS, ours)
            (spent,) = session.rows(_SPENT, ours)
        attempts = {row["attempt_id"]: Begun(row["paraphrase"], row["recruited"]) for row in rows}
    seconds = spent.pop("latency_ms") / 1000
    paid: list[Usage | ModelResponse] = [finished := Usage(**spent), record.probes]
    for first, *rest in journals:
        if (
            isinstance(first, RunStarted)
            and first.attempt_id not in attempts
            and first.run_id == record.run_id(attempt_id := first.attempt_id or "")
        ):
            attempts[attempt_id] = Begun(first.paraphrase or "")
            paid += [event for event in rest if isinstance(event, ModelResponse)]
    return History(attempts, total(paid), finished, seconds)


def total(usages: Iterable[Usage | ModelResponse]) -> Usage:
    rows = [[getattr(usage, kind) or 0 for kind in TOKEN_KINDS] for usage in usages]
    return Usage(**{kind: sum(row[index] for row in rows) for index, kind in enumerate(TOKEN_KINDS)})
