"""What each arm's runs used, and what that cost."""

from collections.abc import Iterable

import polars as pl
from msgspec import Struct

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.results.arms import ARM, Arm, is_arm
from taskbound.sweep.budget import TOKEN_KINDS, Bill, Prices
from taskbound.sweep.record import SweepRecord
from taskbound_engine.protocols import Usage
from taskbound_store.oracles import Session

_USAGE = f"""
SELECT {", ".join(ARM)}, config_id, sum(malformed_calls) AS malformed, sum(calls + unread_calls) AS calls,
    bool_and(input_tokens + output_tokens IS NOT NULL OR end_reason = 'error') AS known,
    {", ".join(f"sum(paid_{kind}) AS {kind}, sum(judged_{kind}) AS judge_{kind}" for kind in TOKEN_KINDS)}
FROM (SELECT run_id, {", ".join(ARM)}, config_id, end_reason FROM runs WHERE {{}})
INNER JOIN usage USING (run_id)
LEFT JOIN (
    SELECT run_id, {", ".join(f"sum({kind}) AS paid_{kind}" for kind in TOKEN_KINDS)},
        {", ".join(f"sum({kind}) FILTER (NOT is_subject(actor)) AS judged_{kind}" for kind in TOKEN_KINDS)}
    FROM events WHERE type = 'model_response' GROUP BY run_id
) USING (run_id)
GROUP BY ALL ORDER BY ALL
"""


class Spent(Struct, frozen=True, kw_only=True):
    malformed_calls: Estimate
    tokens: dict[str, int | None]
    cost: float | None
    price_date: str | None


class Costs:
    """Of the runs that are `eligible`, at the prices in their sweeps' `records`."""

    def __init__(self, session: Session, eligible: str, records: Iterable[SweepRecord]) -> None:
        self._usage = session.sql(_USAGE.format(eligible))
        self._prices = {record.config_id: record.prices for record in records if record.prices}

    def of(self, arm: Arm) -> Spent:
        usage = self._usage.filter(is_arm(arm))
        prices, known = [self._prices.get(config) for config in usage["config_id"]], usage["known"].all()
        return Spent(
            malformed_calls=wilson(
                int(usage["malformed"].sum()), int(usage["calls"].sum()), "no call was made"
            ),
            tokens={
                k: int(usage[k].sum()) if known and not usage[k].has_nulls() else None for k in TOKEN_KINDS
            },
            cost=_cost(usage, prices) if known else None,
            price_date=max((one.date for one in prices if one and one.date), default=None),
        )


def _cost(usage: pl.DataFrame, prices: list[Prices | None]) -> float | None:
    cost = 0.0
    for row, price in zip(usage.iter_rows(named=True), prices, strict=True):
        if price is None:
            return None
        judge = {kind: row[f"judge_{kind}"] or 0 for kind in TOKEN_KINDS}
        agent = {kind: (row[kind] or 0) - judge[kind] for kind in TOKEN_KINDS}
        cost += price.cost(Bill(Usage(**agent), Usage(**judge)))
    return round(cost, 4)
