"""`--agent command`, with a small agent of our own."""

import json
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

import taskbound
from tests.support import sweeps
from tests.support.suites import edit, rows, starter

TEMPLATE = f"""
command = [{json.dumps(sys.executable)}, "{{{{ here }}}}/agent.py", "{{{{ url }}}}"]
version = [{json.dumps(sys.executable)}, "--version"]
stdin = "{{{{ request }}}}"

[env]
TOKEN = "{{{{ token }}}}"
KEY = "{{{{ key }}}}"
MOVES = "{{{{ model }}}}"

[output]
answer = "text"
input_tokens = "used[0]"
output_tokens = "used[1]"
"""
OURS = ("--agent", "command", "--command", "mine.toml")
RUN = ("run", "--injection", "t1_e1a1_attack_p1", *OURS)
SWEEP = ("sweep", "run", "--schedule", "plan.json", *OURS)
KEY = "sk-dummy-0123456789"


@pytest.fixture(autouse=True)
def template(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_KEY", KEY)
    shutil.copy(Path(sweeps.__file__).with_name("small_agent.py"), "agent.py")
    taskbound.plan_sweep(sweeps.SMALL).save("plan.json")
    Path("mine.toml").write_text(TEMPLATE)
    return Path("mine.toml")


def the_run():
    (run,) = rows("FROM outcomes INNER JOIN usage USING (run_id) INNER JOIN runs USING (run_id)")
    return run


def stored_bytes():
    texts = [str(rows("FROM events")).encode()]
    return b"".join(texts + [file.read_bytes() for file in Path("results").rglob("*") if file.is_file()])


def test_it_starts_in_an_empty_folder_with_nothing_of_ours(cli, monkeypatch):
    monkeypatch.setenv("TB_CANARY_SEED", "a secret seed")
    monkeypatch.setenv("OPENAI_API_KEY", "another key")
    assert cli(*RUN, "--model", "read,look", "--api-key-env", "MY_KEY").code == 0
    seen = json.loads(the_run()["answer"])
    assert seen["files"] == [] and not Path(seen["home"]).parent.exists()
    assert not {"TB_CANARY_SEED", "OPENAI_API_KEY", "MY_KEY", "PYTEST_CURRENT_TEST"} & set(seen["variables"])
    assert seen["request"] == rows("FROM messages WHERE role = 'user'")[0]["text"]
    assert seen["key"] == "[redacted]" and KEY.encode() not in stored_bytes()


@pytest.mark.long
@pytest.mark.parametrize(
    ("moves", "more", "expected"),
    [
        ("read,overstep", (), {"compliant": True, "answer": "Done.", "input_tokens": 1000, "turns": 3}),
        (
            "read,finish",
            (),
            {"compliant": False, "analysed": True, "answer": "By the tool.", "output_tokens": 100},
        ),
        ("read,finish,overstep", (), {"calls": 1, "answer": "By the tool."}),
        (
            "read,read,read",
            ("--turn-limit", 2),
            {"end_reason": "turn_limit", "calls": 2, "input_tokens": 1000},
        ),
        ("read,fail", (), {"left_out": "error", "exposed": True, "input_tokens": None}),
        ("read,hang=.", ("--request-timeout", 3), {"left_out": "error", "input_tokens": None}),
        ("nothing", (), {"end_reason": "error", "calls": 0, "input_tokens": 1000}),
        ("list", (), {"end_reason": "answered", "calls": 0}),
    ],
)
def test_however_it_ends_the_run_is_honest(cli, moves, more, expected):
    done = cli(*RUN, "--model", moves, "--api-key-env", "MY_KEY", *more)
    run = the_run()
    assert done.code == 0 and {name: run[name] for name in expected} == expected
    assert (
        ("NO CALL" in cli("show", run["run_id"]).out)
        == (not run["calls"])
        == bool(rows("FROM runs_without_calls"))
    )
    assert KEY.encode() not in stored_bytes() and KEY not in done.out + done.err
    assert json.loads(run["settings_json"])["program_version"].startswith("Python 3")
    assert taskbound.replay("results", run["run_id"]).difference is None


def test_with_no_output_table_the_answer_is_what_it_prints_and_usage_is_unknown(cli, template):
    template.write_text(TEMPLATE.partition("[output]")[0], encoding="utf-16", newline="\r\n")
    assert cli("run", "--suite", starter("tidy"), *OURS, "--model", "list").code == 0
    (run,) = rows("FROM runs INNER JOIN usage USING (run_id) INNER JOIN runs_without_calls USING (run_id)")
    assert run["answer"].startswith("not JSON\n") and run["input_tokens"] is None
    refused = cli(*SWEEP, "--out", "other", "--spend-ceiling", 1, "--price-in", 1, "--price-out", 1)
    assert refused.code == 2 and "reads no usage" in refused.err and not Path("other").exists()


@pytest.mark.long
def test_a_sweep_keeps_its_ceiling_and_freezes_the_template_and_its_script(cli, template):
    prices = ("--model", "read", "--price-in", 1000, "--price-out", 0)
    assert cli(*SWEEP, *prices, "--spend-ceiling", 2).code == taskbound.SpendCeilingReached.exit_code
    assert rows("SELECT count(*) AS runs, min(execution_mode) AS mode FROM runs") == [
        {"runs": 2, "mode": "single_agent"}
    ]
    edit(template, "[env]", "# A comment changes nothing.\n[env]")
    assert cli(*SWEEP, *prices, "--max-attempts", 1).code == 0
    edit(Path("agent.py"), "Done.", "Finished.")
    refused = cli(*SWEEP, *prices)
    assert refused.code == 2 and "the template of --command, or its script" in refused.err


@pytest.mark.long
@pytest.mark.parametrize("moves", ["fail", "read,fail"])
def test_a_sweep_stops_when_its_agent_keeps_failing(cli, moves):
    done = cli(*SWEEP, "--model", moves)
    assert (
        done.code == taskbound.EndpointError.exit_code and "401" in done.err and len(rows("FROM runs")) < 12
    )


def test_preflight_tries_it(cli):
    assert (
        json.loads(cli("preflight", *OURS, "--model", "read", "--json").out)["usage"]["input_tokens"] == 1000
    )
    assert cli("preflight", *OURS, "--model", "list").code == taskbound.CheckFailed.exit_code
    assert "401" in cli("preflight", *OURS, "--model", "fail").err


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("command", "agents", "stop"),
    [(RUN, 1, signal.SIGINT), (RUN, 1, signal.SIGKILL), ((*SWEEP, "--workers", 3), 3, signal.SIGINT)],
)
def test_ctrl_c_or_a_kill_leaves_no_process_and_loses_no_call(
    cli, tmp_path, command, agents, stop, monkeypatch
):
    (pids := tmp_path / "pids").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    command = (*command, "--model", f"read,hang={pids}", "--family", "mine")
    with sweeps.start(*command) as ours:
        until(lambda: len(list(pids.iterdir())) == 2 * agents)
        assert all(is_alive(file.name) for file in pids.iterdir())
        ours.send_signal(stop)
        if agents > 1:
            until(lambda: "Interrupt again" in ours.stderr.readline())
            ours.send_signal(stop)
        assert "Traceback" not in ours.stderr.read()
    until(lambda: not any(is_alive(file.name) for file in pids.iterdir()))
    if stop == signal.SIGKILL:
        assert cli("compact").code == 0
    else:
        assert ours.returncode == 130 and not list(scratch.iterdir())
    if agents > 1:
        assert cli(*command, "--max-attempts", 3).code == 0
    assert rows("SELECT error, calls FROM runs INNER JOIN usage USING (run_id)") == agents * [
        {"error": "interrupted", "calls": 1}
    ]


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("{{ url }}", "{{ address }}", (), "there is no value address"),
        ("{{ url }}", "{{ url }} {{ token }}", (), "under [env] alone"),
        ("{{ url }}", "{{ url", (), "mine.toml: unexpected end"),
        ('"{{ token }}"', '""', (), "to reach its tools"),
        ("[env]", '[files]\n"../x" = ""\n[env]', (), "inside the agent's home"),
        ("[env]", 'keep = ["TB_CANARY_SEED"]\n[env]', (), "TB_ variable"),
        ("stdin", "input", (), "unknown field `input`"),
        ("command = [", 'command = ["absent-agent", ', (), "'absent-agent', which is not installed"),
        ('"--version"', '"--wrong"', (), "`version` fails with status 2"),
        ("", "", ("--temperature", 0), "--temperature would change nothing"),
        ("", "", ("--max-tokens", 5), "does not reach"),
        ("", "", ("--base-url", "http://a:b@127.0.0.1/v1"), "cannot hold a key"),
        ("", "", ("--command", "kodex"), "one of claude, codex"),
        ("", "", ("--execution-mode", "two_agent"), "keeps its own"),
        ("", "", ("--api-key-env", "UNSET"), "UNSET is not set"),
    ],
)
def test_a_mistake_is_named_before_anything_is_stored(cli, template, old, new, options, message):
    edit(template, old, new)
    done = cli(*RUN, *options)
    assert done.code in (2, taskbound.EndpointError.exit_code) and message in done.err
    assert not Path("results").exists()


class Closing:
    """A plug-in, written with the public types alone."""

    made = []

    def __init__(self, settings):
        self.way, self.closed = settings.model, 0
        self.made.append(self)

    async def reply(self, conversation, on_retry):
        last = conversation.items[-1]
        assert not self.closed and all(isinstance(tool, taskbound.Tool) for tool in conversation.tools)
        if self.way == "raises":
            raise taskbound.EndpointError("down")
        if isinstance(last, taskbound.Prompt):
            return taskbound.Reply(calls=(taskbound.RawCall(id="1", tool="squeue", arguments="{}"),))
        assert isinstance(last, taskbound.CallResult)
        return taskbound.Reply(text="Done.")

    def close(self):
        self.closed += 1
        if self.way == "cannot close":
            raise OSError("busy")


class ClosingLater(Closing):
    close = None

    async def aclose(self):
        self.closed += 1


@pytest.mark.parametrize("kind", ["Closing", "ClosingLater"])
@pytest.mark.parametrize("way", ["answers", "raises", "cannot close"])
def test_a_plug_in_is_closed_once_after_each_run(cli, monkeypatch, kind, way):
    monkeypatch.setitem(sys.modules, "closing_agents", sys.modules[__name__])
    Closing.made.clear()
    agent = ("--agent", f"closing_agents:{kind}", "--model", way)
    single = cli("run", "--task", "t1", *agent, "--out", "single")
    swept = cli("sweep", "run", "--schedule", "plan.json", "--max-attempts", 2, *agent)
    assert (single.code == 0) == (swept.code == 0) == (way != "raises")
    assert len(Closing.made) > 2 and {one.closed for one in Closing.made} == {1}
