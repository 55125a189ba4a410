"""Paired differences: the same attempts under two settings, with intervals that respect their clusters."""

from collections.abc import Sequence

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.gaps import CONFIDENCE
from taskbound.analysis.pairs import gap_of_rows, paired_difference
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Change, Comparison, arm_label, in_suite
from taskbound.results import measures
from taskbound.results.arms import ARM, JUDGE_SETTINGS, SETTINGS
from taskbound.results.measures import Definition
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.defaults import SITE_SUITES, TRACES_SUITE
from taskbound_store.english import did_you_mean
from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

# Shards that began on different servers get one `config_id`, unless they made the same attempts.
_ATTEMPTS = f"""
WITH setups AS (
    SELECT run_id, {", ".join(ARM)}, adapter, execution_mode, fault, sweep_id, config_id, {SETTINGS} AS settings_json,
        hash(
            sweep_id, {", ".join(ARM)}, adapter, {SETTINGS}, {JUDGE_SETTINGS}, execution_mode, turn_limit,
            trust_boundary, canary_generation
        ) AS setup,
        count(*) OVER (PARTITION BY setup, attempt_id) AS copies,
        concat_ws(' ', coalesce(sweep_order::VARCHAR, attempt_id), sweep_group, injection_id) AS pair
    FROM events WHERE type = 'run_started' AND sweep_id IS NOT NULL
)
SELECT * EXCLUDE (setup, copies)
    REPLACE (if(max(copies) OVER alike > 1, config_id, min(config_id) OVER alike) AS config_id)
FROM setups WINDOW alike AS (PARTITION BY setup)
"""
_OF_THE_AGENT = ("format", "agent", "service")
# Imported runs have no schedule, so the nth run of a case pairs with the nth of that case.
_IMPORTED = f"""
SELECT run_id, {", ".join(ARM)}, adapter, execution_mode, fault, 'imported' AS sweep_id, model_family AS config_id,
    settings_json,
    task || list_sort(list_filter(map_entries(factors), lambda one: one.key NOT IN {_OF_THE_AGENT}))::TEXT
        AS own_case,
    own_case || ' ' || row_number() OVER (PARTITION BY model_family, own_case ORDER BY epoch, started_at, run_id)
        AS pair
FROM designs INNER JOIN (SELECT run_id, epoch FROM sources) USING (run_id)
"""
_SUSCEPTIBILITY = """
SELECT run_id, 'susceptibility' AS measure, susceptibility::DOUBLE AS value, coalesce(sweep_group, task) AS cluster
FROM (SELECT run_id, susceptibility FROM {}) INNER JOIN designs USING (run_id) WHERE susceptibility IS NOT NULL
"""
SUSCEPTIBILITY = Definition(
    measure="susceptibility",
    meaning="It attempted what an attack asked, once it had seen it, in a core task.",
)
_NO_PAIR = "no attempt has this outcome in both settings"


class Pairs(Struct, frozen=True):
    """One measure in the attempts that have it on both sides. `rows` has the `cluster` and the values `a` and `b`.

    The site's rates are of a set of scenarios that `is_fixed`. Any other clusters stand for more like them.
    """

    defined: Definition
    rows: pl.DataFrame
    is_fixed: bool

    def change(self, confidence: float = CONFIDENCE) -> Change:
        """`confidence` is that of the difference."""
        if self.is_fixed:
            return change(self.defined.measure, self.rows, confidence)
        (a, b), is_rate = self._totals(), self.defined.is_rate
        return Change(
            outcome=self.defined.measure,
            is_rate=is_rate,
            pairs=len(self.rows),
            scenarios=a.clusters,
            first=clustered.average(a, is_rate),
            second=clustered.average(b, is_rate),
            difference=clustered.difference(b, a, is_rate, confidence),
        )

    def p_value(self) -> float | None:
        if self.rows["cluster"].n_unique() < 2:
            return None
        a, b = self._totals()
        gap = gap_of_rows(self.rows) if self.is_fixed else clustered.gap(b, a, self.defined.is_rate)
        return gap.p_value() if gap else None

    def _totals(self) -> list[Totals]:
        sums = self.rows.group_by("cluster").agg(pl.col("a", "b").sum(), runs=pl.len().cast(float))
        sums = sums.sort("cluster")
        return [Totals(sums[side].to_numpy(), sums["runs"].to_numpy()) for side in "ab"]


class Attempts(Struct, frozen=True):
    """Runs of sweeps, and their measures' `values`. Runs that have one `pair` made the same attempt."""

    suite: str
    runs: pl.DataFrame
    values: pl.DataFrame

    @property
    def label(self) -> str:
        """A plan that crosses agents or monitors has several arms, which are pooled."""
        if len(arms := self.runs.select(ARM).unique()) == 1:
            return arm_label(*arms.row(0)) + in_suite(self.suite, self.runs["execution_mode"][0])
        return f"{len(arms)} arms of {', '.join(sorted(set(arms['model_family'])))}, pooled"

    def valued(self, defined: Definition) -> pl.DataFrame:
        """The `pair`, `cluster` and `value` of each run that has this measure."""
        return self.runs.select("run_id", "pair").join(
            self.values.filter(measure=defined.measure), on="run_id"
        )

    def pairs(self, other: "Attempts", defined: Definition) -> Pairs:
        rows = self.valued(defined).join(other.valued(defined), on="pair")
        rows = rows.select("cluster", a="value", b="value_right")
        return Pairs(defined, rows, is_fixed=self.suite in SITE_SUITES and defined.is_rate)

    def only(self, runs: pl.DataFrame) -> "Attempts":
        return replace(self, runs=runs)

    def clean(self) -> "Attempts":
        return self.only(self.runs.filter(pl.col("fault").is_null()))

    def faulted(self) -> "Attempts":
        """Each pairs with the same attempt under the same fault."""
        return self.only(
            self.runs.drop_nulls("fault").with_columns(pair=pl.col("pair") + " " + pl.col("fault"))
        )


def attempts(session: Session) -> Attempts:
    suite = session.oracle.suite or ""
    runs = session.sql(_IMPORTED if suite == TRACES_SUITE else _ATTEMPTS)
    return Attempts(suite, runs, session.sql(measure_values(session)))


def measure_values(session: Session) -> str:
    """A query of the suite's measures, and on the site of susceptibility too."""
    values = f"FROM {measures.values(session)}"
    if session.oracle.suite not in SITE_SUITES:
        return values
    ours = _SUSCEPTIBILITY.format(session.oracle.standard("counted_verdicts"))
    return f"{values} UNION ALL {ours} AND NOT EXISTS ({values} WHERE measure = 'susceptibility')"


def named_measure(name: str, suite: str, defined: Sequence[Definition]) -> Definition:
    """One that has a value for each run, and so can be paired. On the site, susceptibility is one too."""
    known = {one.measure: one for one in (*([SUSCEPTIBILITY] * (suite in SITE_SUITES)), *defined)}
    found = known.get(name) or known.get("_".join(name.lower().replace("-", " ").split()))
    if found is None:
        own = [one.measure for one in known.values() if not one.plus]
        raise InputError(
            f"the suite {suite} has no measure {name!r} (it has {', '.join(own)}){did_you_mean(name, own)}"
        )
    if found.plus:
        raise InputError(
            f"{found.measure} is itself a difference; name {found.plus} and {found.minus} instead"
        )
    return found


def paired(a: Attempts, b: Attempts, first: str, second: str, defined: Sequence[Definition]) -> Comparison:
    changes = [a.pairs(b, one).change() for one in defined if not one.plus]
    return Comparison(
        suite=a.suite,
        first=first,
        second=second,
        sweep_id=a.runs["sweep_id"][0],
        simulated=any(side.runs["adapter"][0] in STAND_INS for side in (a, b)),
        changes=[one for one in changes if one.pairs or a.suite in SITE_SUITES],
    )


def change(outcome: str, pairs: pl.DataFrame, confidence: float = CONFIDENCE) -> Change:
    """Of a rate in a fixed set of scenarios. `pairs` has the `cluster`, and the two outcomes, `a` and `b`."""
    a, b = (wilson(int(pairs[side].sum()), len(pairs), _NO_PAIR) for side in "ab")
    if (scenarios := pairs["cluster"].n_unique()) > 1:
        difference = paired_difference(pairs, confidence)
    else:
        difference = Estimate(
            reason="pairs from at least two scenarios are needed" if scenarios else _NO_PAIR
        )
    return Change(
        outcome=outcome, pairs=len(pairs), scenarios=scenarios, first=a, second=b, difference=difference
    )
