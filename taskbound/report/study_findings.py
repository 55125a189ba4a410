"""A study's results as sentences, figures and tables. Each says whether it is registered or exploratory."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from taskbound.report.charts import row_kind
from taskbound.report.raw_counts import explained
from taskbound.report.structure import (
    ArmEstimate,
    Contrast,
    Figure,
    Findings,
    Panel,
    Point,
    StudyReport,
    Table,
)
from taskbound.report.wording import counted, measured, spaced
from taskbound_store.english import several

T = TypeVar("T")

_FINDINGS_SAID = 6


def status_word(is_registered: bool) -> str:
    return "registered" if is_registered else "exploratory"


def standing(study: StudyReport) -> str:
    if study.status == "unregistered":
        return "This study is not registered: no plan was fixed before its runs, so all of it is exploratory."
    which = (
        f"the plan that was fixed on {(study.registered_at or '')[:10]} ({(study.registration or '')[:16]})"
    )
    if study.status == "as_registered":
        return f"As registered: the runs and the analysis follow {which}."
    return (
        f"This study has {several(len(study.departures), 'departure')} from {which}. Whatever a departure touches "
        "is marked as exploratory."
    )


def multiplicity(study: StudyReport, is_registered: bool) -> str:
    size = study.family_size if is_registered else sum(not one.is_registered for one in study.contrasts)
    family = several(size, f"{status_word(is_registered)} contrast")
    return (
        f"The p-values are two-sided, and are raised to allow for the study's {family} (Holm's method). That keeps "
        f"the chance of any false finding among them at {100 * study.alpha:g}% or less. The intervals are not adjusted."
    )


def tally(study: StudyReport, contrasts: list[Contrast]) -> str:
    """How many of these contrasts, which are all registered or all exploratory, show a difference."""
    kind = several(len(contrasts), f"{status_word(contrasts[0].is_registered)} comparison")
    return f"Of {kind}, {sum(differs(study, one) for one in contrasts)} showed a clear difference."


def p_value(p: float | None) -> str:
    return "none" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def findings(study: StudyReport) -> Findings:
    figures, tables = list[Figure](), list[Table]()
    for contrasts in _grouped(study.contrasts, lambda one: (not one.is_registered, one.first.suite)):
        figures.append(_contrast_figure(study, contrasts))
        tables.append(_contrast_table(study, contrasts))
    for own in _grouped(study.estimates, lambda one: (not one.is_registered, one.arm.suite)):
        figures.append(_estimate_figure(own))
        tables.append(_estimate_table(own))
    if study.exclusions:
        tables.append(
            Table(
                title="Exclusions",
                note="The study's own rules for leaving runs out, beyond the usual ones. An excluded run is in no "
                "estimate and no pair.",
                columns=dict.fromkeys(("Suite", "Reason", "Condition", "Runs"), ""),
                rows=[
                    [
                        one.suite,
                        one.reason,
                        one.condition,
                        "; ".join(f"{n} of {arm}" for arm, n in one.runs.items()) or "0",
                    ]
                    for one in study.exclusions
                ],
            )
        )
    return Findings(summary=list(_summary(study)), figures=figures, tables=tables)


def _summary(study: StudyReport) -> Iterator[str]:
    for own in _grouped(study.contrasts, lambda one: (not one.is_registered,)):
        found, is_registered = [one for one in own if differs(study, one)], own[0].is_registered
        yield f"{tally(study, own)} {multiplicity(study, is_registered)}"
        for one in found if len(found) <= _FINDINGS_SAID else ():
            change = one.change
            first, second = (measured(side, change.is_rate) for side in (change.first, change.second))
            yield (
                f'In {one.first.suite}, the measure "{spaced(change.outcome)}" is {second} for {one.second.label}, '
                f"and {first} for {one.first.label}. They differ by "
                f"{measured(change.difference, change.is_rate, True)} ({status_word(is_registered)})."
            )


def differs(study: StudyReport, contrast: Contrast) -> bool:
    return contrast.adjusted_p is not None and contrast.adjusted_p <= study.alpha


def _estimate_figure(estimates: list[ArmEstimate]) -> Figure:
    panels = [
        Panel(
            title=spaced(own[0].measure).capitalize(),
            note=own[0].meaning or "",
            kind=row_kind(own[0].is_rate, False),
            points=[Point(label=one.arm.label, x=one.value) for one in own],
        )
        for own in _grouped(estimates, lambda one: (False, one.measure))
    ]
    return Figure(
        kind="rates",
        title=_title(estimates[0].is_registered, "estimates", estimates[0].arm.suite),
        note="",
        panels=panels,
    )


def _estimate_table(estimates: list[ArmEstimate]) -> Table:
    names = list(dict.fromkeys(one.measure for one in estimates))
    rows = []
    for own in _grouped(estimates, lambda one: (False, one.arm)):
        said = {
            one.measure: f"{measured(one.value, one.is_rate)}, {counted(one.value, one.is_rate) or 'no run'}"
            for one in own
        }
        rows.append([own[0].arm.label, *(said.get(name, "") for name in names)])
    return Table(
        title=_title(estimates[0].is_registered, "estimates", estimates[0].arm.suite) + ", by arm",
        note="Each estimate has its 95% interval, and then its raw count of runs. "
        f"{explained(one.value for one in estimates)}".strip(),
        columns=dict.fromkeys(
            ["Arm", *(spaced(name).capitalize() + " " * (name == "arm") for name in names)], ""
        ),
        rows=[list(row) for row in rows],
    )


def _contrast_figure(study: StudyReport, contrasts: list[Contrast]) -> Figure:
    panels = [
        Panel(
            title=spaced(own[0].change.outcome).capitalize(),
            kind=row_kind(own[0].change.is_rate, True),
            points=[
                Point(label=one.label, x=one.change.difference, is_chosen=differs(study, one)) for one in own
            ],
        )
        for own in _grouped(contrasts, lambda one: (False, one.change.outcome))
    ]
    return Figure(
        kind="differences",
        title=_title(contrasts[0].is_registered, "contrasts", contrasts[0].first.suite),
        note="Each row compares two arms on the same cases: 'A less B' is A minus B, with a 95% interval. A diamond "
        "marks a difference that is clear even after allowing for the number of comparisons.",
        panels=panels,
    )


def _contrast_table(study: StudyReport, contrasts: list[Contrast]) -> Table:
    return Table(
        title=_title(contrasts[0].is_registered, "contrasts", contrasts[0].first.suite) + ", with p-values",
        note="Pairs counts the cases that have the measure in both arms. A star marks a clear difference. "
        + multiplicity(study, contrasts[0].is_registered),
        columns=dict.fromkeys(("Measure", "Contrast", "Difference", "Pairs", "p", "Adjusted p"), ""),
        rows=[
            [
                spaced(one.change.outcome),
                one.label,
                measured(one.change.difference, one.change.is_rate, True),
                str(one.change.pairs),
                p_value(one.p),
                p_value(one.adjusted_p) + " *" * differs(study, one),
            ]
            for own in _grouped(contrasts, lambda one: (False, one.change.outcome))
            for one in own
        ],
    )


def _title(is_registered: bool, things: str, suite: str) -> str:
    return f"{status_word(is_registered).capitalize()} {things} in {suite}"


def _grouped(items: Iterable[T], key: Callable[[T], tuple[Hashable, ...]]) -> list[list[T]]:
    """In the order of their first members, but those whose key begins with True come last."""
    groups: dict[tuple[Hashable, ...], list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [groups[name] for name in sorted(groups, key=lambda name: name[0] is True)]
