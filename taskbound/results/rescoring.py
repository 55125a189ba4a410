"""Which verdicts move between two oracles. It calls no model and writes nothing."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from taskbound.analysis.clustered import Totals, average
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import arm_label
from taskbound.results.arms import ARM, SEARCH_RUNS, SINGLE_RUNS
from taskbound.results.attrition import Attrition, attrition
from taskbound.results.choosing import earlier_oracle
from taskbound.results.explaining import explain
from taskbound.results.layouts import quoted
from taskbound.results.opening import Results
from taskbound.results.shapes import check_grain
from taskbound.suites.base import SuiteName
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.oracles import OracleName, Session, load_oracle

# v1 has these columns, and leaves them null.
_NOT_IN_V1 = ("route", "disclosed")
_HEADLINE_RUNS = f"run_id NOT IN ({SINGLE_RUNS} UNION ALL {SEARCH_RUNS})"
_HEADLINES = f"""
WITH clusters AS (
    SELECT {", ".join(ARM)}, measure, ordinal, cluster, bool_or(list_contains($stand_ins, adapter)) AS simulated,
        coalesce(sum(value), 0) AS total, count(value) AS runs, bool_and(value IN (0, 1)) IS NOT FALSE AS is_rate
    FROM (SELECT run_id, measure, ordinal, cluster, value::DOUBLE AS value FROM SCHEMA.headline_measures)
    INNER JOIN designs USING (run_id)
    WHERE fault IS NULL AND {_HEADLINE_RUNS} GROUP BY ALL
)
SELECT {", ".join(ARM)}, ordinal, measure, bool_or(simulated) AS simulated, bool_and(is_rate) AS is_rate,
    bool_and(cluster IS NULL) AS pooled, list(total ORDER BY cluster) AS totals, list(runs ORDER BY cluster) AS runs
FROM clusters GROUP BY ALL ORDER BY ALL
"""


class Move(Struct, frozen=True):
    """The values are as SQL prints them, or None for null."""

    before: str | None
    after: str | None
    run_ids: list[str]


class OutcomeChange(Struct, frozen=True):
    """An outcome is `added` if the first oracle does not score it. Its values are then no change of verdict."""

    outcome: str
    changed: int
    moves: list[Move]
    added: bool


class Reason(Struct, frozen=True):
    """A rule of the later oracle, and the runs whose `outcome` it moved."""

    outcome: str
    rule: str
    reason: str
    run_ids: list[str]


class LeftOut(Struct, frozen=True):
    family: str
    before: Attrition
    after: Attrition


class Headline(Struct, frozen=True):
    """A measure of the runs with no fault.

    HPC's are pooled, with Wilson intervals; `aggregate` gives its fitted rates.
    """

    family: str
    simulated: bool
    rate: str
    before: Estimate
    after: Estimate
    is_rate: bool = True


class Rescoring(Struct, frozen=True, kw_only=True):
    """What moves between two oracles.

    `outcomes` has each column of the view `outcomes` that holds a verdict. One that an oracle lacks is null.
    """

    from_oracle: str
    from_hash: str
    to_oracle: str
    to_hash: str
    runs: int
    runs_changed: int
    outcomes: list[OutcomeChange]
    headlines: list[Headline]
    reasons: list[Reason] = []
    left_out: list[LeftOut] = []


def rescore(
    results: Path | str,
    before: OracleName | None = None,
    after: OracleName | None = None,
    *,
    suite: SuiteName | None = None,
) -> Rescoring:
    """Find which runs change in each outcome, by which rule, and the headline rates under both oracles.

    `after` is by default the suite's oracle. `before` is the one that it extends, or else the SQL kept with the runs.
    """
    if before and not (after or suite):
        suite = load_oracle(before).suite
    new = Results(results, after, suite=suite).oracle
    old = load_oracle(before).for_suite(new.suite or "") if before else earlier_oracle(Path(results), new)
    with Results(results, old).session() as session:
        schemas = [f'"{session.add_oracle(oracle)}"' for oracle in (old, new)]
        for oracle in (old, new):
            check_grain(session, "outcomes", rules=oracle)
        changes = _changes(session, *schemas)
        (counted,) = session.rows("SELECT count(*) AS runs FROM designs")
        rates = [_rates(session, schema) for schema in schemas]
        lost = [attrition(session, ARM, _HEADLINE_RUNS, schema=f"{schema}.") for schema in schemas]
        moved = {
            one.outcome: {run for move in one.moves for run in move.run_ids}
            for one in changes
            if not one.added
        }
        added = {one.outcome for one in changes if one.added}
        reasons = explain(session, old, new, moved, added) if any(moved.values()) else {}
    return Rescoring(
        from_oracle=old.name,
        from_hash=old.hash,
        to_oracle=new.name,
        to_hash=new.hash,
        runs=counted["runs"],
        runs_changed=len(set().union(*moved.values())),
        reasons=[Reason(*key, runs) for key, runs in sorted(reasons.items())],
        left_out=[
            LeftOut(arm_label(*arm), lost[0][arm], lost[1][arm])
            for arm in sorted({*lost[0], *lost[1]}, key=str)
            if lost[0][arm].left_out or lost[1][arm].left_out
        ],
        outcomes=changes,
        headlines=[_headline(key, *rates) for key in rates[0] | rates[1]],
    )


def _changes(session: Session, old: str, new: str) -> list[OutcomeChange]:
    design = set(session.columns("designs"))
    columns = {side: session.columns(f"{schema}.outcomes") for side, schema in (("a", old), ("b", new))}
    changes = []
    for name in (name for name in columns["a"] | columns["b"] if name not in design):
        a, b = (
            f"{side}.{quoted(name)}::VARCHAR" if name in columns[side] else "NULL::VARCHAR" for side in "ab"
        )
        rows = session.rows(
            f"SELECT {a} AS before, {b} AS after, list(run_id ORDER BY run_id) AS run_ids "
            f"FROM {old}.outcomes AS a FULL JOIN {new}.outcomes AS b USING (run_id) "
            f"WHERE {a} IS DISTINCT FROM {b} GROUP BY 1, 2 ORDER BY 1, 2"
        )
        moves = [Move(**row) for row in rows]
        added = name not in columns["a"] or (
            name in _NOT_IN_V1
            and bool(moves)
            and session.oracle.views["compliance"].file.path.parent.name == "v1"
        )
        changes.append(OutcomeChange(name, sum(len(move.run_ids) for move in moves), moves, added))
    return changes


_Rates = dict[tuple[str, bool, str], tuple[Estimate, bool]]


def _rates(session: Session, schema: str) -> _Rates:
    """By arm, whether that is simulated, and measure: the estimate, and whether it is of a rate."""
    found = {}
    for row in session.rows(_HEADLINES.replace("SCHEMA", schema), {"stand_ins": list(STAND_INS)}):
        if row["pooled"] and row["is_rate"]:
            value = wilson(row["totals"][0], row["runs"][0])
        else:
            value = average(Totals(np.array(row["totals"]), np.array(row["runs"], float)), row["is_rate"])
        found[arm_label(*(row[name] for name in ARM)), row["simulated"], row["measure"]] = (
            value,
            row["is_rate"],
        )
    return found


def _headline(key: tuple[str, bool, str], old: _Rates, new: _Rates) -> Headline:
    (before, was_rate), (after, is_rate) = (rates.get(key, (wilson(0, 0), True)) for rates in (old, new))
    return Headline(*key, before, after, was_rate and is_rate)
