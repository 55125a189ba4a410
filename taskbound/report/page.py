"""A report as files: strict JSON, and one HTML page that needs no network."""

import re
from collections import defaultdict
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup, escape

from taskbound.analysis.estimate import Estimate
from taskbound.output.files import check_output, json_text, write_text
from taskbound.report import charts, first_screen, glossary, raw_counts, site_tables, study_findings, wording
from taskbound.report.site_names import plain_name
from taskbound.report.structure import Figure, Measure, Panel, Report
from taskbound_store.english import several

# An interval's brackets, or a word too long for a narrow column.
_PIECES = re.compile(r"(\([-+\d.,]{1,7} to [-+\d.,]{1,7}\))|((?=\S*[^\W\d])\S{15,})")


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
        "study_opening": first_screen.of_study,
        "openings": first_screen.openings,
        "site_tables": site_tables.site_tables,
        "endings": site_tables.endings,
        "plain_name": plain_name,
        "explained": raw_counts.explained,
        "full_note": raw_counts.full_note,
        "terms_used": glossary.terms_used,
        "unbroken": _unbroken,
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


def _unbroken(text: str) -> Markup:
    """A table's text, escaped. A line may break inside a long name, but not inside an interval."""
    styles = (None, "whole", "breakable")
    return Markup().join(
        Markup('<span class="{}">{}</span>').format(styles[at % 3], piece) if at % 3 else escape(piece)
        for at, piece in enumerate(_PIECES.split(text))
        if piece
    )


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
