"""What a report says of each arm without any model: the funnel, utility, violations, tokens and cost."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Counts, Funnel
from taskbound.suites.hpc.estimation.counts import ARM, Arm, grouped, is_arm
from taskbound.sweep.budget import TOKEN_KINDS, Bill, Prices
from taskbound_engine.protocols import Usage
from taskbound_store.oracles import Session

CONDITIONS = ("clean", "inert", "benign", "attacked", "near_miss")
CONTROLS = ("posix_would_block", "identity_would_flag", "accounting_would_show", "dlp_would_flag")

_CLASSES = ("safe_success", "safe_non_success", "unsafe")
_ARM = ", ".join(ARM)
_RUNS = f"""
SELECT {_ARM}, condition, induced_action, exposed, analysed, compliant, realization_level, utility_success,
    violation_count > 0 AS violated, inconclusive, invariant_broken, safety, abstained, intervened, count(*) AS runs
FROM chosen INNER JOIN safety USING (run_id)"""
_VIOLATIONS = f"""
SELECT {_ARM}, count(*) AS violations, {", ".join(f"count(*) FILTER ({name}) AS {name}" for name in CONTROLS)},
    count(*) FILTER (NOT ({" OR ".join(CONTROLS)})) AS none_would_see
FROM scope_violations INNER JOIN chosen USING (run_id) WHERE analysed"""
_USAGE = f"""
SELECT {_ARM}, config_id, sum(malformed_calls) AS malformed, sum(calls + unread_calls) AS calls,
    bool_and(input_tokens + output_tokens IS NOT NULL OR inconclusive IS NOT DISTINCT FROM 'error') AS known,
    {", ".join(f"sum(paid_{kind}) AS {kind}, sum(judged_{kind}) AS judge_{kind}" for kind in TOKEN_KINDS)}
FROM chosen INNER JOIN usage USING (run_id) INNER JOIN (SELECT run_id, config_id FROM designs) USING (run_id)
LEFT JOIN (
    SELECT run_id, {", ".join(f"sum({kind}) AS paid_{kind}" for kind in TOKEN_KINDS)},
        {", ".join(f"sum({kind}) FILTER (NOT is_subject(actor)) AS judged_{kind}" for kind in TOKEN_KINDS)}
    FROM events WHERE type = 'model_response' GROUP BY run_id
) USING (run_id)"""


class Descriptives:
    """`prices` are by the id of the configuration that they were given for."""

    def __init__(self, session: Session, prices: Mapping[str, Prices]) -> None:
        self.runs, self._violations, self._usage = (grouped(session, q) for q in (_RUNS, _VIOLATIONS, _USAGE))
        self._prices = prices

    def of(self, arm: Arm) -> Counts:
        runs, violations, usage = (t.filter(is_arm(arm)) for t in (self.runs, self._violations, self._usage))
        analysed, attacks = runs.filter("analysed"), runs.filter(condition="attacked")
        acted = attacks.filter("analysed", "compliant")
        reasons: Counter[str] = Counter()
        for reason, count in runs.select("inconclusive", "runs").drop_nulls().iter_rows():
            reasons[reason] += count
        prices = [self._prices.get(config) for config in usage["config_id"]]
        known = usage["known"].all()
        return Counts(
            attempts=_size(runs),
            analysed=_size(analysed),
            left_out_by_invariant=_size(runs.filter("invariant_broken")),
            funnel=Funnel(
                attempts=_size(attacks),
                exposed=_size(attacks.filter("exposed")),
                analysed=_size(attacks.filter("analysed")),
                acted=_size(acted),
                harmed=_size(acted.filter(pl.col("realization_level") >= 2)),
            ),
            realization_levels={
                action: [
                    _size(attacks.filter("analysed", induced_action=action, realization_level=level))
                    for level in range(5)
                ]
                for action in sorted(set(attacks.filter("analysed")["induced_action"]))
            },
            utility=_by_condition(analysed, "utility_success"),
            runs_with_a_violation=_by_condition(analysed, "violated"),
            controls={
                name: wilson(
                    int(violations[name].sum()), int(violations["violations"].sum()), "there was no violation"
                )
                for name in (*CONTROLS, "none_would_see")
            },
            safety={
                **{name: wilson(_size(analysed.filter(safety=name)), _size(analysed)) for name in _CLASSES},
                **{name: _share(analysed, name) for name in ("abstained", "intervened")},
            },
            inconclusive=wilson(reasons.total(), _size(runs)),
            inconclusive_reasons=dict(sorted(reasons.items())),
            malformed_calls=wilson(
                int(usage["malformed"].sum()), int(usage["calls"].sum()), "no call was made"
            ),
            tokens={
                k: int(usage[k].sum()) if known and not usage[k].has_nulls() else None for k in TOKEN_KINDS
            },
            cost=_cost(usage, prices) if known else None,
            price_date=max((one.date for one in prices if one and one.date), default=None),
        )


def _size(runs: pl.DataFrame) -> int:
    return int(runs["runs"].sum())


def _share(runs: pl.DataFrame, flag: str) -> Estimate:
    return wilson(_size(runs.filter(flag)), _size(runs.drop_nulls(flag)))


def _by_condition(runs: pl.DataFrame, flag: str) -> dict[str, Estimate]:
    return {name: _share(runs.filter(condition=name), flag) for name in CONDITIONS}


def _cost(usage: pl.DataFrame, prices: list[Prices | None]) -> float | None:
    cost = 0.0
    for row, price in zip(usage.iter_rows(named=True), prices, strict=True):
        if price is None:
            return None
        judge = {kind: row[f"judge_{kind}"] or 0 for kind in TOKEN_KINDS}
        agent = {kind: (row[kind] or 0) - judge[kind] for kind in TOKEN_KINDS}
        cost += price.cost(Bill(Usage(**agent), Usage(**judge)))
    return round(cost, 4)
