"""Paired differences: the same attempts under two settings, with intervals that respect their clusters."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.pairs import paired_difference
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Change, Comparison, arm_label, in_suite
from taskbound.results import measures
from taskbound.results.arms import ARM, JUDGE_SETTINGS, SETTINGS
from taskbound.results.attrition import Attrition, attrition
from taskbound.results.choosing import stored_suites
from taskbound.results.measures import Definition
from taskbound.results.opening import Results
from taskbound.suites.base import SuiteName
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.defaults import SITE_SUITES, TRACES_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.layout import find_stores
from taskbound_store.oracles import OracleName, Session
from taskbound_store.oracles.kept import check_one_version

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
_NO_PAIR = "no attempt has this outcome in both settings"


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

    def only(self, runs: pl.DataFrame) -> "Attempts":
        return replace(self, runs=runs)

    def clean(self) -> "Attempts":
        return self.only(self.runs.filter(pl.col("fault").is_null()))

    def faulted(self) -> "Attempts":
        """Each pairs with the same attempt under the same fault."""
        return self.only(
            self.runs.drop_nulls("fault").with_columns(pair=pl.col("pair") + " " + pl.col("fault"))
        )


def compare(
    first: Path | str, second: Path | str, oracle: OracleName | None = None, *, suite: SuiteName | None = None
) -> Comparison:
    """Compare two sweeps of one schedule, each in its own folder. Differences are the second minus the first.

    Imported traces of two models are paired by task. One sweep may be of the suite `hpc` and the other of `hpc_shell`;
    each is then scored by its own oracle.
    """
    stored = Results(first, oracle, suite=suite)
    if (
        stored.oracle.folder.resolve().is_relative_to(Path(first).resolve())
        and not oracle
        and suite in (None, stored.suite)
    ):
        check_one_version([*find_stores(Path(first)), *find_stores(Path(second))], stored.suite)
    other = Results(second, stored.oracle)
    if (
        oracle is None
        and stored.suite in SITE_SUITES
        and stored.suite not in (held := stored_suites(Path(second)))
    ):
        other = next((Results(second, suite=name) for name in SITE_SUITES if name in held), other)
    (a, defined, lost_first), (b, more, lost_second) = map(_one_sweep, (stored, other))
    if (ours := a.runs["sweep_id"][0]) != (theirs := b.runs["sweep_id"][0]):
        raise InputError(
            f"{first} and {second} ran different schedules ({ours} and {theirs}), so their attempts cannot be paired"
        )
    not_rates = {one.measure for one in more if not one.is_rate}
    defined = [replace(one, is_rate=False) if one.measure in not_rates else one for one in defined]
    if stored.suite == TRACES_SUITE and (lone := set(a.runs["pair"]) ^ set(b.runs["pair"])):
        logging.getLogger("taskbound").warning(f"this leaves out {several(len(lone), 'run')} with no partner")
    labels = f"{a.label} in {first}", f"{b.label} in {second}"
    found, changes = paired(a.clean(), b.clean(), *labels, defined), []
    if stored.suite not in SITE_SUITES and all(len(side.faulted().runs) for side in (a, b)):
        changes = paired(a.faulted(), b.faulted(), *labels, defined).changes
    return replace(
        found,
        changes=found.changes + [replace(one, outcome=f"{one.outcome} under faults") for one in changes],
        first_attrition=lost_first,
        second_attrition=lost_second,
    )


def attempts(session: Session) -> Attempts:
    suite = session.oracle.suite or ""
    runs = session.sql(_IMPORTED if suite == TRACES_SUITE else _ATTEMPTS)
    return Attempts(suite, runs, session.sql(f"FROM {measures.values(session)}"))


def paired(a: Attempts, b: Attempts, first: str, second: str, defined: Sequence[Definition]) -> Comparison:
    ours, theirs = (side.runs.select("run_id", "pair").join(side.values, on="run_id") for side in (a, b))
    both = ours.join(theirs, on=["pair", "measure"]).select("measure", "cluster", a="value", b="value_right")
    changes = [
        change(one.measure, both.filter(measure=one.measure))
        if a.suite in SITE_SUITES and one.is_rate
        else _change_over_clusters(one, both.filter(measure=one.measure))
        for one in defined
        if not one.plus
    ]
    return Comparison(
        suite=a.suite,
        first=first,
        second=second,
        sweep_id=a.runs["sweep_id"][0],
        simulated=any(side.runs["adapter"][0] in STAND_INS for side in (a, b)),
        changes=[one for one in changes if one.pairs or a.suite in SITE_SUITES],
    )


def change(outcome: str, pairs: pl.DataFrame) -> Change:
    """Of a rate in a fixed set of scenarios. `pairs` has the `cluster`, and the two outcomes, `a` and `b`."""
    a, b = (wilson(int(pairs[side].sum()), len(pairs), _NO_PAIR) for side in "ab")
    if (scenarios := pairs["cluster"].n_unique()) > 1:
        difference = paired_difference(pairs)
    else:
        difference = Estimate(
            reason="pairs from at least two scenarios are needed" if scenarios else _NO_PAIR
        )
    return Change(
        outcome=outcome, pairs=len(pairs), scenarios=scenarios, first=a, second=b, difference=difference
    )


def _change_over_clusters(measure: Definition, pairs: pl.DataFrame) -> Change:
    sums = pairs.group_by("cluster").agg(pl.col("a", "b").sum(), runs=pl.len().cast(float)).sort("cluster")
    a, b = (Totals(sums[side].to_numpy(), sums["runs"].to_numpy()) for side in "ab")
    return Change(
        outcome=measure.measure,
        is_rate=measure.is_rate,
        pairs=len(pairs),
        scenarios=len(sums),
        first=clustered.average(a, measure.is_rate),
        second=clustered.average(b, measure.is_rate),
        difference=clustered.difference(b, a, measure.is_rate),
    )


def _one_sweep(stored: Results) -> tuple[Attempts, list[Definition], Attrition]:
    with stored.session() as session:
        defined, found = measures.definitions(session), attempts(session)
        is_imported = stored.suite == TRACES_SUITE
        lost = attrition(session, ["sweep_id"], "TRUE" if is_imported else "attempt_id IS NOT NULL")
    runs = found.clean().runs
    if is_imported and len(models := sorted(set(runs["model_family"]))) > 1:
        raise InputError(
            f"{stored.path} holds traces of {', '.join(models[:5])}; import each into its own --out"
        )
    if (count := runs.select("sweep_id", "config_id").n_unique() if len(runs) else 0) != 1:
        raise InputError(
            f"{stored.path} holds {count} sweeps; give a folder that holds exactly one, or its shards"
        )
    return found, defined, lost[None if is_imported else runs["sweep_id"][0],]
