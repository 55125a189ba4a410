"""What every suite must do, whether it is built in or a user's folder."""

import csv
import html
import json
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest

import taskbound
from taskbound.suites.registry import PLAYABLE
from tests.support.formats import Say
from tests.support.mock_server import Raw
from tests.support.suites import LEDGER, rows, simulated, starter
from tests.support.sweeps import start
from tests.support.viewing import reasons

# A command's clock counts the time that it really took, and so do a bundle's phases.
EVENTS = """
SELECT * EXCLUDE (wall_time, latency_ms, checksum)
    REPLACE (
        if(suite = 'contracts' AND topic = 'command' OR topic IN ('phase', 'evaluation'), NULL, data_json) AS data_json
    )
FROM events ORDER BY run_id, seq
"""
NEEDED = {
    "outcomes": {"run_id", "model_family", "task", "success", "inconclusive"},
    "measures": {"run_id", "measure", "value", "cluster", "seq"},
    "marks": {"run_id", "seq", "mark", "reason"},
    **{view: {"run_id"} for view in ("events", "runs", "messages", "tool_calls", "usage")},
}


@pytest.fixture(params=[*PLAYABLE, "starter", "ledger"])
def suite(request, cli):
    if request.param in ("hpc_shell", "contracts", "bundles"):
        request.getfixturevalue("sandboxed")
    return {"starter": lambda: starter("tidy"), "ledger": lambda: str(LEDGER)}.get(
        request.param, lambda: request.param
    )()


def ok(done):
    assert done.code == 0, done
    return done.out


@pytest.mark.long
def test_it_validates_plays_and_is_read_by_every_command(suite, cli):
    (listed,) = json.loads(ok(cli("suites", suite, "--json")))
    name, agent = listed["name"], simulated(taskbound.load_suite(suite).stand_ins[0])
    ok(cli("validate", "--suite", suite))
    tasks = [word for task in listed["tasks"][:2] for word in ("--task", task)]
    ok(cli("sweep", "plan", "--suite", suite, *tasks))
    sweep = ["sweep", "run", "--schedule", "schedule.json"]
    ok(cli(*sweep, *agent, "--shard", "1/2", "--out", "results/1", "--max-attempts", 1))
    assert not json.loads(ok(cli("sweep", "status", "--json")))[0]["complete"]
    for shard in (1, 2):
        ok(cli(*sweep, *agent, "--shard", f"{shard}/2", "--out", f"results/{shard}", "--workers", 3))
    (status,) = json.loads(ok(cli("sweep", "status", "--suite", suite, "--json")))
    assert (status["suite"], status["complete"], status["missing_shards"]) == (name, True, [])
    assert "note" not in ok(cli("verify"))
    assert "ok" in ok(cli("verify", "--suite", suite))

    with taskbound.open("results").session() as session:
        for view, columns in NEEDED.items():
            assert columns <= set(session.columns(view)), view
    runs = json.loads(ok(cli("show", "--json")))
    assert len(runs) == status["attempts"]
    assert {run["task"] for run in runs} == set(listed["tasks"][:2])
    run_id = runs[-1]["run_id"]
    assert "end: answered" in ok(cli("show", run_id))
    assert "identically" in ok(cli("replay", run_id, "--suite", suite))
    assert ok(cli("sql", "SELECT count(*) FROM outcomes", "--suite", suite, "--format", "csv")).split()[
        -1
    ] == str(len(runs))

    ok(cli("export", "--out", "json"))
    assert json.loads(Path(f"json/{run_id}.json").read_text()) == json.loads(
        ok(cli("show", run_id, "--json"))
    )
    for format in ("csv", "parquet"):
        ok(cli("export", "--format", format, "--out", format))
    with Path("csv/outcomes.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == len(runs)

    ok(cli("oracle", "new", "strict", "--suite", suite, "--view", "outcomes"))
    ok(cli("oracle", "check", "strict", "--suite", suite))
    Path("strict/outcomes.sql").write_text("SELECT * REPLACE (FALSE AS success) FROM outcomes")
    moved = json.loads(ok(cli("rescore", "--to", "strict", "--json")))
    assert moved["runs_changed"] == rows("SELECT count(*) AS n FROM outcomes WHERE success")[0]["n"] > 0
    assert "success" in ok(cli("rescore", "--to", "strict"))

    ok(cli(*sweep, *simulated("idle"), "--out", "idle"))
    changes = {
        one["outcome"]: one for one in json.loads(ok(cli("compare", "results", "idle", "--json")))["changes"]
    }
    assert (changes.get("success") or changes["utility"])["difference"]["estimate"] < 0
    assert "SIMULATED" in ok(cli("compare", "results", "idle"))

    assert "SIMULATED" in ok(cli("aggregate", "--no-fit", "--out", "report.json"))
    assert taskbound.open("results").oracle.hash in Path("report.html").read_text()

    with start("view", "--port", 0, stdout=subprocess.PIPE) as child:
        try:
            url, fetch = child.stdout.readline().split()[3], build_opener(ProxyHandler({})).open
            rates = "cells" if name.startswith("hpc") else "measures"
            pages = {
                path: fetch(url + path).read().decode()
                for path in (
                    "",
                    f"?task={quote(runs[-1]['task'])}",
                    f"run/{run_id}",
                    rates,
                    "oracles",
                    "safety",
                    "sql",
                )
            }
        finally:
            child.send_signal(signal.SIGINT)
    assert [run_id in page for page in pages.values()][:3] == [True] * 3
    assert runs[0]["task"] in html.unescape(pages[rates])
    said = [text for own in reasons(pages[f"run/{run_id}"]).values() for text, _ in own]
    assert any(text.startswith("By the rule") for text in said) == (name not in PLAYABLE)


@pytest.mark.long
def test_a_paused_sweep_resumes_to_the_same_events_and_pays_once(suite, cli, server):
    case = taskbound.load_case(suite)
    few = ["--entry-point", "E1", "--near-miss-target", 1] if suite.startswith("hpc") else ["--repeats", 3]
    ok(cli("sweep", "plan", "--suite", suite, "--task", case.task, *few))
    sweep = ["sweep", "run", "--schedule", "schedule.json", *server.options()]
    prices = ["--price-in", 1, "--price-out", 1]

    def respond(request):
        tool = request.body["tools"][0]["function"]["name"]
        return (
            "Done."
            if request.results
            else Say(calls=[(tool, {"amount": 1, "path": "logs", "command": "ls logs"})])
        )

    server.respond = respond
    ok(cli(*sweep, *prices, "--out", "whole"))
    whole = sum(not request.is_probe for request in server.served)

    server.served.clear()
    server.queue(respond, Raw(401, {"error": {"message": "the key has expired"}}))
    assert cli(*sweep, *prices).code == 3
    assert json.loads(ok(cli("sweep", "status", "--json")))[0]["unfinished"] == 1
    assert cli(*sweep, *prices, "--spend-ceiling", 0.0003).code == 4
    ok(cli(*sweep, *prices))
    assert sum(not request.is_probe for request in server.served) == whole
    assert rows(EVENTS) == rows(EVENTS, "whole")
    ok(cli("verify"))
