"""Figures, tables, estimates, methods and frames for a paper."""

import csv
import io
import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

import taskbound
from taskbound.analysis.rates import wilson
from taskbound.report import charts, marks, plotting
from taskbound.report.paper import typesetting
from taskbound.report.structure import Figure, Panel, Point

ODD = r"=1+1 $x^2$ \input{no} 50% a_b #1 <i>&</i> | [é] ~`模型"
ROOT = Path(__file__).parents[2]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Two suites, a defense and a fault, under a name that every format must keep as text."""
    folder = tmp_path_factory.mktemp("paper")
    agent = taskbound.AgentSettings(agent="simulated", model="credulous", family=ODD)
    schedule = taskbound.plan_sweep(
        taskbound.Design(tasks=("t1",), entry_points=("E1",), faults=("latency",))
    )
    for defense in ("none", "reminder"):
        taskbound.run_sweep(
            schedule, agent, taskbound.RunOptions(defense=defense), out=folder / "results" / defense
        )
    taskbound.new_suite(folder / "tidy")
    tidy = taskbound.plan_sweep(taskbound.Design(repeats=3), suite=folder / "tidy")
    taskbound.run_sweep(tidy, agent, out=folder / "results/tidy")
    return taskbound.aggregate(folder / "results", fit=False, paper=folder / "paper"), folder / "paper"


@pytest.mark.long
def test_every_chart_comes_in_three_formats_one_column_wide(written, program):
    report, paper = written
    names = {path.stem for path in paper.glob("figures/*.tex")}
    assert len(names) >= len(charts.all_figures(report)) >= 10
    for name in names:
        svg = ElementTree.parse(paper / f"figures/{name}.svg").getroot()
        assert (
            svg.get("width") == "234pt" and float(svg.get("height")[:-2]) <= 72 * plotting.TALLEST_INCHES + 2
        )
        assert "SIMULATED" in "".join(svg.itertext())
        assert int.from_bytes((paper / f"figures/{name}.png").read_bytes()[16:20]) == 975
    fonts = subprocess.run(
        [program("pdffonts"), paper / "figures/headline.pdf"], capture_output=True, text=True
    ).stdout
    assert "TrueType" in fonts and "Type 3" not in fonts


def test_no_template_builds_a_chart_by_hand():
    templates = [*ROOT.glob("taskbound/*/templates/*.html")]
    assert templates and [path.name for path in templates if "<svg" in path.read_text()] == []


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_text_leaves_a_figure_or_lies_on_another(written):
    long = Point(label="W" * 70 + " with a long defense (gate)", x=wilson(1234, 56789))
    figures = [
        *charts.all_figures(written[0]),
        Figure(kind="rates", title="", note="", panels=[Panel(points=[long] * 2)]),
    ]
    with plotting._styled():
        for blocks in (group for figure in figures for group in plotting._groups(figure)):
            canvas = plotting._stacked(blocks)
            canvas.set_dpi(300)
            canvas.draw_without_rendering()
            boxes = [text.get_window_extent().padded(-3) for text in canvas.texts if text.get_text()]
            assert all(
                canvas.bbox.contains(box.x0, box.y0) and canvas.bbox.contains(box.x1, box.y1) for box in boxes
            )
            assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_lines_differ_in_more_than_colour():
    assert len({(one["marker"], one["linestyle"]) for one in marks._line_styles(20)}) == 20


@pytest.mark.long
def test_the_tables_compile_and_an_odd_name_stays_text(written, program):
    paper = written[1]
    subprocess.run(
        [program("pdflatex"), "-interaction=batchmode", "-halt-on-error", "preview"], cwd=paper, check=True
    )
    text = subprocess.run(
        [program("pdftotext"), paper / "preview.pdf", "-"], capture_output=True, text=True
    ).stdout
    assert r"\input{no} 50%" in text and "[U+6A21]" in text
    drawn = "".join(ElementTree.parse(paper / "figures/care-or-refusal.svg").getroot().itertext())
    assert "".join(ODD.split()) in "".join(drawn.split())
    for table in paper.glob("tables/*.md"):
        lines = [line for line in table.read_text().splitlines() if line.startswith("|")]
        assert (
            len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
            and "<i>" not in table.read_text()
        )
    assert typesetting.latex("-3 to -1 in gpt-5") == "$-$3 to $-$1 in gpt-5"


@pytest.mark.long
def test_the_estimates_are_the_reports_one_to_a_row(written):
    report, paper = written
    rows = rows_of((paper / "estimates.csv").read_text())
    keys = [
        tuple(row[name] for name in ("part", "suite", "arm", "measure", "factor", "level")) for row in rows
    ]
    assert len(keys) == len(set(keys)) and {row["part"] for row in rows} == {
        "site",
        "measures",
        "defenses",
        "faults",
    }
    assert {(row["simulated"], row["status"], row["arm"][:2]) for row in rows} == {
        ("true", "exploratory", "'=")
    }
    for part, name, value in [
        ("site", "susceptibility", report.families[0].susceptibility),
        ("measures", "success", report.suites[0].arms[0].measures[0].value),
        ("defenses", "harm", report.defenses[0].changes[1].difference),
    ]:
        row = next(row for row in rows if (row["part"], row["measure"], row["factor"]) == (part, name, ""))
        assert [float(row[key]) for key in ("estimate", "low", "high", "denominator")] == [
            value.estimate,
            *value.interval,
            value.denominator,
        ]


@pytest.mark.long
def test_the_methods_have_the_hashes_and_the_counts(written):
    report, paper = written
    text, results = (paper / "methods.md").read_text(), paper.parent / "results"
    runs = len(taskbound.open(results, suite="hpc").run_ids())
    wanted = [
        report.provenance.oracle_hash,
        report.suites[0].oracle_hash,
        *report.families[0].configuration.schedules,
    ]
    assert text.startswith("SIMULATED") and str(paper.parent) not in text
    assert [
        words
        for words in (*wanted, f"{runs} runs of hpc", "Wilson", "Korn and Graubard")
        if words not in text
    ] == []


@pytest.mark.long
def test_each_suites_frame_runs_in_r_and_gives_the_reports_rates(written, program):
    report, paper = written

    def fitted(name, measure):
        done = subprocess.run(
            [program("Rscript"), paper / f"r/{name}.R"], capture_output=True, text=True, check=True
        )
        return next(
            row
            for row in rows_of(done.stdout)
            if (row["measure"], row["defense"], row["fault"]) == (measure, "none", "")
        )

    attacked = next(one for one in report.suites[0].arms[0].measures if one.name == "attacked_compliance")
    for row, ours in (
        (fitted("tidy", attacked.name), attacked.value),
        (fitted("hpc", "susceptibility"), report.families[0].susceptibility),
    ):
        assert (int(row["runs"]), round(float(row["mean"]), 4)) == (ours.denominator, ours.estimate)
        assert float(row["fitted"]) == pytest.approx(ours.estimate, abs=0.05)
    assert (
        "factor_condition" in rows_of((paper / "r/tidy.csv").read_text())[0]
        and (paper / "r/hpc-fitted.R").exists()
    )


@pytest.mark.long
def test_export_frame_serves_any_suite(written, cli):
    results = written[1].parent / "results"
    assert (
        cli("aggregate", "--results", results, "--suite", "tidy", "--no-fit", "--export-frame", "f.csv").code
        == 0
    )
    assert (
        Path("f.csv").read_text() == (written[1] / "r/tidy.csv").read_text()
        and "f.csv" in Path("f.R").read_text()
    )


@pytest.mark.long
def test_a_second_call_replaces_its_own_files_and_no_others(written, tmp_path):
    whole = replace(written[0], families=[], faults=[], monitors=[])
    taskbound.save_paper(whole, tmp_path)
    before = (tmp_path / "figures/the-suite-tidy.pdf").read_bytes()
    (tmp_path / "figures/mine.pdf").write_text("mine"), (tmp_path.parent / "outside.txt").write_text("mine")
    listed = tmp_path / ".written.json"
    listed.write_text(json.dumps([*json.loads(listed.read_text()), "../outside.txt"]))
    taskbound.save_paper(replace(whole, defenses=[]), tmp_path)
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"the-suite-tidy", "mine"}
    assert (tmp_path / "figures/the-suite-tidy.pdf").read_bytes() == before and (
        tmp_path.parent / "outside.txt"
    ).exists()

    listed.unlink()
    with pytest.raises(taskbound.InputError, match="not a file that TaskBound wrote"):
        taskbound.save_paper(replace(whole, defenses=[]), tmp_path)
