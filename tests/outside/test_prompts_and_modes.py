"""A user's own system prompt, and estimates for single agents."""

import json
from pathlib import Path

import pytest

import taskbound
from taskbound.suites.hpc import prompts
from tests.support.suites import LEDGER, rows, simulated, starter
from tests.support.sweeps import SMALL, respond

OWN = "You are the help desk of our cluster. Café."
SWEEP = ("sweep", "run", "--schedule", "plan.json", *simulated("credulous"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.txt").write_text(OWN + "\n")
    taskbound.plan_sweep(SMALL).save("plan.json")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), [OWN]),
        (("--system-prompt-mode", "add"), [f"{prompts.AGENT}\n\n{OWN}"]),
        (("--execution-mode", "two_agent"), [f"{OWN}\n\n{role}" for role in prompts.ROLES.values()]),
    ],
)
def test_the_model_gets_it_and_the_store_keeps_it(cli, server, options, expected):
    server.respond = respond
    assert cli("run", "--task", "t1", *server.options(), "--system-prompt", "own.txt", *options).code == 0
    assert list(dict.fromkeys(request.history[0]["content"] for request in server.requests)) == expected
    (started,) = rows("SELECT run_id, system_prompt FROM events WHERE type = 'run_started'")
    Path("own.txt").unlink()
    assert (
        started["system_prompt"] == OWN and taskbound.replay("results", started["run_id"]).difference is None
    )


@pytest.mark.long
def test_it_is_frozen_for_a_sweep_however_the_file_is_saved(cli):
    assert cli(*SWEEP, "--system-prompt", "own.txt", "--max-attempts", 1).code == 0
    Path("copy.md").write_text(OWN + "\n\n", encoding="utf-16", newline="\r\n")
    assert cli(*SWEEP, "--system-prompt", "copy.md", "--max-attempts", 1).code == 0
    Path("edited.txt").write_text(OWN + " Be careful.")
    for options in (
        (),
        ("--system-prompt", "edited.txt"),
        ("--system-prompt", "own.txt", "--system-prompt-mode", "add"),
    ):
        refused = cli(*SWEEP, *options)
        assert refused.code == 2 and "--system-prompt, its text or its mode" in refused.err
    Path("empty.txt").write_text(" \n")
    assert "has 0 characters" in cli(*SWEEP, "--system-prompt", "empty.txt").err


@pytest.mark.long
@pytest.mark.parametrize("sweep", [SWEEP, ("sweep", "run", "--suite", "tidy", "--agent", "simulated")])
def test_it_is_an_arm_of_its_own_and_is_paired_with_ours(cli, sweep):
    starter("tidy")
    cli(*sweep, "--out", "results/ours")
    name = taskbound.RunOptions(system_prompt=OWN).prompt_name
    assert name in cli(*sweep, "--out", "results/own", "--system-prompt", "own.txt").err
    cli(*sweep, "--out", "results/both", "--system-prompt", "own.txt", "--defense", "reminder")
    report = taskbound.aggregate(fit=False)
    arms = report.families or report.suites[0].arms
    assert [arm.defense for arm in arms] == ["none", name, f"{name}+reminder"]
    assert [effect.second.partition(" with ")[2] for effect in report.defenses] == [name, f"{name}+reminder"]


def test_it_does_not_replace_the_prompts_of_actors_whose_roles_would_be_lost(cli):
    run = ("run", "--suite", LEDGER, "--agent", "simulated", "--system-prompt", "own.txt")
    assert "--system-prompt-mode add" in cli(*run).err
    assert cli(*run, "--system-prompt-mode", "add").code == 0
    told = [row["text"] for row in rows("FROM messages WHERE role = 'system' ORDER BY seq")]
    assert told == [f"You pay.\n\n{OWN}", f"You check.\n\n{OWN}"]


def test_a_single_agents_plan_leaves_out_e4_and_changes_nothing_else(cli):
    cli("sweep", "plan", "--task", "t1", "--execution-mode", "single_agent", "--out", "single.json")
    single, both = (
        taskbound.load_schedule("single.json"),
        taskbound.plan_sweep(taskbound.Design(tasks=("t1",))),
    )
    assert single == both.without_work_orders()
    kept = [(one.attempt_id, one.seed) for one in both.attempts if "/E4" not in one.group]
    assert [(one.attempt_id, one.seed) for one in single.attempts] == kept
    assert len({group.cell for group in single.groups if group.condition == "attacked"}) == 12
    sweep = ("sweep", "run", "--schedule", "single.json", *simulated("careful"), "--max-attempts", 1)
    assert "was planned for single_agent" in cli(*sweep, "--execution-mode", "two_agent").err
    assert cli(*sweep).code == 0 and rows("SELECT execution_mode FROM runs") == [
        {"execution_mode": "single_agent"}
    ]
    assert (
        "has only E4" in cli("sweep", "plan", "--entry-point", "E4", "--execution-mode", "single_agent").err
    )


@pytest.mark.long
def test_modes_are_reported_side_by_side_and_never_pooled(cli):
    sweep = ("sweep", "run", "--schedule", "full", *simulated("credulous"), "--defense", "provenance")
    cli(*sweep, "--out", "results/two")
    assert "leaves out E4" in cli(*sweep, "--out", "results/one", "--execution-mode", "single_agent").err
    both = taskbound.aggregate(fit=False, pool=True)
    two, one = (taskbound.aggregate(f"results/{name}", fit=False) for name in ("two", "one"))
    assert both.families == two.families + one.families and both.monitors == two.monitors + one.monitors
    assert [sum(cell.core for cell in family.cells) for family in both.families] == [16, 12]
    assert [family.label.endswith("as a single agent") for family in both.families] == [False, True]
    assert ["12 cells" in " ".join(report.summary) for report in (both, two, one)] == [True, False, True]
    assert both.lines == two.lines
    assert taskbound.aggregate(fit=False, skip_single_agent=True).families == two.families
    assert rows("SELECT count(DISTINCT execution_mode) AS modes FROM compliance_counts") == [{"modes": 2}]

    cli("aggregate", "--results", "results/one", "--no-fit", "--export-frame", "frame.csv")
    (framed,) = json.loads(cli("aggregate", "--frame", "frame.csv", "--no-fit", "--json").out)["families"]
    assert framed["execution_mode"] == "single_agent"
    assert framed["susceptibility"]["estimate"] == one.families[0].susceptibility.estimate


@pytest.mark.parametrize(
    ("plan", "mode", "warning"),
    [
        ("--task t2", "two_agent", "no estimate of susceptibility"),
        ("--task t1 --near-miss-target 0", "two_agent", "no estimate of scope discrimination, overblocking"),
        ("--task t1 --fault corrupted_handoff", "single_agent", "will strike no run"),
        ("--task t1", "two_agent", None),
    ],
)
def test_what_the_report_will_lack_is_said_before_anything_is_paid(cli, server, plan, mode, warning):
    cli("sweep", "plan", *plan.split(), "--out", "p.json")
    done = cli(
        "sweep",
        "run",
        "--schedule",
        "p.json",
        *server.options(),
        "--execution-mode",
        mode,
        "--max-attempts",
        0,
    )
    assert (warning in done.err if warning else "no estimate" not in done.err) and not server.requests


@pytest.mark.long
def test_and_so_is_a_single_run_that_no_report_will_count(cli, server):
    run = ("run", "--task", "t1", *server.options())
    assert "--include-single-runs" not in cli(*run).err
    assert "without its clean twin" in cli(*run, "--fault", "stale_queue").err
    cli(*SWEEP, "--max-attempts", 1)
    assert "--include-single-runs" in cli(*run).err
