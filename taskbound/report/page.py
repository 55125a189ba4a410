"""A report as files: strict JSON, and one HTML page that needs no network."""

from collections import defaultdict
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from taskbound.analysis.estimate import Estimate
from taskbound.output.files import check_output, json_text, write_text
from taskbound.report import charts, study_findings, wording
from taskbound.report.structure import Figure, Measure, Panel, Report
from taskbound_store.english import several


def templates(*packages: str) -> jinja2.Environment:
    """The report's templates and those of other packages. Everything that is put into a page is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in ("taskbound.report", *packages)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "points": wording.points,
        "counted": wording.counted,
        "measured": wording.measured,
        "cell": wording.cell,
        "spaced": wording.spaced,
        "several": several,
        "by_level": by_level,
        "pooled": charts.pooled,
        "drawn": _drawn,
        "standing": study_findings.standing,
        "study_findings": study_findings.findings,
    }
    environment.globals["charts"] = charts
    return environment


def by_level(measures: list[Measure], key: str) -> list[tuple[tuple[str, str], dict[str, Estimate]]]:
    """For each factor and level in the measures' `by_factor` or `by_task`, its value of each measure."""
    rows: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
    for measure in measures:
        for level in getattr(measure, key):
            rows[level.factor, level.level][measure.name] = level.value
    return sorted(rows.items())


def _drawn(figure: Figure, panel: Panel | None) -> Markup:
    from taskbound.report.plotting import inline_svg

    return Markup(inline_svg(figure, panel))


def report_paths(path: Path | str) -> tuple[Path, Path]:
    """The JSON's and the page's, from either of them or from their stem."""
    check_output(path := Path(path))
    stem = path.stem if path.suffix.lower() in (".json", ".html") else path.name
    data = path if path.suffix.lower() == ".json" else path.with_name(f"{stem}.json")
    return data, path.with_name(f"{stem}.html")


def save_report(report: Report, path: Path | str) -> Path:
    """Write a report as `X.json` and `X.html`, and give the page's path."""
    data, page = report_paths(path)
    write_text(data, json_text(msgspec.to_builtins(report)) + "\n")
    write_text(page, templates().get_template("report.html").render(report=report))
    return page
