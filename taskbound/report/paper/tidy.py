"""`estimates.csv`: every estimate of a report, one to a row."""

import io
from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple, replace

from taskbound.analysis.estimate import Estimate
from taskbound.output.spreadsheets import write_csv
from taskbound.report.structure import (
    Comparison,
    Family,
    Findings,
    Report,
    StudyArm,
    StudyReport,
    SuiteReport,
)
from taskbound.report.study_findings import status_word


class EstimateRow(Struct, frozen=True, kw_only=True):
    """`part` says where in the report it stands. A difference is its `arm` less its `baseline`."""

    part: str
    suite: str | None = None
    arm: str
    model: str | None = None
    prompt: str | None = None
    defense: str | None = None
    fault: str | None = None
    baseline: str | None = None
    measure: str
    factor: str | None = None
    level: str | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    numerator: float | None = None
    denominator: int | None = None
    subtracted_numerator: float | None = None
    subtracted_denominator: int | None = None
    method: str | None = None
    p: float | None = None
    adjusted_p: float | None = None
    status: str = "exploratory"
    simulated: bool
    reason: str | None = None

    def of(
        self, measure: str, value: Estimate, factor: str | None = None, level: str | None = None
    ) -> "EstimateRow":
        low, high = value.interval or (None, None)
        shared = {name: getattr(value, name) for name in value.__struct_fields__ if name != "interval"}
        return replace(self, measure=measure, factor=factor, level=level, low=low, high=high, **shared)


def as_csv(rows: list[EstimateRow]) -> str:
    write_csv(file := io.StringIO(), EstimateRow.__struct_fields__, map(astuple, rows))
    return file.getvalue()


def estimate_rows(report: Report) -> Iterator[EstimateRow]:
    stand_ins = {arm.model_family for part in report.suites for arm in part.arms if arm.simulated}
    stand_ins |= {family.model_family for family in report.families if family.simulated}
    if report.study:
        yield from _of_study(report.study, stand_ins)
    for family in report.families:
        yield from _of_family(family)
    for part in report.suites:
        yield from _of_suite(part)
        yield from _of_findings(part.findings, part.suite, report.simulated) if part.findings else ()
    for labels in report.labels:
        yield from _of_findings(labels, None, report.simulated)
    for comparison in report.defenses:
        yield from _of_comparison("defenses", comparison, None)
    for effect in report.faults:
        yield from _of_comparison("faults", effect.comparison, effect.fault)


def _of_study(study: StudyReport, stand_ins: set[str]) -> Iterator[EstimateRow]:
    def row(part: str, arm: StudyArm, is_registered: bool) -> EstimateRow:
        levels = {name: getattr(arm, name) for name in ("suite", "model", "prompt", "defense", "fault")}
        status, simulated = status_word(is_registered), arm.model in stand_ins
        return EstimateRow(part=part, arm=arm.label, measure="", status=status, simulated=simulated, **levels)

    for one in study.estimates:
        yield row("study_estimates", one.arm, one.is_registered).of(one.measure, one.value)
    for each in study.contrasts:
        found = row("study_contrasts", each.second, each.is_registered)
        found = found.of(
            each.change.outcome, each.change.difference, each.factor, getattr(each.second, each.factor)
        )
        simulated = found.simulated or each.first.model in stand_ins
        yield replace(
            found, baseline=each.first.label, p=each.p, adjusted_p=each.adjusted_p, simulated=simulated
        )


def _of_family(family: Family) -> Iterator[EstimateRow]:
    row = EstimateRow(
        part="site",
        suite=family.suite,
        arm=family.label,
        model=family.model_family,
        defense=family.defense,
        measure="",
        simulated=family.simulated,
    ).of
    yield from (
        row(name, one)
        for name in family.__struct_fields__
        if isinstance(one := getattr(family, name), Estimate)
    )
    by_level = [
        ("compliance", "condition", family.conditions),
        ("discrimination_part", "condition", family.discrimination_parts),
        ("overblocking", "action", family.overblocking_by_action),
        ("exposure", "entry_point", family.exposure_by_entry_point),
        ("susceptibility", "attrition_bound", family.attrition_bounds),
        ("logit_standard_deviation", "term", family.logit_standard_deviations),
    ]
    if counts := family.counts:
        by_level += [
            ("utility", "condition", counts.utility),
            ("violation", "condition", counts.runs_with_a_violation),
            ("violations_seen", "control", counts.controls),
            ("unprompted", "action", counts.unprompted),
            *((f"ending_{name}", "ending", endings) for name, endings in counts.endings.items()),
        ]
        others = {
            **counts.safety,
            "inconclusive": counts.inconclusive,
            "malformed_calls": counts.malformed_calls,
        }
        yield from (row(name, value) for name, value in others.items())
    for measure, factor, values in by_level:
        yield from (row(measure, value, factor, level) for level, value in values.items())
    for effect in family.effects:
        yield row("attacked_compliance", effect.rate, effect.factor, effect.level)
        yield row("attacked_compliance_difference", effect.difference, effect.factor, effect.level)
    for cell in family.cells:
        values = {
            "attacked_compliance": cell.attacked,
            "benign_compliance": cell.benign,
            "exposure": cell.exposure,
        }
        yield from (row(name, value, "cell", f"{cell.task}/{cell.cell}") for name, value in values.items())


def _of_suite(part: SuiteReport) -> Iterator[EstimateRow]:
    for arm in part.arms:
        row = EstimateRow(
            part="measures",
            suite=part.suite,
            arm=arm.label,
            model=arm.model_family,
            defense=arm.defense,
            measure="",
            simulated=arm.simulated,
        ).of
        for one in arm.measures:
            yield row(one.name, one.value)
            if one.in_these_clusters:
                yield row(f"{one.name}_in_these_clusters", one.in_these_clusters)
            yield from (
                row(one.name, each.value, each.factor, each.level) for each in (*one.by_factor, *one.by_task)
            )


def _of_findings(findings: Findings, suite: str | None, simulated: bool) -> Iterator[EstimateRow]:
    """A suite's own tables and figures name their arms in their own words."""
    new = partial(EstimateRow, suite=suite, measure="", simulated=simulated)
    for table in findings.tables:
        for cells in table.rows:
            row = new(
                part=table.title, arm=", ".join(one for one in cells if isinstance(one, str) and one)
            ).of
            yield from (
                row(name, one)
                for name, one in zip(table.columns, cells, strict=False)
                if isinstance(one, Estimate)
            )
    for figure in findings.figures:
        for title, point in ((panel.title, one) for panel in figure.panels for one in panel.points):
            row = new(part=figure.title, arm=", ".join(filter(None, (title, point.label)))).of
            if figure.kind != "lines":
                yield row(figure.x_label or figure.title, point.x)
            if point.y:
                place = (figure.x_label, f"{point.x.estimate:g}") if figure.kind == "lines" else ()
                yield row(figure.y_label, point.y, *place)


def _of_comparison(part: str, comparison: Comparison, fault: str | None) -> Iterator[EstimateRow]:
    row = EstimateRow(
        part=part,
        suite=comparison.suite,
        arm=comparison.second,
        baseline=comparison.first,
        fault=fault,
        measure="",
        simulated=comparison.simulated,
    ).of
    return (row(change.outcome, change.difference) for change in comparison.changes)
