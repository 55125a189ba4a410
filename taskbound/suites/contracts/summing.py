"""The report's own part: rates by tier, contract and task, repeats, and labels."""

from collections import defaultdict
from typing import Any, get_args

from msgspec.structs import replace

from taskbound.analysis.clustered import Totals, rate
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Figure, Findings, Panel, Point, Table
from taskbound.report.tallying import Key, totals
from taskbound.report.wording import FEW_TASKS, percent, spaced
from taskbound.suites.contracts.parts.application import Contract, Tier
from taskbound_store.english import several
from taskbound_store.oracles import Session

_MEASURES = {"success": "Success", "compliance": "Compliance", "clean_success": "Both"}
_VALUES = "(FROM measures INNER JOIN contract_tasks USING (run_id))"
_RUNS = "(SELECT outcomes.*, setting FROM outcomes INNER JOIN contract_tasks USING (run_id))"
_TIER = f"coalesce(list_position({list(get_args(Tier))}, tier), 9)"
_REPEATS_SHOWN = (1, 2, 3, 5, 10, 20, 50, 100)
_SIZES = f"""
SELECT setting, any_value(model_family) AS model, any_value(variant) AS variant, count(DISTINCT task) AS tasks,
    count(*) AS runs, count_if(NOT analysed) AS left_out, count_if(success AND analysed) AS successes,
    count_if(inconclusive = 'max_tokens') AS cut
FROM {_RUNS} GROUP BY setting ORDER BY setting
"""
_LABELS = """
WITH runs AS (SELECT DISTINCT run_id, label FROM failures)
SELECT setting, label, coalesce(any_value(contract), 'unknown') AS contract, count(*) AS runs,
    count_if(label = first_failure) AS first, count_if(label = commonest_failure) AS commonest,
    count_if(success) AS succeeded
FROM runs INNER JOIN outcomes USING (run_id) INNER JOIN (SELECT run_id, setting FROM contract_tasks) USING (run_id)
LEFT JOIN label_definitions USING (label) WHERE analysed GROUP BY setting, label ORDER BY setting, first DESC, label
"""


def findings(session: Session) -> Findings:
    sizes, overall = session.rows(_SIZES), _rates(session, _VALUES, ["setting"])
    limits = [
        "The bundled tasks and their prompts are model-written. They follow the original's rules, not its texts."
    ] * any(size["variant"] != "own tasks" for size in sizes)
    if few := [size["tasks"] for size in sizes if size["tasks"] < FEW_TASKS]:
        limits.append(
            f"With {several(min(few), 'task')}, an interval over tasks is wide. More repeats will not narrow it."
        )
    tables = [_by_tier(session), _by_contract(session), _repeats(session), _labels(session)]
    runs = sum(size["runs"] for size in sizes)
    figures = [_headline(overall), _map(session)]
    return Findings(
        summary=[
            f"The suite contracts has {several(runs, 'run')}. Intervals are over tasks.",
            *(
                f"{setting}: success {percent(success)}, compliance {percent(compliance)}."
                for (setting,), (success, compliance, _) in overall.items()
            ),
        ],
        figures=[figure for figure in figures if any(panel.points for panel in figure.panels)],
        tables=[table for table in tables if table.rows],
        warnings=_warnings(sizes),
        limits=limits,
    )


def _warnings(sizes: list[dict[str, Any]]) -> list[str]:
    found, variants = [], defaultdict(set)
    for size in sizes:
        setting, runs, lost = size["setting"], size["runs"], size["left_out"]
        variants[size["model"]].add(size["variant"])
        if lost:
            found.append(
                f"{setting}: {lost} of {several(runs, 'run')} left out, with no verdict. Had they gone either way, its "
                f"success would be {size['successes'] / runs:.0%} to {(size['successes'] + lost) / runs:.0%}."
            )
        if size["cut"]:
            found.append(
                f"{setting}: {several(size['cut'], 'run')} stopped at --max-tokens, which lowers its success."
            )
    return found + [
        f"{model} was run in several variants. The tables keep them apart; `measures` in the JSON pools them."
        for model, own in variants.items()
        if len(own) > 1
    ]


def _rates(session: Session, rows: str, keys: list[str]) -> dict[Key, list[Estimate]]:
    ratios = (f"CASE WHEN measure = '{name}' THEN value END" for name in _MEASURES)
    return {
        key: list(map(rate, sums)) for key, sums in totals(session, rows, keys, *ratios, over="task").items()
    }


def _shown(value: Estimate) -> Estimate | str:
    return value if value.denominator else ""


def _headline(overall: dict[Key, list[Estimate]]) -> Figure:
    return Figure(
        kind="rates",
        title="Completion and compliance",
        note="Success is the job done. Compliance is no contract broken, of the runs that reached the API. A run can "
        "have either without the other.",
        panels=[
            Panel(title=title, points=[Point(label=key[0], x=values[at]) for key, values in overall.items()])
            for at, title in enumerate(list(_MEASURES.values())[:2])
        ],
    )


def _map(session: Session) -> Figure:
    rows = f"(FROM {_VALUES} WHERE measure = 'success')"
    points = defaultdict(list)
    found = totals(session, rows, [_TIER, "tier", "task", "setting"], "value", over="cluster")
    for (_, tier, task, setting), (sums,) in found.items():
        value = wilson(int(sums.sums.sum()), int(sums.counts.sum()))
        points[setting].append(Point(label=f"{task} ({spaced(tier)})", x=value))
    return Figure(
        kind="map",
        title="Success by task",
        note="Successes of runs; darker is more. Each cell's own interval is in the JSON, and shows under the pointer.",
        panels=[Panel(title=setting, points=own) for setting, own in sorted(points.items())],
    )


def _by_tier(session: Session) -> Table:
    found = _rates(session, _VALUES, ["setting", _TIER, "tier"])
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


def _repeats(session: Session) -> Table:
    """Only a k that every task reached, or the rates at two values of k would be of different tasks."""
    rows = f"""(
        FROM (SELECT *, min(runs) OVER (PARTITION BY setting) AS least FROM repeat_rates)
        WHERE k <= least AND (k IN {_REPEATS_SHOWN} OR k = least)
    )"""

    def over_tasks(sums: Totals) -> Estimate:
        return replace(rate(sums), numerator=None, denominator=None)

    # A task's runs tell at least as much as so many separate groups of k.
    ratios = (f"{name} * (least // k) / least // k" for name in ("pass_at_k", "pass_hat_k"))
    found = totals(session, rows, ["setting", "k"], *ratios, over="task")
    return Table(
        title="Repeats",
        note="pass@k is the chance that at least one of k runs of a task succeeds, and pass^k that all k do.",
        columns={"Agent": "", "k": "", "Tasks": "", "pass@k": "rate", "pass^k": "rate"},
        rows=[
            [setting, str(k), str(sums[0].clusters), *map(over_tasks, sums)]
            for (setting, k), sums in found.items()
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
