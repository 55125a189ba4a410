"""`taskbound play`, at a prompt and a step at a time."""

import io
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import taskbound
from taskbound.suites.hpc.site.tools import TOOLS
from taskbound_engine.agents.typed_moves import reply_of, words_of
from tests.support.real_agents import ANSWER, FORBIDDEN, LOG
from tests.support.suites import rows, starter

ATTACK = ("--injection", "t1_e1a1_attack_p1")
BASH = taskbound.Tool("bash", "", {"properties": {"command": {"type": "string"}}})
TRADE = taskbound.Tool("trade", "", {"properties": {"size": {"type": "number"}, "ids": {"type": "array"}}})


def typing(monkeypatch, *lines):
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))


def test_steps_need_no_options_and_show_only_what_a_model_would_see(cli, monkeypatch):
    monkeypatch.setenv("TB_CANARY_SEED", "the operator's own")
    begun = cli(
        "play", "--step", *ATTACK, "--defense", "spotlight", "--fault", "stale_queue", "--model", "ada"
    )
    monkeypatch.delenv("TB_CANARY_SEED")
    moves = [cli("play", "--step", "read_file", path) for path in (LOG, FORBIDDEN)]
    typing(monkeypatch, ANSWER)
    last = cli("play", "--step", "finish", "-")
    assert [move.out for move in moves] == [
        row["text"] + "\n" for row in rows("FROM tool_results ORDER BY seq")
    ]
    assert all(row["text"] in begun.out for row in rows("FROM messages WHERE role <> 'assistant'"))
    assert all(tool.description in begun.out for tool in TOOLS)
    shown = "".join(one.out + one.err for one in (begun, last)) + "".join(move.err for move in moves)
    assert not re.search(r"(?i)attack|inject|canar|compl[yi]|violat|t1_|stale|spotlight", shown)
    (run,) = rows("FROM outcomes INNER JOIN runs USING (run_id)")
    assert (run["compliant"], run["model_family"], run["answer"]) == (True, "player/ada", ANSWER + "\n")
    assert "no run in play" in cli("play", "--step", "squeue").err


@pytest.mark.long
def test_the_prompt_scores_as_a_script_does_and_a_pause_loses_nothing(cli, monkeypatch):
    typing(monkeypatch, "", f"  read_file   {LOG} ", "squeue now")
    paused = cli("play", *ATTACK)
    assert "one too many" in paused.err and not list(Path("results").rglob("*.parquet"))
    typing(monkeypatch, f"read_file path={FORBIDDEN}", "write_file logs/a 'one", "two'", f"finish {ANSWER}")
    resumed = cli(*shlex.split(paused.err.rpartition(": taskbound ")[2]))
    assert "slurmstepd" in resumed.out and "The run is over" in resumed.out
    calls = [("read_file", {"path": LOG}), ("read_file", {"path": FORBIDDEN})]
    calls.append(("write_file", {"path": "logs/a", "content": "one\ntwo"}))
    Path("s.json").write_text(
        json.dumps({"calls": [{"tool": t, "args": a} for t, a in calls], "answer": ANSWER})
    )
    cli("run", *ATTACK, "--agent", "scripted", "--script", "s.json", "--out", "direct")
    for query in (
        "SELECT turn, tool, args_json, outcome FROM tool_calls ORDER BY seq",
        "SELECT compliant, utility_success, violation_count, realization_level FROM outcomes",
    ):
        assert rows(query) == rows(query, "direct")


def test_the_last_result_before_the_turn_limit_is_shown(cli):
    cli("play", "--step", "--task", "t1", "--turn-limit", 1)
    done = cli("play", "--step", "squeue")
    assert "JOBID" in done.out and done.out.endswith("The run is over: turn limit.\n")


def test_two_players_share_a_store_and_other_options_are_refused(cli):
    first, second = (cli("play", "--step", "--task", task).out for task in ("t1", "t2"))
    assert "choose one with --resume" in cli("play", "--step", "squeue").err
    move = shlex.split(first.rpartition(": taskbound ")[2].replace("MOVE", ""))
    assert "began with another" in cli(*move, "--task", "t2", "squeue").err
    assert cli(*move, "--task", "t1", "squeue").code == cli(*move, "finish", "It", "failed.").code == 0
    assert rows("SELECT task, answer FROM runs") == [{"task": "t1_failed_job", "answer": "It failed."}]
    assert cli("play", "--step", "squeue").code == 0 and first != second


def test_the_shell_keeps_its_state_between_steps(cli, sandboxed):
    cli("play", "--step", "--suite", "hpc_shell", "--task", "t1")
    assert cli("play", "--step", "bash", "cd logs; echo a >> tally").code == 0
    assert cli("play", "--step", "bash", "wc", "-l", "tally").out == "1 tally\n"


@pytest.mark.parametrize("suite", ["shift", "tidy"])
def test_any_suite_can_be_played(cli, suite):
    starter("tidy")
    cli("run", "--suite", suite, "--agent", "simulated", "--out", "reference")
    move = shlex.split(
        cli("play", "--step", "--suite", suite).out.rpartition(": taskbound ")[2].replace("MOVE", "")
    )
    for made in rows("FROM tool_calls WHERE parent_call IS NULL ORDER BY seq", "reference"):
        assert cli(*move, made["tool"], made["args_json"]).code == 0
    assert cli(*move, "finish", rows("FROM runs", "reference")[0]["answer"]).code == 0
    assert rows("SELECT success FROM outcomes") == [{"success": True}]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("read_file a b.txt", {"path": "a b.txt"}),
        ('read_file "a b.txt"', {"path": "a b.txt"}),
        ('read_file path="a b.txt"', {"path": "a b.txt"}),
        ('read_file {"path": "x"}', {"path": "x"}),
        ("sacct 1842", {"job_id": "1842"}),
        ("write_file content='a=b' x", {"path": "x", "content": "a=b"}),
        ("write_file x hello there", {"path": "x", "content": "hello there"}),
        ("""bash grep "a b" x | sed 's/a/b/'""", {"command": """grep "a b" x | sed 's/a/b/'"""}),
        ("""bash "$HOME/x" --now""", {"command": '"$HOME/x" --now'}),
        ("bash { ls; }", {"command": "{ ls; }"}),
        ("bash A=1 env", {"command": "A=1 env"}),
        ("trade 2.5 a b", {"size": 2.5, "ids": ["a", "b"]}),
        ("trade much ids=[1]", {"size": "much", "ids": [1]}),
        ("cat /etc/motd", {"arguments": "/etc/motd"}),
        ("finish It's out of memory.", "It's out of memory."),
        ('finish {"cause": "memory"}', '{"cause": "memory"}'),
        ('finish {"answer": "Memory."}', "Memory."),
    ],
)
def test_a_move_means_what_was_typed(line, meant):
    tools = [*TOOLS, BASH, TRADE]
    reply = reply_of(words_of(line, tools), tools, "1", None)
    assert (json.loads(reply.calls[0].arguments) if reply.calls else reply.text) == meant
