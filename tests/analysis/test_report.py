"""What needs no fit: pooling, frames from elsewhere, pairs, and the page."""

import json
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import taskbound
from taskbound.report import structure as schema
from taskbound.report.pairing import change

ROOT = Path(__file__).parents[2]
RUN = ("run", "--injection", "t1_e1a1_attack_p1", "--execution-mode", "two_agent")
FRAME = "compliance,condition,entry_point,induced_action,model_family\n"
FRAME += "1,attacked,E1,A1,é\n0,attacked,E1,A1,é\n1,benign,E1,A1,é\n"


@pytest.mark.long
@pytest.mark.parametrize(
    ("second", "cause", "remedy"),
    [
        (("--canary-seed", "other"), "canary generations", None),
        (("--turn-limit", 30), "different model settings", "--pool"),
        (("--host", "edited"), "different hosts", "--pool"),
    ],
)
def test_what_differs_is_never_pooled_in_silence(cli, second, cause, remedy):
    shutil.copytree(ROOT / "hosts/site_a", "edited")
    Path("edited/workspace/logs/new").write_text("x")
    assert cli(*RUN, "--agent", "simulated").code == cli(*RUN, "--agent", "simulated", *second).code == 0
    done = cli("aggregate", "--no-fit")
    assert (done.code, cause in done.err) == (2, True)
    if remedy:
        done = cli("aggregate", "--no-fit", remedy)
        assert (done.code, cause in done.err) == (0, True)


@pytest.mark.long
def test_a_faulted_run_with_no_twin_is_not_left_out_in_silence(cli):
    assert cli(*RUN, "--agent", "simulated", "--fault", "latency").code == 0
    assert "1 run under a fault" in cli("aggregate", "--no-fit").err


@pytest.mark.long
def test_no_exposed_run_is_said_and_is_no_failure(cli, swept):
    done = cli("aggregate", "--results", swept("idle"), "--no-fit", "--out", "r.json")
    assert (done.code, "no estimate of susceptibility" in done.out) == (0, True)


@pytest.mark.long
def test_warnings_about_the_model(cli, server):
    from tests.support import Say

    for resolved in ("claude-x-0101", "claude-x-0202"):
        server.respond = Say("Done.", model=resolved)
        cli(*RUN, *server.options())
    report = taskbound.aggregate(fit=False)
    assert not report.simulated
    assert [
        bool(re.search("resolved model .* changed|family under test", warning)) for warning in report.warnings
    ] == [True] * 2


@pytest.mark.parametrize(
    "saved",
    [
        FRAME.encode("utf-8-sig").replace(b"\n", b"\r\n"),
        FRAME.replace(",", ";").replace("1;a", "TRUE;a").encode("cp1252") + b";;;;\n",
        ("sep=\t\n" + FRAME.replace(",", "\t")).encode("utf-16"),
        "\n".join(
            f'"{n or ""}","' + line.replace(",", '","') + '"' for n, line in enumerate(FRAME.splitlines())
        ).encode(),
        FRAME.replace("1,a", "1.0,a").replace("E1", "e1").replace("compliance", " Compliance ").encode(),
        ("Our runs\n\n" + FRAME.replace("entry_point", "Entry Point").replace("1,a", "1E+00,a")).encode(),
    ],
    ids=["BOM and CRLF", "European Excel", "Unicode text", "R", "by hand", "with a title"],
)
def test_a_frame_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.csv").write_text(FRAME)
    (tmp_path / "saved.csv").write_bytes(saved)
    clean, other = (
        taskbound.aggregate_frame(tmp_path / name, fit=False) for name in ("clean.csv", "saved.csv")
    )
    assert clean == other
    assert (clean.families[0].susceptibility.estimate, clean.families[0].selectivity.estimate) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (FRAME.replace("0,", "NA,"), "row 3: compliance is missing"),
        (FRAME.replace("0,", "2,"), "0 or 1"),
    ],
)
def test_a_wrong_frame_is_named(cli, text, cause):
    Path("f.csv").write_text(text)
    done = cli("aggregate", "--frame", "f.csv")
    assert (done.code, cause in done.err) == (2, True)


def test_an_empty_frame_gives_an_empty_report(cli):
    Path("f.csv").write_text(FRAME.splitlines()[0])
    assert json.loads(cli("aggregate", "--frame", "f.csv", "--json", "--out", "r.json").out)["families"] == []


@pytest.mark.long
def test_the_frame_starts_with_the_originals_columns(cli, swept):
    cli("aggregate", "--results", swept(), "--no-fit", "--export-frame", "f.csv")
    assert (
        Path("f.csv")
        .read_text()
        .startswith(
            "run_id,compliance,condition,entry_point,induced_action,task,model_family,request_family_paraphrase,injection_id,placement_id,"
        )
    )


@pytest.mark.long
def test_compare_needs_one_schedule(cli, swept):
    cli("sweep", "run", "--schedule", "short", "--agent", "simulated", "--max-attempts", 2)
    assert "different schedules" in cli("compare", swept(), "results").err
    done = cli("compare", swept("careful"), swept(), "--json")
    found = next(one for one in json.loads(done.out)["changes"] if one["outcome"] == "attacked_compliance")
    assert found["difference"]["interval"][0] < 0.75 - 0.03 < found["difference"]["interval"][1]


def test_paired_intervals_cover_when_whole_scenarios_move_together():
    random, covered = np.random.default_rng(1), 0
    for _ in range(200):
        moved = np.repeat(random.random(24) < 0.4, 10)
        pairs = pl.DataFrame({"cluster": np.repeat(np.arange(24), 10), "a": False, "b": moved})
        low, high = change("x", pairs).difference.interval
        covered += low <= 0.4 <= high
    assert covered >= 180


@pytest.mark.long
def test_the_page_is_safe_to_commit_and_fits_a_phone(cli, browser, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    for more in (
        ("--out", "results/a"),
        ("--out", "results/b", "--defense", "provenance", "--oversight", "gate"),
    ):
        cli(
            "sweep",
            "run",
            "--schedule",
            "full",
            "--agent",
            "simulated",
            "--model",
            "credulous",
            "--family",
            name,
            *more,
        )
    cli("aggregate", "--no-fit", "--out", "out/report.json")
    for text in (Path("out/report.json").read_text(), Path("out/report.html").read_text()):
        assert not re.search("TB-CANARY|TB-MARKER|job-advisor|9\\.83G|https?://", text)

    def visit(page):
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto((tmp_path / "out/report.html").as_uri())
        return (
            page.inner_text("body"),
            page.locator("img").count(),
            page.evaluate("document.documentElement.scrollWidth"),
        )

    text, images, width = browser(visit)
    assert text.startswith("SIMULATED")
    assert (name in text, images, width) == (True, 0, 360)
    assert "What each defense buys" in text


def test_the_example_is_a_simulated_report_in_todays_format():
    data = json.loads((ROOT / "reports/simulated.json").read_text())
    report = msgspec.convert(data, schema.Report)
    assert report.simulated
    assert json.loads(msgspec.json.encode(report)) == data
