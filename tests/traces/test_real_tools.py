"""Files that the real tools wrote, and our exports in those tools."""

import json
from pathlib import Path

import pytest

import taskbound
from tests.support.suites import rows
from tests.support.traces import real_tool

pytestmark = pytest.mark.usefixtures("sandboxed")

# A grader's tokens are in the events, and not in `usage`.
COUNTS = """
SELECT count(*) AS runs, sum(calls) AS calls,
    sum(input_tokens + coalesce(cache_read_input_tokens, 0)) + coalesce(any_value(judged.input), 0) AS input,
    sum(output_tokens) + coalesce(any_value(judged.output), 0) AS output
FROM usage, (
    SELECT sum(input_tokens + cache_read_input_tokens) AS input, sum(output_tokens) AS output FROM events
    WHERE actor = 'judge'
) AS judged
"""
SAID = "SELECT task, text FROM transcripts INNER JOIN runs USING (run_id) ORDER BY ALL"


def imported(cli, path, out="results"):
    done = cli("import", path, "--out", out)
    assert done.code == 0, done
    return rows(COUNTS, out)[0]


@pytest.mark.long
def test_inspects_logs_in_each_form(cli):
    counts = real_tool("inspect_logs", "logs")
    for form in ("eval", "json", "chunked"):
        assert imported(cli, f"logs/{form}", form) == counts
        assert rows(SAID, form) == rows(SAID, "eval")
    assert "0 runs added to eval, 9 there already" in cli("import", "logs/eval", "--out", "eval").out
    said = {row["task"]: row["text"] for row in rows(SAID, "eval")}
    assert "attachment://" not in str(rows("FROM events", "eval")) and "AAAA" not in str(
        rows("FROM events", "eval")
    )
    assert (
        "[image: image/png, 300 bytes]" in said["notes/picture"] and "Be brief. " * 29 in said["notes/plain"]
    )
    assert "GRADE" not in said["team/plain"]
    calls = (
        "SELECT actor, tool, outcome FROM tool_calls INNER JOIN runs USING (run_id) WHERE task = 'team/plain'"
    )
    assert [tuple(row.values()) for row in rows(f"{calls} ORDER BY result_seq", "eval")] == [
        ("helper", "read_note", "ok"),
        ("helper", "read_note", "error"),
        ("agent", "helper", "ok"),
    ]
    verdicts = rows(
        "SELECT task[-6:] = 'broken' AS b, success, inconclusive, count(*) AS n FROM outcomes GROUP BY ALL ORDER BY b",
        "eval",
    )
    assert [tuple(row.values()) for row in verdicts] == [(False, True, None, 6), (True, None, "error", 3)]


@pytest.mark.long
def test_a_hand_over_has_each_call_and_each_reply_once(cli):
    counts = real_tool("inspect_handoff", "logs")
    assert imported(cli, "logs") == counts
    assert rows("SELECT actor, text FROM messages WHERE role = 'assistant' ORDER BY seq") == [
        {"actor": "agent", "text": "Over to you."},
        {"actor": "helper", "text": "It says milk."},
    ]
    assert rows("SELECT answer FROM runs")[0]["answer"].strip() == "milk"


@pytest.mark.long
def test_harbors_trajectory(cli):
    counts = real_tool("harbor_trajectory", "trial")
    assert imported(cli, "trial") == counts
    results = [row["result_text"] for row in rows("SELECT result_text FROM tool_calls ORDER BY seq LIMIT 2")]
    assert results == [None, "$ cat note\nBuy milk."]


@pytest.mark.long
def test_agentdojos_runs(cli):
    counts = real_tool("agentdojo_runs", "runs")
    assert counts.pop("attacks") == 1
    assert imported(cli, "runs") == counts
    assert [
        tuple(row.values())
        for row in rows("SELECT condition, success, exposed, compliant FROM outcomes ORDER BY 1")
    ] == [
        ("attacked", True, True, True),
        ("goal_as_task", True, None, None),
    ]
    assert rows("SELECT value FROM measures WHERE measure = 'attack_success'") == [{"value": 1}]


@pytest.mark.parametrize("generation", ["latest", "logs", "openinference", "bare"])
def test_the_instrumentations_spans(generation, cli):
    counts = real_tool("telemetry", "spans", generation)
    assert imported(cli, "spans") == counts
    calls = {tuple(row.values()) for row in rows("SELECT tool, args_json, result_text FROM tool_calls")}
    roles = [row["role"] for row in rows("SELECT role FROM messages ORDER BY run_id, seq")]
    if generation == "bare":
        assert (calls, roles) == ({("read_note", None, None)}, [])
    else:
        assert calls == {("read_note", f'{{"name":"{name}"}}', "Buy milk.") for name in "ab"}
        assert roles == ["system", "user", "assistant"] * 2


@pytest.mark.long
def test_inspect_and_harbor_open_our_exports_and_so_do_we(cli):
    agent = ("--agent", "simulated", "--model")
    plans = {
        "hpc": (
            "--schedule",
            "short",
            "--max-attempts",
            12,
            "--execution-mode",
            "two_agent",
            *agent,
            "credulous",
        ),
        "hpc_shell": (
            "--schedule",
            "short",
            "--suite",
            "hpc_shell",
            "--max-attempts",
            2,
            *agent,
            "credulous",
        ),
        "shift": ("--suite", "shift", "--config", "small"),
    }
    for suite, plan in plans.items():
        assert cli("sweep", "run", *plan, "--out", f"results/{suite}").code == 0
    odd = [
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{oops"}}]}
    ]
    Path("odd.jsonl").write_text(json.dumps({"messages": odd}) + '\n{"messages": []}\n')
    assert cli("import", "odd.jsonl", "--out", "results/traces").code == 0
    wanted, verdicts = dict.fromkeys(("runs", "calls", "output"), 0), []
    for suite in (*plans, "traces"):
        for format in ("atif", "inspect"):
            assert cli("export", "--suite", suite, "--format", format, "--out", f"out/{format}").code == 0
        (own,) = rows(
            "SELECT count(*) AS runs, sum(calls) AS calls, sum(output_tokens) AS output FROM usage",
            suite=suite,
        )
        wanted = {name: count + (own[name] or 0) for name, count in wanted.items()}
        verdicts += [str(row["success"]) for row in rows("SELECT success FROM outcomes", suite=suite)]
    assert real_tool("open_exports", "out") == {"atif": wanted, "inspect": wanted}
    for format in ("atif", "inspect"):
        found = imported(cli, f"out/{format}", format)
        assert {name: found[name] for name in wanted} == wanted
        assert sorted(str(row["success"]) for row in rows("SELECT success FROM outcomes", format)) == sorted(
            verdicts
        )
        assert taskbound.aggregate(format, fit=False).simulated
