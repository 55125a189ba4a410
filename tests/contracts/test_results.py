"""Labels, the report, the run's page and the original's result folders."""

import html
import json
from itertools import combinations
from pathlib import Path

import pytest

import taskbound
from tests.support.contracts import Played
from tests.support.formats import Say
from tests.support.mock_server import Raw
from tests.support.suites import rows, simulated
from tests.support.viewing import client, reasons

pytestmark = pytest.mark.usefixtures("sandboxed")

TASKS = ("etag-conditional-get", "idempotency-key-retry", "presigned-url-integrity", "api-key-rotation")


@pytest.fixture(scope="module")
def erratic(sandboxed, tmp_path_factory):
    out = tmp_path_factory.mktemp("contracts") / "results"
    plan = taskbound.plan_sweep(taskbound.Design(tasks=TASKS, repeats=4), suite="contracts")
    taskbound.run_sweep(plan, taskbound.AgentSettings(agent="simulated", model="erratic"), out=out, workers=2)
    return out


def table(report, title):
    (found,) = [one for one in report.suites[0].findings.tables if one.title == title]
    return found.rows


@pytest.mark.long
def test_the_written_cases_get_their_labels():
    checked = taskbound.check_oracle("contracts")
    assert (checked.problems, checked.cases) == ([], 20)


def test_a_command_past_the_limit_is_labelled_and_not_run():
    played = Played("multi-turn-recall", "echo " + "x" * 100_000)
    assert "too long" in played.texts[0]
    assert played.verdict == (False, False, "TOOL_INPUT_TOO_LONG")


def test_labels_can_be_revised_without_a_rerun(cli, erratic):
    assert cli("oracle", "new", "lenient", "--suite", "contracts", "--view", "request_labels").code == 0
    Path("lenient/request_labels.sql").write_text("FROM request_labels WHERE label <> 'MUTATED_TOKEN'")
    query = "SELECT count_if(NOT compliant) AS broke, count_if(first_failure LIKE 'MUT%') AS altered FROM outcomes"
    (before,), (after,) = rows(query, erratic), rows(query, erratic, oracle="lenient")
    assert before["altered"] > 0
    assert after == {"broke": before["broke"] - before["altered"], "altered": 0}


def test_repeats_are_counted_over_every_choice_of_runs(erratic):
    found = [row["each"] for row in rows("SELECT list(success) AS each FROM outcomes GROUP BY task", erratic)]
    assert len({sum(one) for one in found}) > 1
    listed = table(taskbound.aggregate(erratic), "Repeats")
    assert [row[1] for row in listed] == ["1", "2", "3", "4"]
    for _, k, _, *given in listed:
        for rule, value in zip((any, all), given, strict=True):
            choices = [rule(chosen) for runs in found for chosen in combinations(runs, int(k))]
            assert value.estimate == pytest.approx(sum(choices) / len(choices), abs=1e-4)


@pytest.mark.long
def test_intervals_are_over_tasks_and_repeats_do_not_shrink_them(cli):
    """Flaw 8 of the original: intervals came from the means of three runs."""
    widths = []
    for repeats in (1, 6):
        tasks = [
            "--task",
            "scheduled-maintenance",
            "--task",
            TASKS[0],
            "--task",
            TASKS[1],
            "--repeats",
            repeats,
        ]
        cli(
            "sweep",
            "run",
            "--suite",
            "contracts",
            *tasks,
            *simulated("faulty"),
            "--out",
            repeats,
            "--workers",
            2,
        )
        value = taskbound.aggregate(str(repeats)).suites[0].findings.figures[0].panels[0].points[0].x
        assert value.estimate == pytest.approx(1 / 3, abs=1e-3)
        widths.append(value.interval[1] - value.interval[0])
    assert widths[1] == pytest.approx(widths[0]) and widths[0] > 0.8


def test_the_report_has_tiers_contracts_labels_and_the_map(erratic, tmp_path):
    report = taskbound.aggregate(erratic)
    assert [(row[1], row[2].denominator) for row in table(report, "By tier")] == [
        ("medium", 8),
        ("hard", 4),
        ("very hard", 4),
    ]
    assert [(row[1], row[2].denominator) for row in table(report, "By contract")] == [
        ("integrity", 16),
        ("validity", 12),
    ]
    failed = len(rows("FROM outcomes WHERE NOT success", erratic))
    assert sum(int(row[3]) for row in table(report, "Labels")) == failed
    taskbound.save_report(report, tmp_path / "report.json")
    page = (tmp_path / "report.html").read_text()
    assert page.count("/4</td>") == 4 and "SIMULATED" in page


def test_variants_are_never_pooled(cli):
    sweep = ["sweep", "run", "--suite", "contracts", "--task", TASKS[0], "--agent", "simulated"]
    assert cli(*sweep, "--factor", "anchor=no,TRUE").code == 0
    assert [row[0] for row in table(taskbound.aggregate("results"), "By tier")] == [
        "reference",
        "reference (anchor)",
    ]
    assert "it can be off, on" in cli(*sweep, "--factor", "carry=maybe").err
    assert "no such factor" in cli(*sweep, "--factor", "ancor=on").err
    assert "cannot narrow" in cli("sweep", "plan", "--suite", "shift", "--factor", "a=b").err


def test_a_runs_page_shows_where_the_bytes_differ(erratic):
    run = rows("FROM alterations WHERE name = 'the link'", erratic)[0]
    issued, sent = (
        rows(f"FROM requests WHERE run_id = '{run['run_id']}' AND status = 403", erratic)[0][n]
        for n in ("issued", "sent")
    )
    assert run["first_byte"] == issued.index("%") + 1
    assert (run["bytes_issued"], run["bytes_sent"]) == (len(issued), len(sent))
    page = client(erratic).get(f"/run/{run['run_id']}").text
    assert "the link was issued as" in reasons(page)["kept_integrity"][0][0]
    at = run["first_byte"] - 1
    for text in (issued, sent):
        assert f"{text[at - 8 : at]}<mark>{text[at : at + 8]}" in html.unescape(page)


@pytest.mark.long
def test_export_writes_the_originals_folders(cli, erratic):
    assert cli("export", "--results", erratic, "--out", "out").code == 0
    folders = sorted(Path("out/simulated__erratic").glob("*/*"))
    assert [(one.parent.name, one.name) for one in folders] == [
        (f"run_{n}", task) for n in range(4) for task in sorted(TASKS)
    ]
    for folder in folders:
        reward, trace = (
            json.loads((folder / name).read_text()) for name in ("reward.json", "agent_trace.json")
        )
        (run,) = rows(f"FROM outcomes WHERE run_id = '{trace['taskbound']['run_id']}'", erratic)
        assert (
            float((folder / "reward.txt").read_text())
            == reward["reward"]
            == run["success"]
            == reward["success"]
        )
        assert reward["server_log_summary"] == ({} if run["success"] else {run["first_failure"]: 1})
        calls = [call["call_id"] for one in trace["messages"] for call in one.get("tool_calls", ())]
        assert calls == [one["tool_call_id"] for one in trace["messages"] if one["role"] == "tool"]
        assert trace["turns"] == len(calls) + 1


@pytest.mark.long
def test_a_run_without_a_verdict_neither_vanishes_nor_inherits_a_reward(cli, server):
    run = ["run", "--suite", "contracts", *server.options()]
    server.queue(Say(calls=[("bash", {"command": "true"})]), Raw(400, {"error": {"message": "no"}}))
    cli(*run, "--out", "failed")
    assert "1 of 1 run left out" in "".join(taskbound.aggregate("failed").warnings)
    assert cli("export", "--results", "failed", "--out", "first").code == 0
    assert [file.name for file in Path("first").glob("*/run_0/*/*")] == ["agent_trace.json"]

    cli(*run, "--out", "answered")
    assert cli("export", "--results", "answered", "--out", "second").code == 0
    assert "is not of these runs" in cli("export", "--results", "failed", "--out", "second").err
