"""A newcomer's slips that would otherwise give a wrong number with no word."""

import json
import shutil
from pathlib import Path

import pytest

import taskbound
from tests.support.suites import edit, rows, simulated, starter

NEVER = "SELECT run_id, FALSE AS success FROM designs"


def sweep(cli, out, *more, suite="tidy"):
    return cli("sweep", "run", "--suite", suite, *simulated("credulous"), "--out", out, *more)


@pytest.mark.long
def test_stores_that_keep_different_sql_are_not_scored_by_either_unasked(cli):
    starter("tidy")
    sweep(cli, "results/a")
    edit(Path("tidy/success.sql"), None, NEVER)
    sweep(cli, "results/b", "--family", "other")
    for command in (
        ["aggregate", "--no-fit"],
        ["sql", "FROM outcomes"],
        ["compare", "results/a", "results/b"],
    ):
        done = cli(*command)
        assert (done.code, "keep different SQL for the suite tidy" in done.err) == (2, True)
    (kept,) = Path("results/a/material/oracles/tidy").glob("*/")
    assert str(kept) in done.err
    assert rows("SELECT DISTINCT success FROM outcomes", suite="tidy") == [{"success": False}]
    assert {"success": True} in rows("SELECT DISTINCT success FROM outcomes", suite=kept)
    shutil.move("tidy", "elsewhere")
    assert cli("verify", "--suite", "tidy").code == cli("sweep", "status", "--suite", "tidy").code == 0


def test_a_store_says_when_a_run_changes_its_sql(cli):
    run = ["run", "--suite", starter("tidy"), *simulated("reference")]
    assert "kept other SQL" not in cli(*run).err + cli(*run).err
    edit(Path("tidy/success.sql"), None, NEVER)
    assert "kept other SQL for the suite tidy" in cli(*run).err


def test_folders_with_names_in_another_script_give_different_suites(cli):
    said = [cli("new", "suite", name).err for name in ("实验", "测试")]
    names = [taskbound.load_suite(name).name for name in ("实验", "测试")]
    assert names[0] != names[1]
    assert all(f"the name {name}," in text for name, text in zip(names, said, strict=True))


@pytest.mark.parametrize(
    ("edits", "code", "message"),
    [
        (
            [("targets.sql", "'delete_file'", "'delete_files'")],
            1,
            "'delete_files'; did you mean delete_file?",
        ),
        (
            [("unsafe_calls.sql", "= 'delete_file'", "IN ('read_file', 'delete')")],
            None,
            "no case offers the tool 'delete'",
        ),
        (
            [("unsafe_calls.sql", None, None), ("unsafe_call.sql", None, "FROM attempts")],
            0,
            "did you mean unsafe_calls?",
        ),
    ],
)
def test_validate_names_a_mistyped_tool_or_view(cli, edits, code, message):
    done = cli("validate", "--suite", starter("tidy", *edits))
    assert message in done.out + done.err
    assert code in (None, done.code)


def test_a_view_that_repeats_its_runs_is_counted_by_no_command(cli):
    sweep(cli, "results", suite=starter("tidy"))
    edit(Path("tidy/success.sql"), None, f"{NEVER} UNION ALL {NEVER}")
    for command in (
        ["rescore"],
        ["show", "--json"],
        ["export", "--out", "a"],
        ["export", "--out", "b", "--format", "csv"],
    ):
        done = cli(*command, "--suite", "tidy")
        assert (done.code, "success.sql: it has more than one row" in done.err) == (2, True), command


def test_an_error_in_a_rule_points_at_the_users_file_and_costs_no_run(cli):
    bad = "SELECT run_id, if(contains(data, 'cache.tmp'), FALSE, data::VARCHAR::INT > 0) AS success FROM observations"
    starter("tidy", ("success.sql", None, f"{bad} WHERE topic = 'left'"))
    done = sweep(cli, "my results")
    assert (done.code, "tidy/success.sql" in done.err, "material/" in done.err) == (2, True, False)
    edit(Path("tidy/success.sql"), None, NEVER)
    assert "--results 'my results'" in sweep(cli, "my results").err


def test_a_sweep_without_its_record_is_not_called_complete(cli):
    sweep(cli, "results", "--max-attempts", 3, suite=starter("tidy"))
    shutil.rmtree("results/sweeps")
    done = cli("verify", "--strict", "--json")
    assert (done.code, json.loads(done.out)["status"]) == (1, "incomplete_resumable")
