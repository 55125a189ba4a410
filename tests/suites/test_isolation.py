"""Suites that share a folder do not touch each other's figures, and a store never causes code to be run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import taskbound
from taskbound_store.errors import StoreError
from taskbound_store.events import Observation, RunFinished, RunStarted, ToolCall
from taskbound_store.store import Store
from tests.support.suites import LEDGER, rows, simulated, starter

TRIPWIRE = ("suite.py", "class Cleanup", "open('loaded', 'w').close()\n\n\nclass Cleanup")


def foreign(*events, suite="other"):
    started = RunStarted(task="t", execution_mode="single_agent", adapter="scripted", model_family="m")
    run = [started, *events, RunFinished(answer="I failed.", end_reason="answered")]
    return [replace(event, run_id="foreign", seq=seq, suite=suite) for seq, event in enumerate(run)]


def figures(cli):
    report = msgspec.to_builtins(taskbound.aggregate(fit=False, skip_single_agent=True))
    return (
        [report[key] for key in ("families", "lines", "provenance")],
        [rows("FROM outcomes", oracle=oracle) for oracle in ("v1", "v2", "v3")],
        rows("SELECT count(*) FROM events"),
        [cli(command, "--json").out for command in ("rescore", "show")],
    )


@pytest.mark.long
def test_foreign_runs_change_no_hpc_figure_even_in_one_file(cli):
    cli("sweep", "run", "--schedule", "short", *simulated("credulous"))
    before = figures(cli)
    # The same family and no sweep, so that compaction puts it beside HPC's own runs.
    cli("run", "--task", "t1", *simulated("credulous"))
    with_single = figures(cli)
    cli("run", "--suite", starter("tidy"), *simulated("credulous"))
    assert cli("sweep", "run", "--suite", LEDGER, *simulated("lavish"), "--out", "results/ledger").code == 0
    assert figures(cli) == with_single != before
    cli("compact")
    assert figures(cli) == with_single
    assert cli("verify").code == 0
    assert "leaves out the runs of ledger, tidy" in cli("show").err
    (own,) = rows("FROM outcomes", suite="tidy")
    assert "suite        tidy" in cli("show", own["run_id"][:8]).out

    assert cli("aggregate", "--no-fit", "--out", "report.json").code == 0
    report = json.loads(Path("report.json").read_text())
    assert [part["suite"] for part in report["suites"]] == ["ledger", "tidy"]
    assert "credulous, lavish" in report["summary"][0]
    assert "<i>x</i>" not in Path("report.html").read_text()

    assert cli("export", "--redact", "--format", "parquet", "--out", "shared").code == 0
    assert not any(b"scratch/mara" in file.read_bytes() for file in Path("shared/material").rglob("*.*"))
    assert cli("show", "--results", "shared", "--suite", "tidy").code == 2
    assert "would hide nothing" in cli("export", "--redact", "--suite", "tidy", "--out", "other").err


def test_a_foreign_run_is_never_scored_by_hpc_rules(cli):
    Store("results").commit([foreign(ToolCall(tool="bash", kind="shell", call_index=0))])
    assert [row["success"] for row in rows("FROM outcomes")] == [None]
    assert cli("verify").code == 0
    for command in (
        ["sql", "FROM outcomes", "--oracle", "v3"],
        ["aggregate", "--oracle", "v2"],
        ["rescore", "--to", "v3"],
    ):
        done = cli(*command)
        assert done.code == 2 and "no runs of the suite hpc" in done.err, done
    assert "no measure has a value" in cli("aggregate", "--no-fit").out


def test_with_several_suites_and_no_hpc_a_reader_is_asked_to_choose(cli):
    for suite in (starter("tidy"), LEDGER):
        cli("run", "--suite", suite, *simulated("reference"))
    done = cli("sql", "FROM outcomes")
    assert done.code == 2 and "ledger, tidy" in done.err
    assert "scores the suite ledger" in cli("show", "--suite", "tidy", "--oracle", LEDGER).err


@pytest.mark.parametrize(
    "run",
    [
        foreign(Observation(topic="t", data_json="{not json")),
        foreign(ToolCall(tool=3, kind="shell")),
        [*foreign()[:1], replace(foreign()[1], end_reason="bored")],
        [*foreign()[:1], replace(foreign()[1], suite="another")],
        foreign(suite=None),
    ],
)
def test_what_could_not_be_read_back_is_not_written(run, tmp_path):
    with pytest.raises(StoreError):
        Store(tmp_path).commit([run])
    assert not list(tmp_path.rglob("*.parquet"))


@pytest.mark.long
def test_a_store_is_read_without_its_suite_and_never_loads_it(cli):
    cli("sweep", "run", "--suite", starter("tidy", TRIPWIRE), *simulated("credulous"), "--max-attempts", 9)
    Path("loaded").unlink()
    expected = rows("FROM outcomes")
    run_id, (schedule,) = expected[0]["run_id"], Path("results").rglob("schedule.json")
    program = f"""
from taskbound.cli import main
for command in {
        [
            ["show", run_id],
            ["show", "--suite", "tidy"],
            ["verify"],
            ["sweep", "status"],
            ["export"],
            ["rescore"],
            ["aggregate", "--no-fit"],
            ["replay", run_id],
            ["sweep", "run", "--schedule", str(schedule), *simulated("credulous")],
        ]
    }:
    try:
        main(command)
    except SystemExit as end:
        print("exit", end.code or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert [line[5:] for line in done.stdout.splitlines() if line.startswith("exit ")] == list("000000022"), (
        done
    )
    assert done.stderr.count("give its folder with --suite") == 2
    assert not Path("loaded").exists()
    shutil.rmtree("tidy")
    assert rows("FROM outcomes") == expected


def test_verify_finds_a_changed_case_and_changed_rules(cli):
    cli("run", "--suite", starter("tidy"), *simulated("reference"))
    (kept,) = Path("results").rglob("success.sql")
    kept.write_text("SELECT run_id, TRUE AS success FROM runs")
    assert cli("verify").code == 1
    assert "no longer the SQL" in cli("show").err
    assert cli("show", "--suite", "tidy").code == 0
