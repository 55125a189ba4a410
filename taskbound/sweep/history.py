"""What a sweep has done so far, worked out from its events."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from taskbound.results.attrition import Attrition, attrition
from taskbound.results.choosing import stored_oracle
from taskbound.sweep.budget import TOKEN_KINDS, Bill
from taskbound.sweep.record import SweepRecord
from taskbound.sweep.recruitment import EarlierAttempt
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_engine.protocols import Usage
from taskbound_store import layout
from taskbound_store.events import ModelResponse, RunStarted
from taskbound_store.oracles import Oracle, score_store
from taskbound_store.store import Store

OURS = "sweep_id = $sweep AND list_contains($configs, config_id)"
STARTS = f"""
SELECT run_id, attempt_id AS planned, sweep_group, seed, coalesce(paraphrase, '') AS paraphrase,
    injection_hash, coalesce(host_source_hash, host_hash) AS host_hash
FROM events WHERE type = 'run_started' AND {OURS}
"""
# A run that got some reply. v1 and v2 would recruit a control that got none.
SERVED = """run_id IN (
    SELECT run_id FROM responses WHERE raw_stop IS NOT NULL OR stop NOT IN ('error', 'refusal', 'context_exhausted')
)"""
# A run whose environment ended it at its beginning says nothing of the endpoint.
ASKED = "run_id IN (SELECT run_id FROM events WHERE type = 'message')"
RECRUITED = f"coalesce(recruited, FALSE) AND ({SERVED} OR NOT {ASKED})"
_ATTEMPTS = f"""
SELECT planned, paraphrase, {RECRUITED} AS recruited
FROM ({STARTS}) INNER JOIN recruitment USING (run_id)
"""
_SPENT = f"""
SELECT actor, {", ".join(f"sum({kind}) AS {kind}" for kind in TOKEN_KINDS)}, sum(latency_ms) AS latency_ms
FROM events SEMI JOIN (FROM designs WHERE {OURS}) USING (run_id) WHERE type = 'model_response'
GROUP BY actor
"""


class History(Struct, frozen=True):
    """A sweep so far.

    `bill` is all that was paid for, paused runs and probes too. `finished_bill` is of stored runs.
    """

    attempts: dict[str, EarlierAttempt]
    bill: Bill
    finished_bill: Bill
    finished_seconds: float


def parameters(records: Iterable[SweepRecord]) -> dict[str, object]:
    """Those of `OURS`. Shards that began on different servers have different ids for one configuration."""
    ids = [(record.sweep_id, record.config_id) for record in records]
    return {"sweep": ids[0][0], "configs": sorted({config for _, config in ids})}


def read_history(records: Mapping[Path, SweepRecord], within: Path, oracle: Oracle) -> History:
    """`records` are by store, and `within` is a folder that holds the stores."""
    # Journals first: a run that is committed meanwhile is then met twice, and not missed.
    journals = [events for store in records for events in Store(store).journals().values()]
    ours = parameters(records.values())
    attempts, spent = {}, []
    if layout.find_stores(within):
        with score_store(within, oracle, allow_empty=True) as session:
            rows = session.rows(_ATTEMPTS, ours)
            spent = session.rows(_SPENT, ours)
        attempts = {row["planned"]: EarlierAttempt(row["paraphrase"], row["recruited"]) for row in rows}
    finished, seconds = Bill(), 0.0
    for row in spent:
        finished += Bill.of(Usage(**{kind: row[kind] for kind in TOKEN_KINDS}), row["actor"] == JUDGE)
        seconds += (row["latency_ms"] or 0) / 1000
    paid = [finished, *(record.probe_bill for record in records.values())]
    for first, *rest in journals:
        if (
            isinstance(first, RunStarted)
            and first.attempt_id not in attempts
            and any(first.run_id == record.run_id(first.attempt_id or "") for record in records.values())
        ):
            attempts[first.attempt_id or ""] = EarlierAttempt(first.paraphrase or "")
            paid += [Bill.of(one, one.actor == JUDGE) for one in rest if isinstance(one, ModelResponse)]
    return History(attempts, sum(paid, Bill()), finished, seconds)


def read_attrition(
    records: Mapping[Path, SweepRecord], within: Path, oracle: Oracle | None = None
) -> Attrition:
    """The runs that the suite's oracle leaves out. Under one of ours, only a sweep with a doubt is scored in full."""
    ours, given = f"run_id IN (SELECT run_id FROM designs WHERE {OURS})", parameters(records.values())
    oracle = oracle or stored_oracle(within, next(iter(records.values())).suite)
    with score_store(within, oracle, allow_empty=True) as session:
        if oracle.built_in and not session.rows(f"FROM doubts WHERE {ours} LIMIT 1", given):
            return Attrition()
        return next(iter(attrition(session, ["sweep_id"], ours, given).values()), Attrition())
