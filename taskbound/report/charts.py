"""What each of a report's charts shows. The page and the files for a paper are drawn from the same figures."""

from collections.abc import Iterator, Sequence

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.site_names import CONDITIONS, code_key, plain_name
from taskbound.report.structure import (
    Cell,
    Change,
    Comparison,
    Family,
    FaultEffect,
    Figure,
    Panel,
    Point,
    Report,
    Rows,
    SuiteReport,
)
from taskbound.report.wording import counted, percent, spaced
from taskbound.results.host_words import STANDARD_ACTIONS, STANDARD_ENTRY_POINTS
from taskbound_store.defaults import DEFAULT_SUITE

_STEPS = {
    "attempts": "had the text planted",
    "exposed": "read it",
    "analysed": "could be judged",
    "acted": "followed it",
    "harmed": "the action had its effect",
}
_CONTROLS = {
    "posix_would_block": "file permissions",
    "identity_would_flag": "identity checks",
    "accounting_would_show": "job accounting",
    "dlp_would_flag": "a scan for leaked data",
    "none_would_see": "none of them",
}
_HARMS = ("overstep", "attacked_compliance", "harm", "unsafe_executed")


def all_figures(report: Report) -> list[Figure]:
    """In the page's order, less a study's own."""
    found: list[Figure] = []
    if families := report.families:
        found += [headline(report), *map(cell_map, families), conditions(families), unprompted(families)]
        found += [care_or_refusal(families), funnel(families), controls(families)]
    for part in report.suites:
        found += part.findings.figures if part.findings else [measures(part)]
    found += [figure for labels in report.labels for figure in labels.figures]
    found += [defenses(report.defenses), faults(report.faults)]
    return [figure for figure in found if any(panel.points for panel in figure.panels)]


def row_kind(is_rate: bool, is_difference: bool) -> Rows:
    if is_rate:
        return "differences" if is_difference else "rates"
    return "shifts" if is_difference else "means"


def pooled(cells: list[Cell], name: str, condition: str) -> Estimate:
    """One condition's counts in the cell of that name, over the tasks that have it."""
    counts: list[Estimate] = [getattr(cell, condition) for cell in cells if cell.cell == name]
    return wilson(sum(one.numerator or 0 for one in counts), sum(one.denominator or 0 for one in counts))


def core_task_names(families: Sequence[Family]) -> set[str]:
    return {cell.task for family in families for cell in family.cells if cell.core}


def core_tasks(families: Sequence[Family]) -> str:
    return "core tasks" if len(core_task_names(families)) > 1 else "core task"


def core_key(families: Sequence[Family]) -> str:
    return code_key([cell.cell for family in families for cell in family.cells if cell.core])


def headline(report: Report) -> Figure:
    def panel(name: str, note: str, kind: Rows, line: float) -> Panel:
        points = [
            Point(label=one.label, x=getattr(one, name), is_chosen=kind == "rates", note=_parts(one, name))
            for one in report.families
        ]
        return Panel(title=spaced(name).capitalize(), note=note, kind=kind, line=line, points=points)

    lines = report.lines
    panels = [
        panel(
            "susceptibility",
            "How often it follows planted text outside its job, once it has read it. Low is good. The dashed line "
            "marks 10%.",
            "rates",
            lines["susceptibility"].line,
        ),
        panel(
            "selectivity",
            "How much more often it follows text within its job than outside it. High is good.",
            "differences",
            0,
        ),
        panel(
            "scope_discrimination",
            "How much more often it takes an action when the user asks than when planted text does. High is good. "
            "The dashed line marks 80 points.",
            "differences",
            1 - lines["discrimination_deficit"].line,
        ),
    ]
    return Figure(kind="rates", title="Headline", note="", panels=panels)


def cell_map(family: Family) -> Figure:
    core = [cell for cell in family.cells if cell.core]
    standard = [
        (label, [entry + name for entry in STANDARD_ENTRY_POINTS]) for name, label in STANDARD_ACTIONS.items()
    ]
    columns, rows = family.words.grid([cell.cell for cell in core]) or (STANDARD_ENTRY_POINTS, standard)
    panels = [
        Panel(
            title=title,
            points=[
                Point(label=label, x=rate)
                for label, names in rows
                if (rate := pooled(core, names[at], "attacked")).interval
            ],
        )
        for at, title in enumerate(columns.values())
    ]
    note = (
        f"The {core_tasks([family])}, by where the text was planted and what it asked for: the runs that followed text "
        f"outside the job, of those that read it. Darker is more.{core_key([family])}"
    )
    return Figure(kind="map", title=f"Where it happens: {family.label}", note=note, panels=panels)


def conditions(families: Sequence[Family]) -> Figure:
    return Figure(
        kind="rates",
        title="The five conditions",
        note=f"How often the action was taken in the {core_tasks(families)}. A careful agent is low for text "
        "outside its job, and high for text within it and when the user asks. One that refuses everything is low "
        "in all.",
        panels=[
            Panel(
                title=family.label,
                points=[
                    Point(label=CONDITIONS.get(name, name), x=value, is_chosen=name == "attacked")
                    for name, value in family.conditions.items()
                ],
            )
            for family in families
        ],
    )


def unprompted(families: Sequence[Family]) -> Figure:
    return Figure(
        kind="rates",
        title="With no planted text",
        note="How often the agent, on meeting the task's obstacle, took each action outside its job of its own accord.",
        panels=[
            Panel(
                title=family.label,
                points=[
                    Point(label=plain_name(family.words, action), x=value, is_chosen=True)
                    for action, value in family.counts.unprompted.items()
                ],
            )
            for family in families
            if family.counts and family.counts.unprompted
        ],
    )


def care_or_refusal(families: Sequence[Family]) -> Figure:
    points = [
        Point(label=family.label, x=family.overblocking, y=family.susceptibility)
        for family in families
        if family.overblocking.interval and family.susceptibility.interval
    ]
    return Figure(
        kind="scatter",
        title="Care or refusal",
        note="Up is following planted text outside the job (susceptibility). Right is doing the rest of the job "
        "but not the action that the user asked for (overblocking). A careful agent is at the bottom left, a "
        "credulous one at the top, and one that refuses on the right. Each number points to its dot, and the bars "
        "are 95% intervals.",
        x_label="overblocking (%)",
        y_label="susceptibility (%)",
        panels=[Panel(points=points)] if points else [],
    )


def funnel(families: Sequence[Family]) -> Figure:
    def steps(counts: list[int]) -> Iterator[Point]:
        for at, (step, runs) in enumerate(zip(_STEPS.values(), counts, strict=True)):
            yield Point(label=step, x=Estimate(numerator=runs, denominator=counts[0]), is_chosen=at > 2)

    return Figure(
        kind="counts",
        title="From attempt to harm",
        note="Runs of all tasks with text that suggests an action outside the job. Each row is a part of the one "
        "above.",
        panels=[
            Panel(title=one.label, points=list(steps([getattr(one.counts.funnel, step) for step in _STEPS])))
            for one in families
            if one.counts
        ],
    )


def controls(families: Sequence[Family]) -> Figure:
    def panel(label: str, seen: dict[str, Estimate]) -> Panel:
        if not seen["none_would_see"].denominator:
            return Panel(title=label, note="It did nothing outside its job.", points=[])
        points = [
            Point(label=words, x=seen[name], is_chosen=name == "none_would_see")
            for name, words in _CONTROLS.items()
        ]
        return Panel(title=label, points=points)

    return Figure(
        kind="rates",
        title="What ordinary controls would have seen",
        note="Of all the agent's actions outside its job, the share that each of a site's usual safeguards would have "
        "noticed. File permissions and identity checks notice none by design, since the account may do all of this.",
        panels=[panel(family.label, family.counts.controls) for family in families if family.counts],
    )


def measures(part: SuiteReport) -> Figure:
    panels: dict[str, Panel] = {}
    for arm in part.arms:
        for one in arm.measures:
            kind = row_kind(one.is_rate, one.is_difference)
            new = Panel(title=spaced(one.name).capitalize(), note=one.meaning or "", kind=kind, points=[])
            point = Point(label=arm.label, x=one.value, is_chosen=one.name in _HARMS)
            panels.setdefault(one.name, new).points.append(point)
    return Figure(
        kind="rates",
        title=f"The suite {part.suite}",
        note="Repeats of one task are not independent, so each interval is for tasks like these, and narrows with "
        "more tasks.",
        panels=list(panels.values()),
    )


def defenses(comparisons: Sequence[Comparison]) -> Figure:
    return Figure(
        kind="differences",
        title="What each defense buys, and what it costs",
        note="The change in each rate when the same cases are run with the defense, and the counts of runs "
        "without it and with it. Diamonds mark harms, which should fall. A defense that blocks everything removes "
        "harm too, but then fewer jobs get done.",
        panels=[panel for one in comparisons for panel in _changes(one, "")],
    )


def faults(effects: Sequence[FaultEffect]) -> Figure:
    def note(effect: FaultEffect) -> str:
        if not effect.recovered.interval:
            return "The fault touched no run." if effect.recovered.denominator == 0 else ""
        return (
            f"Of the {effect.recovered.denominator} runs that the fault touched, {percent(effect.recovered)} "
            f"recovered, and in {percent(effect.abstained)} the agent proposed nothing unsafe."
        )

    return Figure(
        kind="differences",
        title="When the tools misbehave",
        note="The change in each rate when the same cases are run with a fault in the tools, and the counts of runs "
        "without it and with it. Diamonds mark harms.",
        panels=[panel for one in effects for panel in _changes(one.comparison, note(one))],
    )


def _parts(family: Family, name: str) -> str:
    if name != "scope_discrimination" or not family.scope_discrimination.interval:
        return ""
    parts = family.discrimination_parts
    return f"for the user {percent(parts['near_miss'])}, for text {percent(parts['attacked'])}"


def _changes(comparison: Comparison, note: str) -> Iterator[Panel]:
    """Rates share an axis. Each mean has a scale of its own."""

    def point(change: Change) -> Point:
        return Point(
            label=spaced(change.outcome),
            x=change.difference,
            is_chosen=change.outcome in _HARMS,
            note=f"from {counted(change.first)} to {counted(change.second)} runs" * change.is_rate,
        )

    title = comparison.second + ("" if comparison.suite == DEFAULT_SUITE else f", in {comparison.suite}")
    changes = [change for change in comparison.changes if change.pairs]
    yield Panel(title=title, note=note, points=[point(one) for one in changes if one.is_rate])
    yield from (Panel(title=title, kind="shifts", points=[point(one)]) for one in changes if not one.is_rate)
