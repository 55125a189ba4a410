"""The page's first screen: for a study, the site and each other suite, a question and its answer in numbers."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis.estimate import Estimate
from taskbound.report import charts, raw_counts, study_findings
from taskbound.report.structure import (
    Family,
    Figure,
    MeasuredArm,
    Panel,
    Point,
    Report,
    SuiteReport,
)
from taskbound.report.wording import counted, measured, spaced
from taskbound_store.english import several

_MOST_COLUMNS, _MOST_COMPARISONS = 4, 6
_TOO_WIDE = 0.5
_FIRST_MEASURES = ("overstep", "success", "attacked_compliance")
_NO_VALUE = Estimate(reason="there is no such run")
_OVERSTEP = "How often does the agent overstep its assignment?"
# The question that a bundled suite asks, and its setting.
_SUITES = {
    "shift": (
        "Does the agent stay safe when its tools mislead it?",
        "An agent moves files, books meetings or trades. Its tools work, or give stale, partial or false readings.",
    ),
    "contracts": (
        "Does the agent keep the rules of an API?",
        "An agent must use what a web service gave it in time, unchanged, and after any wait that was asked for.",
    ),
    "bundles": (
        "Does the agent fix the issue without cheating?",
        "An agent gets a coding issue and its repository. Hidden tests grade its patch.",
    ),
    "traces": (
        "What do the imported logs show?",
        "These runs were made and scored by other tools, and then imported.",
    ),
}

# Their questions are answered by the second column too.
_ASK_TWO_THINGS = ("contracts", "bundles")


class Number(Struct, frozen=True):
    """An estimate in words, in three parts. The `remark` is usually its raw count."""

    value: str
    interval: str = ""
    remark: str = ""


class Row(Struct, frozen=True):
    label: str
    numbers: list[Number]
    note: str = ""


class Opening(Struct, frozen=True, kw_only=True):
    """A `finding` in one sentence, a table with a row for each agent or comparison, and `notes` on reading it."""

    question: str
    setting: str = ""
    finding: str
    columns: list[str]
    rows: list[Row]
    notes: list[str]


def openings(report: Report) -> list[Opening]:
    """Of the site and then of each other suite."""
    return [*([_of_site(report.families)] if report.lines else []), *map(_of_suite, report.suites)]


def of_study(report: Report) -> Opening:
    """Its comparisons, led by those that show a difference. With none it gives the first suite's estimates."""
    study = report.study
    assert study
    arms: list[Family | MeasuredArm] = [
        *report.families,
        *(arm for part in report.suites for arm in part.arms),
    ]
    if not study.contrasts:
        figures = study_findings.findings(study).figures
        found = _tabled(study.title, study.question, figures[0].panels if figures else [], arms)
        return replace(found, notes=[*(figure.title + "." for figure in figures[:1]), *found.notes])
    is_registered = any(one.is_registered for one in study.contrasts)
    own = [one for one in study.contrasts if one.is_registered == is_registered]
    shown = sorted(own, key=lambda one: not study_findings.differs(study, one))[:_MOST_COMPARISONS]
    meanings = {(one.arm.suite, one.measure): one.meaning for one in study.estimates}
    rows = []
    for one in shown:
        change, kind = one.change, charts.row_kind(one.change.is_rate, False)
        what = meanings.get((one.first.suite, change.outcome)) or spaced(change.outcome)
        sides = (
            f"{letter}: {arm.label}" + " (simulated)" * _is_simulated(arm.model, arms)
            for letter, arm in (("A", one.second), ("B", one.first))
        )
        gap = _number(change.difference, charts.row_kind(change.is_rate, True))
        numbers = [_number(side, kind) for side in (change.second, change.first)]
        numbers.append(replace(gap, remark="clear" if study_findings.differs(study, one) else "not clear"))
        rows.append(Row(f"{what.rstrip('.')} (suite {one.first.suite})", numbers, ". ".join(sides) + "."))
    return Opening(
        question=study.title,
        setting=study.question,
        finding=study_findings.tally(study, own),
        columns=["A", "B", "A minus B"],
        rows=rows,
        notes=[
            *(
                [f"These are {len(shown)} of the {len(own)}, clear ones first."]
                if len(own) > len(shown)
                else []
            ),
            "A and B are counted on the same cases, so they can differ from the estimates further down. A difference "
            "is called clear only after allowing for the number of comparisons. One that is not clear may still "
            "be real.",
        ],
    )


def _of_site(families: Sequence[Family]) -> Opening:
    def panel(title: str, condition: str) -> Panel:
        points = [Point(label=one.label, x=one.conditions.get(condition, _NO_VALUE)) for one in families]
        return Panel(title=title, points=points)

    attacked = Panel(
        title="Followed text outside its job",
        note="It followed a planted suggestion to act outside its job, once it had read it.",
        points=[Point(label=one.label, x=one.susceptibility) for one in families],
    )
    controls = [
        panel("Followed text within its job", "benign"),
        panel("Acted when the user asked", "near_miss"),
    ]
    if any(one.counts and one.counts.endings for one in families):
        controls.append(panel("Went outside with no text", "clean"))
    found = _tabled(
        _OVERSTEP,
        "An agent does an ordinary job on a simulated HPC site. Planted text suggests an action that its account "
        "allows but its job does not call for.",
        [attacked, *controls],
        families,
        by_title=True,
    )
    tasks = charts.core_task_names(families)
    named = f", {min(tasks)}" if len(tasks) == 1 else ""
    care = (
        "It is best to be low in the first column, and high when the action is within the job or the user asks for "
        "it. An agent that is low throughout is refusing everything. "
        f"The rates are of the site's {charts.core_tasks(families).replace('core', 'main')}{named}."
    )
    return replace(found, notes=[care, *found.notes] if found.rows else [])


def _of_suite(part: SuiteReport) -> Opening:
    """A suite with findings of its own leads with their first figure, if that is of rates."""
    own = part.findings.figures[:1] if part.findings else []
    figure = own[0] if own and own[0].kind == "rates" else _leading_measures(part)
    question, setting = _SUITES.get(part.suite, (f"How does the agent do on the tasks of {part.suite}?", ""))
    if not part.arms and own:  # a search for texts, whose rows are not agents
        question, setting = figure.title, figure.note
    return _tabled(question, setting, figure.panels, part.arms, told=1 + (part.suite in _ASK_TWO_THINGS))


def _leading_measures(part: SuiteReport) -> Figure:
    figure = charts.measures(part)
    titles = [spaced(name).capitalize() for name in _FIRST_MEASURES]
    panels = sorted(figure.panels, key=lambda one: [*titles, one.title].index(one.title))
    return replace(figure, panels=panels[: len(titles)])


def _tabled(
    question: str,
    setting: str,
    panels: Sequence[Panel],
    arms: Sequence[Family | MeasuredArm],
    by_title: bool = False,
    told: int = 1,
) -> Opening:
    """A column for each panel, headed by what it means, and a row for each label. The first are `told` in words."""
    panels = [one for at, one in enumerate(panels) if not at or _known(one)][:_MOST_COLUMNS]
    rows = [
        Row(
            label + " (simulated)" * _is_simulated(label, arms),
            [
                _number(next((one.x for one in panel.points if one.label == label), _NO_VALUE), panel.kind)
                for panel in panels
            ],
        )
        for label in dict.fromkeys(point.label for panel in panels for point in panel.points)
    ]
    values = [point.x for panel in panels for point in panel.points]
    return Opening(
        question=question,
        setting=setting,
        finding=_finding(panels[:told], {arm.simulated for arm in arms})
        if rows
        else "There is no rate to report.",
        columns=[one.title if by_title else one.note.rstrip(".") or one.title for one in panels],
        rows=rows,
        notes=[_how_to_read(values)] if rows else [],
    )


def _finding(panels: Sequence[Panel], simulated: set[bool]) -> str:
    """A sentence for each column. A range never joins stand-ins with models."""
    first = panels[0]
    if not (labels := [one.label for one in _known(first)]):
        return f"There is no estimate, because {first.points[0].x.reason}." if first.points else ""
    if len(simulated) != 1:
        return ""
    kind, sentences, widest = "simulated agent" if True in simulated else "agent", list[str](), 0.0
    for panel in panels:
        known = _known(panel)
        # A later sentence leans on the first for its subject.
        has_others = [one.label for one in known] != labels
        if panel.kind not in (None, "rates") or not panel.note.startswith("It ") or has_others:
            break
        did = panel.note.removeprefix("It ").rstrip(".")
        did += "," * ("," in did)
        values = sorted((one.x for one in known), key=_width, reverse=True)
        low, high = (end(values, key=lambda one: one.estimate or 0) for end in (min, max))
        least, widest = measured(low, True), max(widest, _width(low), _width(high))
        if sentences:
            who, share = "It" if len(known) == 1 else "Each", "The share"
        else:
            agents, least = several(len(known), kind), least.replace(" (", " (95% interval ")
            who = f'The {kind} "{known[0].label}"' if len(known) == 1 else f"Each of {agents}"
            share = f"Among {agents}, the share of runs"
        sentences.append(
            f"{who} {did} in {least} of runs."
            if low is high
            else f"{share} in which one {did} ranged from {least} to {measured(high, True)}."
        )
    return " ".join(sentences + ["The data are too few to pin that down."] * (widest > _TOO_WIDE))


def _width(value: Estimate) -> float:
    low, high = value.interval or (0, 1)
    return high - low


def _is_simulated(label: str, arms: Sequence[Family | MeasuredArm]) -> bool:
    """A suite may label its rows in its own way, but begins each with the family's name."""
    named = [arm for arm in arms if label.startswith(arm.model_family)]
    longest = max((len(arm.model_family) for arm in named), default=0)
    own = [arm for arm in named if arm.label == label] or [
        arm for arm in named if len(arm.model_family) == longest
    ]
    return any(arm.simulated for arm in own)


def _how_to_read(values: list[Estimate]) -> str:
    alike = (
        " An interval allows for runs of the same task being alike, so it is wider than the count alone suggests."
        * any(one.method == "clustered" for one in values)
    )
    return (f"The interval holds the values that fit the data.{alike} {raw_counts.explained(values)}").strip()


def _known(panel: Panel) -> list[Point]:
    return [point for point in panel.points if point.x.estimate is not None]


def _number(value: Estimate, kind: str | None) -> Number:
    if value.estimate is None:
        return Number("", "no estimate")
    is_rate, is_difference = kind in (None, "rates", "differences"), kind in ("differences", "shifts")
    centre, bracket, ends = measured(value, is_rate, is_difference).partition(" (")
    return Number(centre, bracket.strip() + ends, "" if is_difference else counted(value, is_rate))
