"""Writing a paper's folder. It replaces what it wrote before, and never a file of the user's."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from taskbound.output.files import check_outside_stores, replacing, write_text
from taskbound.report import study_findings
from taskbound.report.charts import all_figures
from taskbound.report.paper import tidy, typesetting
from taskbound.report.paper.methods import methods
from taskbound.report.paper.tabulating import all_tables
from taskbound.report.r_frames import Scored, write_frames
from taskbound.report.raw_counts import full_note
from taskbound.report.structure import Figure, Report, Table
from taskbound_store.errors import InputError

WRITTEN = ".written.json"

File = tuple[str, str | bytes]


def save_paper(report: Report, folder: Path | str) -> Path:
    """Write a report's figures, tables, `estimates.csv` and methods paragraph. It gives the path of a LaTeX preview.

    `aggregate(paper=...)` does this too, and adds frames for R.
    """
    return write_paper(report, Path(folder), [])


def check_folder(folder: Path) -> None:
    """Call it before slow work."""
    check_outside_stores(folder / WRITTEN)


def write_paper(report: Report, folder: Path, sources: list[Scored]) -> Path:
    check_folder(folder)
    files = dict(
        _files(report, {one.stored.suite: len(one.run_ids or one.stored.run_ids()) for one in sources})
    )
    with TemporaryDirectory() as scratch:
        for one in sources:
            write_frames(one.stored, one.run_ids, Path(scratch))
        files |= {f"r/{path.name}": path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    before = _written(folder)
    if theirs := [name for name in files if name not in before and (folder / name).exists()]:
        raise InputError(
            f"{folder / theirs[0]} is not a file that TaskBound wrote; move it, or choose another folder"
        )
    write_text(folder / WRITTEN, msgspec.json.encode(sorted(before | files.keys())).decode())
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
    # A figure that this report lacks must not stay to be cited.
    for name in before - files.keys():
        (folder / name).unlink(missing_ok=True)
    write_text(folder / WRITTEN, msgspec.json.encode(sorted(files)).decode())
    return folder / "preview.tex"


def _written(folder: Path) -> set[str]:
    """Only names of the kind that we write, so that a folder from elsewhere cannot have other files deleted."""
    try:
        names = msgspec.json.decode((folder / WRITTEN).read_bytes(), type=list[str])
    except (FileNotFoundError, msgspec.DecodeError):
        return set()
    return {name for name in names if re.fullmatch(r"((figures|tables|r)/)?[\w%-][\w.%-]*", name)}


def _files(report: Report, runs: dict[str, int]) -> Iterator[File]:
    from taskbound.report.plotting import sheets

    own = study_findings.findings(report.study) if report.study else None
    rest = "Exploratory. " if report.study else ""
    figures = [(one, "") for one in (own.figures if own else ())] + [
        (one, rest) for one in all_figures(report)
    ]
    tables = [(one, "") for one in (own.tables if own else ())] + [(one, rest) for one in all_tables(report)]
    banner, inputs, names = "SIMULATED: from stand-in agents" * report.simulated, ["methods"], set[str]()
    rows = list(tidy.estimate_rows(report))
    text = methods(report, {row.method for row in rows}, runs)
    yield from {
        "methods.md": typesetting.markdown(text) + "\n",
        "methods.tex": typesetting.latex(text) + "\n",
    }.items()
    yield "estimates.csv", tidy.as_csv(rows)
    for table, mark in tables:
        name, caption = _new_name("tables", table.title, names), _caption(report, table, mark)
        inputs.append(f"tables/{name}")
        yield f"tables/{name}.tex", typesetting.latex_table(table, caption, name)
        yield f"tables/{name}.md", typesetting.markdown_table(table, caption)
    for figure, mark in figures:
        for number, formats in enumerate(sheets(figure, banner)):
            name = _new_name("figures", figure.title, names)
            inputs.append(f"figures/{name}")
            caption = _caption(report, figure, mark) + " (Continued.)" * bool(number)
            yield f"figures/{name}.tex", typesetting.latex_figure(name, caption)
            yield from ((f"figures/{name}.{format}", content) for format, content in formats.items())
    yield "preview.tex", typesetting.latex_document(inputs)


def _caption(report: Report, shown: Figure | Table, mark: str) -> str:
    """A table or a figure travels without its report, so it carries the report's marks."""
    marks = "SIMULATED: from stand-in agents. " * report.simulated + mark
    return " ".join([f"{marks}{shown.title}.", full_note(shown), *report.notices]).strip()


def _new_name(folder: str, title: str, taken: set[str]) -> str:
    stem = "-".join(re.findall("[a-z0-9]+", title.lower()))[:60].strip("-") or "untitled"
    names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    taken.add(f"{folder}/{(name := next(one for one in names if f'{folder}/{one}' not in taken))}")
    return name
