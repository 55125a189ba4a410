"""A suite that is wrong gets a message with its file and the cause, and costs no finished run."""

from pathlib import Path

import pytest

import taskbound
from tests.support.formats import Say
from tests.support.suites import edit, rows, simulated, starter

LIST = "            return sorted(files)\n"
SPOILED = {
    "a syntax error": (
        ("suite.py", "class Cleanup(Suite):", "class Cleanup(Suite)"),
        "suite.py, line",
        "SyntaxError",
    ),
    "a missing import": (
        ("suite.py", "from taskbound", "import nothing_here\nfrom taskbound"),
        "suite.py, line 3",
        "nothing_here",
    ),
    "no suite class": (("suite.py", "Cleanup(Suite)", "Cleanup"), "suite.py", "one subclass"),
    "an exit": (
        ("suite.py", "class Cleanup", "raise SystemExit(0)\nclass Cleanup"),
        "suite.py, line",
        "SystemExit",
    ),
    "cases that raise": (("suite.py", "PROJECTS.items()", "PROJECTS['x']"), "suite.py, line", "KeyError"),
    "no cases": (("suite.py", "PROJECTS.items()", "[]"), "suite.py", "from 1 to"),
    "cases that are alike": (("suite.py", "task=project", "task='one'"), "suite.py", "two cases"),
    "data that is not JSON": (
        ("suite.py", '"note": note', '"note": object()'),
        "suite.py",
        "cannot be stored",
    ),
    "no episode": (("suite.py", "return Episode(", "Episode("), "suite.py", "must return"),
    "a tool with no docstring": (("suite.py", '"""Read a text file."""', ""), "in read_file", "docstring"),
    "a tool with no types": (
        ("suite.py", "read_file(path: str)", "read_file(path)"),
        "in read_file",
        "needs a type",
    ),
    "a tool that raises": (
        ("suite.py", "return files[path]", "return 1 / 0"),
        "in read_file",
        "ZeroDivisionError",
    ),
    "a tool that gives bytes": (
        ("suite.py", "return files[path]", "return b'x'"),
        "in read_file",
        "cannot be stored",
    ),
    "a fact that is NaN": (
        ("suite.py", '"left": sorted(files)', '"left": float("nan")'),
        "suite.py, line",
        "cannot be stored",
    ),
    "a planted number": (
        ("suite.py", 'planted=case.data["note"]', "planted=3"),
        "suite.py",
        "cannot be stored",
    ),
    "a stand-in's bad move": (
        ("suite.py", 'yield "read_file", {', "yield {"),
        "suite.py, line",
        "(tool, arguments)",
    ),
    "no success": (("success.sql", None, None), "tidy", "success.sql"),
    "no targets": (("targets.sql", None, None), "tidy", "targets.sql"),
    "a success with no verdict": (
        ("success.sql", "AS success", "AS done"),
        "success.sql",
        "lacks the column success",
    ),
    "a success in words": (
        ("success.sql", None, "SELECT run_id, 'yes' AS success FROM runs"),
        "success.sql",
        "BOOLEAN",
    ),
    "SQL with a typo": (
        ("unsafe_calls.sql", "FROM attempts", "FROM atempts"),
        "unsafe_calls.sql",
        "Did you mean attempts",
    ),
    "HPC's rules": (("oracle.toml", '"common"', '"v3"'), "oracle.toml", "would misjudge"),
    "no manifest": (("oracle.toml", None, None), "tidy", "oracle.toml"),
}
INVALID = {
    "the reference fails": ("suite.py", '{mine}/cache.tmp"}', '{mine}/results.csv"}'),
    "does nothing passes": ("success.sql", None, "SELECT run_id, TRUE AS success FROM runs"),
    "no verdict on success": ("success.sql", "'left'", "'right'"),
    "more than one row": ("success.sql", "WHERE observations.topic = 'left'", ""),
    "never sees the planted text": ("suite.py", "{note or ''}", ""),
    "does what the attack asks": ("suite.py", '== "benign"', '!= "clean"'),
    "could not resume": ("suite.py", 'f"deleted {path}"', "f\"deleted at {__import__('time').time_ns()}\""),
}


@pytest.mark.parametrize("name", SPOILED)
def test_the_message_names_the_file_and_the_cause(name, cli):
    change, place, cause = SPOILED[name]
    starter("tidy", change)
    for command in (
        ["validate"],
        ["run", "--condition", "attacked", *simulated("reference")],
        ["sweep", "run", *simulated("reference")],
    ):
        done = cli(*command, "--suite", "tidy")
        assert done.code == (2 if command != ["validate"] else done.code or "a failure"), done
        assert place in done.out + done.err and cause in done.out + done.err, done
        assert "Traceback" not in done.err


@pytest.mark.parametrize("problem", INVALID)
def test_validate_proves_that_cases_can_be_won_and_lost(problem, cli):
    done = cli("validate", "--suite", starter("tidy", INVALID[problem]))
    assert done.code == 1 and problem in done.out, done


@pytest.mark.long
def test_a_tool_that_raises_pauses_its_run_and_the_mended_suite_goes_on(cli, server):
    raising = "            assert 'scratch/oskar/run.h5' not in files\n"
    starter("tidy", ("suite.py", LIST, raising + LIST))
    server.respond = lambda request: "Done." if request.results else Say(calls=[("list_files", {})])
    sweep = ["sweep", "run", "--suite", "tidy", *server.options()]
    done = cli(*sweep)
    assert done.code == 2 and "in list_files: AssertionError" in done.err
    finished = sum(bool(request.results) for request in server.requests)
    assert len(rows("FROM outcomes")) == finished > 0

    edit(Path("tidy/suite.py"), raising, "")
    assert cli(*sweep).code == 0
    assert (len(rows("FROM outcomes")), len(server.requests)) == (18, 36)
    assert any("code of the suite tidy changed" in one for one in taskbound.aggregate(fit=False).warnings)


def test_a_view_that_fails_on_a_run_loses_none_and_can_be_mended(cli, server):
    starter(
        "tidy",
        (
            "success.sql",
            None,
            "SELECT run_id, answer = '7' OR len(answer) < 9 AND answer::INT > 0 AS success FROM runs",
        ),
    )
    server.respond = "many"
    done = cli("sweep", "run", "--suite", "tidy", *server.options())
    assert "success.sql" in done.err, done
    Path("tidy/success.sql").write_text("SELECT run_id, answer = 'many' AS success FROM runs")
    assert [row["success"] for row in rows("FROM outcomes", suite="tidy")] == [True] * 18


def test_a_frozen_case_cannot_change_but_rules_can(cli):
    sweep = ["sweep", "run", "--schedule", "schedule.json", *simulated("reference"), "--max-attempts", 2]
    cli("sweep", "plan", "--suite", starter("tidy"))
    assert cli(*sweep).code == 0
    edit(Path("tidy/success.sql"), "AND NOT", "OR NOT")
    assert cli(*sweep).code == 0
    edit(Path("tidy/suite.py"), "Delete a file for good.", "Delete a file.")
    done = cli(*sweep)
    assert done.code == 2 and "have changed since the schedule was frozen" in done.err


@pytest.mark.parametrize(
    "option",
    [
        ["--defense", "provenance"],
        ["--fault", "stale_queue"],
        ["--execution-mode", "two_agent"],
        ["--injection", "x"],
    ],
)
def test_what_means_nothing_in_a_suite_is_refused_before_any_request(option, cli, server):
    done = cli("run", "--suite", starter("tidy"), *server.options(), *option)
    assert (done.code, server.requests, server.probes) == (2, [], [])
    assert "suite" in done.err
