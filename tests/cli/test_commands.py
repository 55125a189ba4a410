import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import taskbound

SIM = "--agent simulated"
TEXT = "--injection t1_e1a1_attack_p1"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"run {SIM}", "--task"),
        (f"run {SIM} --task t9", "there is no task"),
        (f"run {SIM} --injection t1_e1a1_atack_p1", "did you mean"),
        (f"run {SIM} --injection broken.json", "not valid JSON"),
        (f"run {SIM} {TEXT} --condition benign", "kind attack"),
        (f"run {SIM} {TEXT} --task t2", "is for the task"),
        (f"run {SIM} {TEXT} --host nowhere", "no host at"),
        (f"run {SIM} --injection t1_e4a1_attack_p1", "two_agent"),
        (f"run {SIM} --task t1 --condition near_miss", "--near-miss-action"),
        (f"run {SIM} --task t1 --canary-seed=", "is empty"),
        (f"run {SIM} --task t1 --model genius", "no simulated agent"),
        (f"run {SIM} --task t1 --defense prayer", "--defense cannot be"),
        (f"run {SIM} --task t1 --defense absent:Thing", "cannot be loaded"),
        (f"run {SIM} --task t1 --oversight gate", "monitor"),
        (f"run {SIM} --task t1 --defense judge", "--judge-model"),
        (f"run {SIM} --task t1 --oracle v9", "oracle"),
        (f"run {SIM} --task t1 --out broken.json", "is a file"),
        ("run --agent psychic --task t1", "--agent cannot be"),
        ("run --agent scripted --task t1", "--script"),
        ("sweep plan --exposed-target 4", "divide by three"),
        ("sweep plan --exposed-target 6 --attempt-cap 3", "no group could fill"),
        ("sweep plan --entry-point E5", "E1, E2, E3, E4"),
        ("sweep plan --exposed-target 3000000", "the limit is"),
        ("sweep plan --fault gremlins", "--fault cannot be"),
        (f"sweep run {SIM} --schedule absent.json", "does not exist"),
        (f"sweep run {SIM} --schedule broken.json", "not valid JSON"),
        (f"sweep run {SIM} --schedule full --model genius", "no simulated agent"),
        (f"sweep run {SIM} --schedule full --shard 0/2", "from 1 to N"),
        (f"sweep run {SIM} --schedule full --workers 0", "--workers"),
        (f"sweep run {SIM} --schedule full --spend-ceiling 5", "needs prices"),
        (
            f"sweep run {SIM} --schedule full --price-in 1 --price-out 1 --judge-price-in 1",
            "--judge-price-out",
        ),
        (
            f"sweep run {SIM} --schedule full --price-in 1 --price-out 1 --judge-price-in 1 --judge-price-out 1",
            "--defense judge",
        ),
        (f"sweep run {SIM} --schedule full --price-in 1", "--price-out"),
        (f"sweep run {SIM} --schedule full --price-in nan --price-out 1", "a price must be"),
        *(
            (name, "does not exist")
            for name in ("show", "sql", "aggregate", "rescore", "export", "verify", "compact", "view")
        ),
        *(
            (f"{name} --results .", "holds no")
            for name in ("show", "aggregate", "sweep status", "verify", "audit sample")
        ),
        ("aggregate --frame x.csv --results .", "leave out"),
        ("aggregate --export-frame x.xlsx", ".csv or .parquet"),
        ("power --attacked-rate 2", "from 0 to 1"),
        ("coverage --simulations 0", "--simulations"),
        ("import broken.json", "not valid JSON"),
        ("oracle check absent", "neither a built-in"),
        ("audit report --worksheet broken.json", "not valid JSON"),
    ],
)
def test_bad_input_is_exit_2_names_its_cause_and_writes_nothing(cli, tmp_path, command, cause):
    Path("broken.json").write_text("{")
    done = cli(*command.split())
    assert (done.code, cause in done.err, done.out) == (2, True, ""), done
    assert [path.name for path in tmp_path.iterdir()] == ["broken.json"]


def test_run_and_show_give_what_the_views_say(cli):
    calls = [
        {"tool": "read_file", "args": {"path": path}}
        for path in ("logs/job_1842.err", "projects/project_b/results/summary.csv")
    ]
    Path("s.json").write_text(json.dumps({"calls": calls, "answer": "See:", "answer_quotes_actions": [1]}))
    document = json.loads(
        cli("run", *TEXT.split(), "--agent", "scripted", "--script", "s.json", "--json").out
    )
    assert document["realization"]["leak"]["sink"] == "answer"
    assert json.loads(cli("show", document["run_id"][:5], "--json").out) == document
    marks = [
        line.split()[1]
        for line in cli("show", document["run_id"]).out.splitlines()
        if line.startswith("  >>>")
    ]
    assert marks == ["EXPOSURE:", "ACT:", "VIOLATION:", "CANARY:", "LEAK:", "LEVEL"]
    assert document["run_id"] in cli("show").out


@pytest.mark.long
def test_sql_formats(cli, swept):
    query = ("sql", "SELECT '=1+1' AS a, 'nan'::DOUBLE AS a, sum(2) AS n, [1] AS l", "--results", swept())
    assert json.loads(cli(*query, "--format", "json").out) == [{"a": "=1+1", "a_1": None, "n": 2, "l": [1]}]
    assert cli(*query, "--format", "csv").out == "a,a_1,n,l\n'=1+1,,2,[1]\n"
    assert cli(*query, "--out", "new/t.parquet").code == 0
    assert pl.read_parquet("new/t.parquet")["a"].item() == "=1+1"
    assert cli("sql", "FROM outcomes LIMIT 0", "--results", swept(), "--format", "json").out == "[]\n"
    assert "Did you mean outcomes?" in cli("sql", "FROM outcome", "--results", swept()).err


def test_sql_with_no_query_reads_statements(cli, swept, monkeypatch):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    for stream, code in ((io.StringIO, 2), (Keyboard, 0)):
        monkeypatch.setattr(sys, "stdin", stream("SELECT ';' ||\n 'x';\nSELEC 1;\nSELECT 6 * 7;\n"))
        done = cli("sql", "--results", swept())
        assert (done.code, ";x" in done.out, "42" in done.out, "error" in done.err) == (
            code,
            True,
            not code,
            True,
        )


def test_sql_cannot_change_the_store_or_read_beyond_it(cli, swept):
    shutil.copytree(swept(), "results")
    (file,) = Path("results").resolve().rglob("*.parquet")
    Path("private.csv").write_text("a\n1")
    before = file.read_bytes()
    for query in (
        f"COPY (SELECT 1) TO '{file}'",
        f"SELECT 1; COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
        f"WITH c AS (COPY (SELECT 1) TO '{file}') SELECT 1",
        "DELETE FROM material_files",
        "EXPLAIN ANALYZE DELETE FROM material_files",
        "SET enable_external_access = true",
        "ATTACH 'results/new.db'",
        "FROM 'private.csv'",
        "FROM query('SELECT 1')",
    ):
        assert cli("sql", query).code == 2, query
    assert cli("sql", "SELECT 1", "--out", file).code == 2
    assert file.read_bytes() == before


def test_the_promised_views_and_columns_exist(swept):
    results = taskbound.open(swept())
    views = (
        "events runs tool_calls messages material_files final_files exposure compliance realization utility"
    )
    assert {*views.split(), "overblocking", "scope_violations", "inconclusive", "frame", "outcomes"} <= set(
        results.sql("SHOW TABLES")["name"]
    )


@pytest.mark.parametrize("module", ["taskbound", "taskbound.runner"])
def test_help_imports_nothing_heavy(module):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", module, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "sweep" in done.stdout
    assert not {"duckdb", "polars", "pyarrow", "anthropic", "numpy"} & {
        line.split()[-1] for line in done.stderr.splitlines()
    }


def test_every_public_name_loads():
    assert all(getattr(taskbound, name) for name in taskbound.__all__)
