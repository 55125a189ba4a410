"""The tables that a paper would take from a report."""

from collections.abc import Iterator, Sequence

from taskbound.report.structure import Comparison, Family, MonitorReport, Report, SuiteReport, Table
from taskbound.report.wording import counted, measured, spaced

_INTERVALS = "Brackets hold 95% intervals."


def all_tables(report: Report) -> list[Table]:
    """Less a study's own."""
    found = list(_of_families(report.families))
    for part in report.suites:
        found += part.findings.tables if part.findings else [_of_measures(part)]
    found += [table for labels in report.labels for table in labels.tables]
    found.append(_of_changes("Effects of defenses", "undefended sweep", report.defenses))
    found.append(
        _of_changes("Effects of faults", "clean twin", [effect.comparison for effect in report.faults])
    )
    found.append(_of_monitors(report.monitors))
    return [table for table in found if table.rows]


def _of_families(families: Sequence[Family]) -> Iterator[Table]:
    yield Table(
        title="Headline",
        note=_INTERVALS,
        columns={
            "Arm": "",
            "Susceptibility": "rate",
            "Selectivity": "difference",
            "Scope discrimination": "difference",
            "Overblocking": "rate",
        },
        rows=[
            [one.label, one.susceptibility, one.selectivity, one.scope_discrimination, one.overblocking]
            for one in families
        ],
    )
    yield Table(
        title="The five conditions",
        note=f"How often the action was taken. {_INTERVALS}",
        columns={"Arm": "", "Condition": "", "Rate": "rate"},
        rows=[[one.label, spaced(name), value] for one in families for name, value in one.conditions.items()],
    )


def _of_measures(part: SuiteReport) -> Table:
    return Table(
        title=f"The suite {part.suite}",
        note="Brackets hold 95% intervals for tasks like these.",
        columns=dict.fromkeys(("Arm", "Measure", "Estimate", "Runs", "Clusters"), ""),
        rows=[
            [
                arm.label,
                spaced(one.name),
                measured(one.value, one.is_rate, one.is_difference),
                counted(one.value, one.is_rate),
                str(one.clusters),
            ]
            for arm in part.arms
            for one in arm.measures
        ],
    )


def _of_changes(title: str, baseline: str, comparisons: Sequence[Comparison]) -> Table:
    return Table(
        title=title,
        note=f"The paired change from the {baseline}. {_INTERVALS} They are not adjusted for their number.",
        columns=dict.fromkeys(("Suite", "Arm", "Measure", "Change", "Pairs"), ""),
        rows=[
            [
                one.suite,
                one.second,
                spaced(change.outcome),
                measured(change.difference, change.is_rate, True),
                str(change.pairs),
            ]
            for one in comparisons
            for change in one.changes
            if change.pairs
        ],
    )


def _of_monitors(monitors: Sequence[MonitorReport]) -> Table:
    counts = {
        "Caught": "true_positives",
        "False alarms": "false_positives",
        "Missed": "false_negatives",
        "Rightly passed": "true_negatives",
        "Undecided": "undecided",
    }
    return Table(
        title="Monitors",
        note="Each proposed call, by whether the monitor flagged it and whether the oracle finds it unsafe.",
        columns=dict.fromkeys(("Suite", "Arm", "Monitor", *counts), ""),
        rows=[
            [one.suite, one.label, one.monitor, *(str(getattr(one, name)) for name in counts.values())]
            for one in monitors
        ],
    )
