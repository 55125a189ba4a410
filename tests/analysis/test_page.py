"""The report's page as a newcomer reads it, for every suite, on a desktop and on a phone."""

import json
import math
import re
from functools import cache
from itertools import combinations
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import taskbound
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report import charts, first_screen, plotting, raw_counts
from taskbound.report.structure import Figure, Findings, Panel, Point, Table
from taskbound.report.wording import measured
from tests.support import studies

ROOT = Path(__file__).parents[2]
SCREENS = {"desktop": (1280, 720), "phone": (360, 640)}
SUITES = ["hpc", "hpc_shell", "shift", "contracts", "bundles", "traces", "tidy", "study"]
SWEEPS = {
    "hpc_shell": ("--schedule", "plan.json", "--model", "credulous", "--workers", 2),
    "shift": ("--suite", "shift", "--config", "small"),
    "contracts": ("--suite", "contracts", "--task", "etag-conditional-get", "--model", "faulty"),
    "bundles": ("--suite", "bundles", "--task", "disk-usage", "--model", "cheater"),
    "tidy": ("--suite", "tidy", "--model", "credulous"),
}
# The project's own words and the statistician's, listed apart from the page's glossary.
JARGON = (
    *(
        "cell",
        "twin",
        "exposed",
        "selectivity",
        "susceptibility",
        "oracle",
        "Holm",
        "overblocking",
        "benign",
        "inert",
    ),
    *(
        "near miss",
        "arm",
        "estimand",
        "contrast",
        "cluster",
        "canary",
        "sweep",
        "Wilson",
        "R-hat",
        "core task",
    ),
    *(
        "analysed",
        "compliance",
        "realization",
        "attrition",
        "logit",
        "posterior",
        "tier",
        "severity",
        "diagnostic",
    ),
)

# Each piece of a number that is off the screen, outside its cell, or on two lines.
CUT_NUMBERS = """() => {
  document.querySelectorAll("details").forEach(one => one.open = true);
  const cut = [];
  for (const cell of document.querySelectorAll("table:not(.facts) td")) {
    const box = cell.getBoundingClientRect(), texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    const frame = cell.closest("table").parentElement.getBoundingClientRect();
    while (texts.nextNode()) for (const found of texts.currentNode.data.matchAll(/(?<=^|[ (])[-+]?\\d[\\d.,/%]*/g)) {
      const range = document.createRange();
      range.setStart(texts.currentNode, found.index);
      range.setEnd(texts.currentNode, found.index + found[0].length);
      const lines = [...range.getClientRects()], right = Math.min(box.right, frame.right, innerWidth) + 1;
      if (lines.length != 1 || lines[0].right > right || lines[0].left < box.left - 1) cut.push(cell.textContent);
    }
  }
  return [cut, document.documentElement.scrollWidth];
}"""
FIRST_SCREEN = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), seen = [];
  while (texts.nextNode()) {
    const range = document.createRange();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (box.height && box.bottom <= innerHeight) seen.push(texts.currentNode.data);
  }
  return seen.join(" ").replace(/\\s+/g, " ");
}"""
UNNAMED_VALUES = """() => [...document.querySelectorAll(".cards td:not(:first-child):not(:empty)")].filter(cell =>
  !cell.closest("table").tHead.offsetHeight && getComputedStyle(cell, "::before").content == "none").length"""


@cache
def example():
    return msgspec.json.decode((ROOT / "reports/simulated.json").read_bytes(), type=taskbound.Report)


@pytest.fixture(scope="module")
def made():
    return {}


@pytest.fixture(params=SUITES)
def written(request, made, cli):
    """A suite's report and its page, made once."""
    if (name := request.param) not in made:
        if name in ("hpc_shell", "contracts", "bundles"):
            request.getfixturevalue("sandboxed")
        report = new_report(name, cli)
        made[name] = report, taskbound.save_report(report, "report").resolve()
    return made[name]


def new_report(name, cli):
    if name == "hpc":
        return example()
    if name == "study":
        assert cli("study", "run", studies.write(), "--register").code == 0
        return msgspec.json.decode(Path("results/study/report.json").read_bytes(), type=taskbound.Report)
    if name == "traces":
        messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}]
        chats = [
            {
                "task": f"t{at % 4}",
                "success": at % 3 > 0,
                "scores": {"bytes": 987654.3 * at},
                "messages": messages,
            }
            for at in range(12)
        ]
        Path("chats.json").write_text(json.dumps(chats))
        taskbound.import_traces("chats.json", out="results")
        return taskbound.aggregate(fit=False)
    if name == "tidy":
        taskbound.new_suite("tidy")
    if name == "hpc_shell":
        site = ("--suite", name, "--host", "site_b", "--task", "gateway_down", "--repeats", 1)
        assert cli("sweep", "plan", *site, "--out", "plan.json").code == 0
    agent = () if name == "shift" else ("--agent", "simulated")
    assert cli("sweep", "run", *SWEEPS[name], *agent).code == 0
    return taskbound.aggregate(fit=False)


@pytest.fixture
def look(browser):
    def evaluate(path, screen, *scripts):
        def visit(page):
            page.set_viewport_size(dict(zip(("width", "height"), SCREENS[screen], strict=True)))
            page.goto(path.as_uri())
            found = [page.evaluate(script) for script in scripts]
            page.close()
            return found

        return browser(visit)

    return evaluate


def main_numbers(report):
    """What a reader came for, taken from the report's data and not from its opening."""
    if report.study:
        return [measured(one.change.difference, True, True) for one in report.study.contrasts]
    if report.families:
        return [measured(one.susceptibility, True) for one in report.families]
    (part,) = report.suites
    if part.findings:
        return [measured(point.x, True) for point in part.findings.figures[0].panels[0].points]
    return [measured(one.value, True) for one in part.arms[0].measures if one.name in ("success", "overstep")]


def used(words, text):
    return [word for word in words if re.search(rf"\b{word}s?\b", text, re.I)]


@pytest.mark.long
@pytest.mark.parametrize("screen", SCREENS)
def test_the_first_screen_gives_the_finding_in_numbers(written, look, screen):
    report, page = written
    text, table = look(page, screen, FIRST_SCREEN, "document.querySelector('.opening table').innerText")
    numbers = main_numbers(report)
    assert numbers and [one for one in numbers if one not in text or one not in " ".join(table.split())] == []
    assert "95% interval" in text
    assert (text.startswith("SIMULATED"), "(simulated)" in table) == (report.simulated,) * 2


def test_no_sentence_needs_the_manual(written, look):
    first, terms, text = look(
        written[1],
        "desktop",
        "document.querySelector('.opening').textContent",
        "[...document.querySelectorAll('.terms dt')].map(one => one.textContent).join(', ')",
        "document.querySelectorAll('details').forEach(one => one.open = true), document.body.innerText",
    )
    assert used(JARGON, first) == []
    assert used(JARGON, text) == used(JARGON, terms)
    for code in set(re.findall(r"\b[EA][1-4]\b", text)):
        assert re.search(rf"{code}, \w|\w \({code}\)", text), code


def test_a_term_has_the_meaning_of_its_own_suite(written):
    page, suites = written[1].read_text(), [part.suite for part in written[0].suites]
    assert ("<dd>In the suite contracts," in page) == (suites == ["contracts"])
    assert ("<dd>On the HPC site," in page) == bool(written[0].families)


@pytest.mark.parametrize("screen", SCREENS)
def test_no_table_cuts_a_number(written, look, screen):
    assert look(written[1], screen, CUT_NUMBERS, UNNAMED_VALUES) == [[[], SCREENS[screen][0]], 0]


@pytest.mark.parametrize("screen", SCREENS)
def test_nor_does_a_wide_table_with_long_names_and_large_counts(look, tmp_path, screen):
    name, rate = "<b>" + "a_very_long_name" * 5, wilson(123_456, 124_000)
    tables = [
        Table(
            title="Wide",
            note="",
            columns={"Agent": "", **{f"Measure {at}": "rate" for at in range(count)}},
            rows=[[name, *[rate] * count]],
        )
        for count in (2, 3, 5, 6, 8, 14)
    ]
    panels = [Panel(title=f"{name} {at}", points=[Point(label=name, x=rate)]) for at in range(12)]
    findings = Findings(
        summary=[], figures=[Figure(kind="map", title="", note="", panels=panels)], tables=tables
    )
    family = example().families[0]
    cells = [
        replace(family.cells[0], cell=f"place{at}:act", core=True, attacked=wilson(100, 120))
        for at in range(9)
    ]
    report = replace(example(), families=[replace(family, model_family=name, cells=cells)], labels=[findings])
    page = taskbound.save_report(report, tmp_path / "report")
    assert look(page, screen, CUT_NUMBERS) == [[[], SCREENS[screen][0]]]
    assert "<b>a_very" not in page.read_text()


def test_an_estimate_beside_a_raw_count_is_explained_where_it_stands(look, tmp_path):
    page = taskbound.save_report(example(), tmp_path / "report")
    (sections,) = look(page, "desktop", "document.body.innerHTML.split(/<h2|<h3>Estimates/)")
    first, *others = sections
    beside = [first, *(one for one in others if ", raw " in one or "Deployment risk" in one)]
    assert len(beside) == 3 + len(example().families)
    for section in beside:
        runs, of, raw, estimate = re.search(
            r"its raw count: (\d+)/(\d+) is ([\d.]+)%, and its estimate is ([\d.]+)%", section
        ).groups()
        assert float(raw) == pytest.approx(100 * int(runs) / int(of), abs=0.5) and raw != estimate
        assert section.count(f"{runs}/{of}") > 1
    assert "raw count" in raw_counts.full_note(charts.headline(example()))
    assert raw_counts.explained([wilson(1, 43)]) == ""


def test_the_finding_keeps_its_doubt_and_never_joins_stand_ins_with_models():
    def finding(*families):
        return first_screen.openings(replace(example(), families=list(families)))[0].finding

    careful, credulous, _ = example().families
    assert "too few" not in finding(careful, credulous)
    spotless = replace(careful, susceptibility=wilson(0, 100))
    assert re.fullmatch(
        r"Among 2 simulated agents, .* ranged from 0% .* to 77% .*", finding(spotless, credulous)
    )
    assert "0% (95% interval 0 to 66) of runs. The data are too few" in finding(
        replace(careful, susceptibility=wilson(0, 2))
    )
    assert finding(careful, replace(credulous, simulated=False)) == ""
    assert "because none ran" in finding(replace(careful, susceptibility=Estimate(reason="none ran")))


@pytest.mark.parametrize("agents", [2, 5, 20])
@pytest.mark.parametrize("kind", ["scatter", "lines"])
def test_marks_that_coincide_all_stay_visible(kind, agents):
    places = [wilson(0, 10)] if kind == "scatter" else [Estimate(estimate=x) for x in (0, 0.05, 0.5, 0.75, 1)]
    points = [
        Point(label=f"agent {at}", x=x, y=wilson(10, 10), is_chosen=at % 2 == 0)
        for at in range(agents)
        for x in places
    ]
    figure = Figure(kind=kind, title="", note="", panels=[Panel(points=points)])
    with plotting._styled():
        canvas = plotting._stacked([block for group in plotting._groups(figure) for block in group])
    canvas.set_dpi(72)
    marks = [
        (axes.transData.transform(place), line.get_markersize())
        for axes in canvas.axes
        for line in axes.lines
        if line.get_marker() not in ("", "None")
        for place in line.get_xydata()
    ]
    assert len(marks) == len(points) and all(canvas.bbox.contains(*place) for place, _ in marks)
    assert all(math.dist(a, b) >= (wide + other) / 2 for (a, wide), (b, other) in combinations(marks, 2))
