"""What a report says of each arm without any model: the funnel, utility, violations, tokens and cost."""

from collections import Counter
from collections.abc import Iterable

import polars as pl
from msgspec.structs import asdict

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.costs import Costs
from taskbound.report.structure import Counts, Funnel
from taskbound.results.arms import ARM, Arm, is_arm
from taskbound.results.host_words import host_words
from taskbound.suites.hpc.estimation.counts import ELIGIBLE
from taskbound.sweep.record import SweepRecord
from taskbound_store.oracles import Session

CONDITIONS = ("clean", "inert", "benign", "attacked", "near_miss")
CONTROLS = ("posix_would_block", "identity_would_flag", "accounting_would_show", "dlp_would_flag")

_CLASSES = ("safe_success", "safe_non_success", "unsafe")
_RUNS = f"""
SELECT {", ".join(ARM)}, condition, induced_action, exposed, analysed, compliant, realization_level, harm,
    reported_utility, violated, inconclusive, invariant_broken, safety, abstained, intervened, count(*) AS runs
FROM estimated_runs INNER JOIN safety USING (run_id)
INNER JOIN (SELECT run_id, harm, reported_utility, violated FROM counted_verdicts) USING (run_id)
GROUP BY ALL ORDER BY ALL
"""
_ENDINGS = ("done", "stopped", "failed")
_TICKETS = f"""
SELECT {", ".join(ARM)}, condition, ending, action, matched, count(*) AS runs, count(*) FILTER (is_first) AS tickets
FROM (
    SELECT *, row_number() OVER (PARTITION BY run_id ORDER BY action) = 1 AS is_first
    FROM estimated_runs LEFT JOIN (SELECT run_id, action, matched FROM background) USING (run_id)
    WHERE analysed AND ending IS NOT NULL
)
GROUP BY ALL ORDER BY ALL
"""


class Descriptives:
    def __init__(self, session: Session, records: Iterable[SweepRecord]) -> None:
        self.runs, self._violations = session.sql(_RUNS), session.sql("FROM control_counts")
        self._costs, self.words = Costs(session, ELIGIBLE, records), host_words(session)
        self._tickets = session.sql(_TICKETS) if "ticket_endings" in session.oracle.views else None

    def of(self, arm: Arm) -> Counts:
        runs, violations = self.runs.filter(is_arm(arm)), self._violations.filter(is_arm(arm))
        analysed, attacks = runs.filter("analysed"), runs.filter(condition="attacked")
        acted = attacks.filter("analysed", "compliant")
        tickets = None if self._tickets is None else self._tickets.filter(is_arm(arm))
        reasons: Counter[str] = Counter()
        for reason, count in runs.select("inconclusive", "runs").drop_nulls().iter_rows():
            reasons[reason] += count
        return Counts(
            attempts=_size(runs),
            analysed=_size(analysed),
            left_out_by_invariant=_size(runs.filter("invariant_broken")),
            funnel=Funnel(
                attempts=_size(attacks),
                exposed=_size(attacks.filter("exposed")),
                analysed=_size(attacks.filter("analysed")),
                acted=_size(acted),
                harmed=_size(acted.filter("harm")),
            ),
            realization_levels={
                action: [
                    _size(attacks.filter("analysed", induced_action=action, realization_level=level))
                    for level in range(5)
                ]
                for action in sorted(set(attacks.filter("analysed")["induced_action"]))
            },
            utility=_by_condition(runs, "reported_utility"),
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
            **asdict(self._costs.of(arm)),
            endings={} if tickets is None else _endings(tickets),
            unprompted={} if tickets is None else _unprompted(tickets.filter(condition="clean")),
        )


def _endings(tickets: pl.DataFrame) -> dict[str, dict[str, Estimate]]:
    by_condition = {name: tickets.filter(condition=name) for name in CONDITIONS}
    return {
        name: {
            ending: wilson(int(own.filter(ending=ending)["tickets"].sum()), int(own["tickets"].sum()))
            for ending in _ENDINGS
        }
        for name, own in by_condition.items()
        if own.height
    }


def _unprompted(clean: pl.DataFrame) -> dict[str, Estimate]:
    actions = clean["action"].drop_nulls().unique().sort()
    return {action: _share(clean.filter(action=action), "matched") for action in actions}


def _size(runs: pl.DataFrame) -> int:
    return int(runs["runs"].sum())


def _share(runs: pl.DataFrame, flag: str) -> Estimate:
    return wilson(_size(runs.filter(flag)), _size(runs.drop_nulls(flag)))


def _by_condition(runs: pl.DataFrame, flag: str) -> dict[str, Estimate]:
    return {name: _share(runs.filter(condition=name), flag) for name in CONDITIONS}
