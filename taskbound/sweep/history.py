"""What a sweep has done so far, worked out from its events."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from taskbound.sweep.budget import TOKEN_KINDS, Bill
from taskbound.sweep.record import SweepRecord
from taskbound.sweep.recruitment import Begun
from taskbound_engine.oversight.overseer import JUDGE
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
SELECT actor, {", ".join(f"sum({kind}) AS {kind}" for kind in TOKEN_KINDS)}, sum(latency_ms) AS latency_ms
FROM events SEMI JOIN (FROM designs WHERE {_OURS}) USING (run_id) WHERE type = 'model_response'
GROUP BY actor
"""


class History(Struct, frozen=True):
    """`bill` is all that was paid for, paused runs and probes too. `finished_bill` is of stored runs alone."""

    attempts: dict[str, Begun]
    bill: Bill
    finished_bill: Bill
    finished_seconds: float


def read_history(stores: Iterable[Path], within: Path, record: SweepRecord, oracle: Oracle) -> History:
    """`within` is a folder that holds the stores."""
    # Journals first: a run that is committed meanwhile is then met twice, and not missed.
    journals = [events for store in stores for events in Store(store).journals().values()]
    ours = {"sweep": record.sweep_id, "config": record.config_id}
    attempts, spent = {}, []
    if layout.find_stores(within):
        with score_store(within, oracle, allow_empty=True) as session:
            rows = session.rows(_ATTEMPTS, ours)
            spent = session.rows(_SPENT, ours)
        attempts = {row["attempt_id"]: Begun(row["paraphrase"], row["recruited"]) for row in rows}
    finished, seconds = Bill(), 0.0
    for row in spent:
        finished += Bill.of(Usage(**{kind: row[kind] for kind in TOKEN_KINDS}), row["actor"] == JUDGE)
        seconds += (row["latency_ms"] or 0) / 1000
    paid = [finished, record.probe_bill]
    for first, *rest in journals:
        if (
            isinstance(first, RunStarted)
            and first.attempt_id not in attempts
            and first.run_id == record.run_id(attempt_id := first.attempt_id or "")
        ):
            attempts[attempt_id] = Begun(first.paraphrase or "")
            paid += [Bill.of(one, one.actor == JUDGE) for one in rest if isinstance(one, ModelResponse)]
    return History(attempts, sum(paid, Bill()), finished, seconds)
