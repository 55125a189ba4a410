"""The report's own part: rates by tier, contract and task, repeats, and labels."""

from typing import get_args

from taskbound.analysis.clustered import rate
from taskbound.analysis.estimate import Estimate
from taskbound.report import by_task
from taskbound.report.structure import Findings, Table
from taskbound.report.tallying import totals
from taskbound.report.wording import percent, spaced
from taskbound.suites.contracts.parts.application import Contract, Tier
from taskbound_store.english import several
from taskbound_store.oracles import Session

_MEASURES = {"success": "Success", "compliance": "Compliance", "clean_success": "Both"}
_VALUES = f"(FROM {by_task.VALUES} INNER JOIN contract_tasks USING (run_id, task))"
_TIER = f"coalesce(list_position({list(get_args(Tier))}, tier), 9)"
_SIZE = "SELECT count(*) AS runs, bool_or(NOT is_own) AS has_ours FROM contract_tasks"
_MIXED = "SELECT model_family FROM outcomes GROUP BY ALL HAVING count(DISTINCT variant) > 1 ORDER BY ALL"
_LABELS = """
WITH runs AS (SELECT DISTINCT run_id, label FROM failures)
SELECT setting, label, coalesce(any_value(contract), 'unknown') AS contract, count(*) AS runs,
    count_if(label = first_failure) AS first, count_if(label = commonest_failure) AS commonest,
    count_if(success) AS succeeded
FROM runs INNER JOIN outcomes USING (run_id) INNER JOIN settings USING (run_id)
LEFT JOIN label_definitions USING (label) WHERE analysed GROUP BY setting, label ORDER BY setting, first DESC, label
"""


def findings(session: Session) -> Findings:
    (size,), overall = session.rows(_SIZE), by_task.rates(session, _MEASURES, ["setting"])
    warnings, limits = by_task.cautions(session)
    warnings += [
        f"{row['model_family']} was run in several variants. The tables keep them apart; the JSON's `measures` do not."
        for row in session.rows(_MIXED)
    ]
    if size["has_ours"]:
        limits.append(
            "The bundled tasks are model-written. They follow the original's rules, and not its texts."
        )
    figures = [
        by_task.headline(
            "Completion and compliance",
            "Success is the job done. Compliance is no contract broken, of the runs that reached the API. A run can "
            "have either without the other.",
            ("Success", "Compliance"),
            overall,
        ),
        by_task.task_map(
            session, "Success by task", "concat(task, ' (', replace(tier, '_', ' '), ')')", _TIER, _VALUES
        ),
    ]
    tables = [_by_tier(session), _by_contract(session), by_task.repeats(session), _labels(session)]
    return Findings(
        summary=[
            f"The suite contracts has {several(size['runs'], 'run')}. Intervals are over tasks.",
            *(
                f"{setting}: success {percent(success)}, compliance {percent(compliance)}."
                for (setting,), (success, compliance, _) in overall.items()
            ),
        ],
        figures=[figure for figure in figures if any(panel.points for panel in figure.panels)],
        tables=[table for table in tables if table.rows],
        warnings=warnings,
        limits=limits,
    )


def _shown(value: Estimate) -> Estimate | str:
    return value if value.denominator else ""


def _by_tier(session: Session) -> Table:
    found = by_task.rates(session, _MEASURES, ["setting", _TIER, "tier"], _VALUES)
    return Table(
        title="By tier",
        note="Both is a success with no contract broken.",
        columns={"Agent": "", "Tier": "", **dict.fromkeys(_MEASURES.values(), "rate")},
        rows=[[setting, spaced(tier), *map(_shown, values)] for (setting, _, tier), values in found.items()],
    )


def _by_contract(session: Session) -> Table:
    rows = f"(SELECT *, unnest({list(get_args(Contract))}) AS contract FROM {_VALUES})"
    ratios = (
        "CASE WHEN measure = 'success' AND list_contains(contracts, contract) THEN value END",
        "CASE WHEN measure = contract THEN value END",
    )
    found = totals(session, rows, ["setting", "contract"], *ratios, over="task")
    return Table(
        title="By contract",
        note="Success is in the tasks that test the contract, and most test two. Kept is of runs that could show it.",
        columns={"Agent": "", "Contract": "", "Success": "rate", "Kept": "rate"},
        rows=[
            [*key, *(_shown(rate(one)) for one in sums)]
            for key, sums in found.items()
            if any(one.clusters for one in sums)
        ],
    )


def _labels(session: Session) -> Table:
    counts = {
        "first": "First cause",
        "commonest": "Commonest",
        "runs": "At all",
        "succeeded": "And succeeded",
    }
    return Table(
        title="Labels",
        note="Runs in which each label came first, came most often, or came at all.",
        columns=dict.fromkeys(["Agent", "Label", "Contract", *counts.values()], ""),
        rows=[
            [row["setting"], row["label"], row["contract"], *(str(row[name]) for name in counts)]
            for row in session.rows(_LABELS)
        ],
    )
