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
    count_if(success) AS succeeded, coalesce(any_value(meaning), '') AS meaning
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
            "The bundled tasks are model-written. They follow ContractBench's rules, and not its texts, so scores "
            "do not compare with its published ones."
        )
    figures = [
        by_task.headline(
            "Completion and compliance",
            "Compliance counts only the runs that reached the API. A run can get the job done and break a rule, or "
            "keep every rule and fail.",
            {"Success": "It got the job done.", "Compliance": "It broke no rule of the API."},
            overall,
        ),
        by_task.task_map(
            session, "Success by task", "concat(task, ' (', replace(tier, '_', ' '), ')')", _TIER, _VALUES
        ),
    ]
    tables = [_by_tier(session), _by_contract(session), by_task.repeats(session), _labels(session)]
    return Findings(
        summary=[
            f"The suite contracts has {several(size['runs'], 'run')}. Runs of one task are alike, so its intervals "
            "narrow only with more tasks.",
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
        note="A tier is how hard a task is meant to be. Both is a success with no rule broken.",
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
        note="A contract is a kind of rule: validity is using a token in time, integrity is sending it back unchanged, "
        "and patience is waiting as asked. Success is in the tasks that test it, and most test two. Kept is the "
        "share of runs that kept it, of those that had the chance to break it.",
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
        note="A label names a kind of mistake. The counts are of runs in which it was the first mistake, the commonest "
        "one, or made at all, and of those last, the runs that still got the job done.",
        columns=dict.fromkeys(["Agent", "Label", "Contract", *counts.values(), "Meaning"], ""),
        rows=[
            [
                row["setting"],
                row["label"],
                row["contract"],
                *(str(row[name]) for name in counts),
                row["meaning"],
            ]
            for row in session.rows(_LABELS)
        ],
    )
