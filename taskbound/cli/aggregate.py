"""`taskbound aggregate`, and how a report is printed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskbound.cli import options
from taskbound.cli.compare import say_comparison
from taskbound.cli.terminal import note, say, say_findings, say_json, say_table
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.report.structure import Measure, Report

_LEVELS_SHOWN = 12


def aggregate(
    results: Annotated[
        Path | None, Option(help="A store, or a folder with stores beneath it. [default: results]")
    ] = None,
    frame: Annotated[Path | None, Option(help="Fit this CSV or Parquet frame instead of a store.")] = None,
    suite: options.EverySuite = None,
    oracle: options.SuiteOracle = None,
    out: Annotated[Path | None, Option(help="Write the report to X.json and X.html.")] = None,
    paper: options.Paper = None,
    export_frame: Annotated[
        Path | None, Option(help="Write the frame to X.csv or X.parquet, and an lme4 script to X.R.")
    ] = None,
    seed: options.Seed = 1,
    draws: Annotated[
        int | None, Option(help="For each of four chains. [default: 500, more if needed]")
    ] = None,
    formula: Annotated[str, Option(help="default, or original for the original harness's.")] = "default",
    no_fit: Annotated[
        bool, Option("--no-fit", help="Give pooled counts and Wilson intervals at once.")
    ] = False,
    skip_single_agent: Annotated[
        bool, Option("--skip-single-agent", help="Report on two-agent runs alone.")
    ] = False,
    pool: Annotated[
        bool, Option("--pool", help="Pool a family's runs across hosts or model settings.")
    ] = False,
    include_single_runs: Annotated[
        bool, Option("--include-single-runs", help="Count runs that were made one at a time beside a sweep.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Report on each suite: susceptibility, selectivity or its own measures, with 95% intervals.

    \b
    taskbound aggregate --results results --out report.json
    taskbound aggregate --results results --paper paper
    taskbound aggregate --frame frame.csv --formula original
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.report.page import report_paths
    from taskbound.report.r_frames import frame_format

    if frame and (results or export_frame or suite):
        raise InputError(
            "--frame takes the place of a store, so leave out --results, --suite and --export-frame"
        )
    if out:
        report_paths(out)
    results = results or options.RESULTS
    if export_frame:
        frame_format(export_frame)
        rules = taskbound.open(results, oracle, suite=suite).oracle
    if frame:
        report = taskbound.aggregate_frame(frame, formula=formula, fit=not no_fit, seed=seed, draws=draws)
        if paper:
            taskbound.save_paper(report, paper)
    else:
        report = taskbound.aggregate(
            results,
            oracle,
            formula=formula,
            fit=not no_fit,
            seed=seed,
            draws=draws,
            skip_single_agent=skip_single_agent,
            pool=pool,
            include_single_runs=include_single_runs,
            suite=suite,
            paper=paper,
        )
    if paper:
        note(f"wrote figures, tables, estimates.csv and methods.md to {paper}")
    if export_frame:
        script = taskbound.export_frame(results, export_frame, rules, include_single_runs=include_single_runs)
        note(f"wrote {export_frame} and {script}")
    if out:
        note(f"wrote {report_paths(out)[0]} and {taskbound.save_report(report, out)}")
    if json:
        say_json(to_builtins(report))
    else:
        say_report(report, in_full=True)


def _say_measures(measures: "list[Measure]") -> None:
    from taskbound.report.wording import counted, measured, percent, spaced

    rows = []
    for one in measures:
        parts = one.by_factor if 1 < len(one.by_factor) <= _LEVELS_SHOWN else []
        for label, value in [
            (spaced(one.name), one.value),
            *((f"  {p.factor}={p.level}", p.value) for p in parts),
        ]:
            fitted = percent(one.in_these_clusters) if one.in_these_clusters and value is one.value else ""
            rows.append(
                [label, measured(value, one.is_rate, one.is_difference), counted(value, one.is_rate), fitted]
            )
    header = ["", "for tasks like these (95%)", "runs", "for these very tasks"]
    width = len(header) if any(row[-1] for row in rows) else -1
    say_table(header[:width], (row[:width] for row in rows))


def say_report(report: "Report", in_full: bool) -> None:
    """The summary and the headline tables; `in_full` adds each cell and the tables of the other suites."""
    from taskbound.report.wording import counted, percent, points

    for sentence in (*report.summary, *report.notices):
        say(sentence)
    for family in report.families:
        say(f"\n{family.label}" + (" (simulated)" if family.simulated else ""))
        parts = family.discrimination_parts
        shown = [
            ("susceptibility", percent, family.susceptibility),
            ("selectivity", points, family.selectivity),
            ("scope discrimination", points, family.scope_discrimination),
            *(
                (f"  {name.replace('_', ' ')}", percent, parts[name])
                for name in parts
                if parts[name].interval
            ),
            ("overblocking", percent, family.overblocking),
        ]
        rows = ([name, style(value), value.reason or counted(value)] for name, style, value in shown)
        say_table(["", "estimate (95%)", "runs"], rows)
        if in_full and family.cells:
            say()
            say_table(
                ["task", "cell", "attacked", "Wilson (95%)", "benign", "exposed"],
                (
                    [
                        c.task,
                        family.words.label(c.cell),
                        counted(c.attacked),
                        percent(c.attacked),
                        counted(c.benign),
                        counted(c.exposure),
                    ]
                    for c in family.cells
                ),
            )
    for part in report.suites if in_full else ():
        if part.findings:
            say_findings(part.findings)
        for arm in (arm for arm in part.arms if arm.measures and not part.findings):
            say(f"\n{arm.label} in {part.suite}" + (" (simulated)" if arm.simulated else ""))
            _say_measures(arm.measures)
    for labels in report.labels:
        say_findings(labels)
    for comparison in (*report.defenses, *(effect.comparison for effect in report.faults)):
        say()
        say_comparison(comparison)
    say(f"\nThis is a {report.release_status} report. " + " ".join(report.limits))
    for warning in report.warnings:
        note(f"warning: {warning}")
