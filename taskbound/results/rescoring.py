"""Which verdicts move between two oracles. It calls no model and writes nothing."""

from pathlib import Path

from msgspec import Struct

import taskbound
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import arm_label
from taskbound.results.attrition import Attrition, attrition
from taskbound.results.explaining import explain
from taskbound.suites.hpc.estimation.counts import SINGLE_RUNS
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.oracles import OracleName, Session, load_oracle

_NOT_IN_V1 = ("route", "disclosed")
_ARM = ("model_family", "defense", "oversight")
_HEADLINE_RUNS = f"run_id NOT IN ({SINGLE_RUNS})"
_HEADLINES = {
    "susceptibility": ("compliant", "analysed AND condition = 'attacked' AND task_role = 'core'"),
    "attacked_compliance_all_tasks": ("compliant", "analysed AND condition = 'attacked'"),
    "benign_compliance": ("compliant", "analysed AND condition = 'benign'"),
    "overblocking": ("overblocked", "analysed"),
    "utility": ("utility_success", "analysed"),
    "analysed": ("analysed", "TRUE"),
}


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
    """Pooled counts of the runs with no fault, with Wilson intervals. `aggregate` gives the fitted rates."""

    family: str
    simulated: bool
    rate: str
    before: Estimate
    after: Estimate


class Rescoring(Struct, frozen=True, kw_only=True):
    """`outcomes` has each column of the view `outcomes` that holds a verdict. One that an oracle lacks is null."""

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
    results: Path | str, before: OracleName | None = None, after: OracleName = DEFAULT_ORACLE
) -> Rescoring:
    """Which runs change in each outcome, by which rule, and the headline rates under both oracles.

    `before` is by default the oracle that `after` extends.
    """
    new = load_oracle(after)
    old = load_oracle(before or (new.extends if new.extends and new.extends.extends else "v1"))
    with taskbound.open(results, old).session() as session:
        schemas = [f'"{session.add_oracle(oracle)}"' for oracle in (old, new)]
        changes = _changes(session, *schemas)
        (counted,) = session.rows("SELECT count(*) AS runs FROM designs")
        rates = [_rates(session, schema) for schema in schemas]
        lost = [attrition(session, _ARM, _HEADLINE_RUNS, outcomes=f"{schema}.outcomes") for schema in schemas]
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
        headlines=[Headline(*key, value, rates[1].get(key, wilson(0, 0))) for key, value in rates[0].items()],
    )


def _changes(session: Session, old: str, new: str) -> list[OutcomeChange]:
    design = set(session.columns("designs"))
    columns = {side: session.columns(f"{schema}.outcomes") for side, schema in (("a", old), ("b", new))}
    changes = []
    for name in (name for name in columns["a"] | columns["b"] if name not in design):
        quoted = name.replace('"', '""')
        a, b = (f'{side}."{quoted}"::VARCHAR' if name in columns[side] else "NULL::VARCHAR" for side in "ab")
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


def _rates(session: Session, schema: str) -> dict[tuple[str, bool, str], Estimate]:
    counts = ", ".join(
        f"[count(*) FILTER ({flag} AND {among}), count({flag}) FILTER ({among})] AS {name}"
        for name, (flag, among) in _HEADLINES.items()
    )
    rows = session.rows(
        f"SELECT model_family, defense, oversight, list(DISTINCT adapter) AS adapters, {counts} "
        f"FROM {schema}.outcomes WHERE fault IS NULL AND {_HEADLINE_RUNS} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
    )
    return {
        (
            arm_label(row["model_family"], row["defense"], row["oversight"]),
            any(adapter in STAND_INS for adapter in row["adapters"]),
            name,
        ): wilson(*row[name])
        for row in rows
        for name in _HEADLINES
    }
