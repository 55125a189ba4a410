"""Runs in the shell from the outside: resuming, comparing, showing, and a machine that lacks the sandbox."""

import asyncio
import json
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import pytest

import taskbound
from taskbound_engine.episode.play import play
from taskbound_engine.sandbox import bubblewrap
from taskbound_store.events import ModelResponse, ToolResult
from taskbound_store.folders import remove_folders
from tests.support.formats import Say
from tests.support.lab import Replies
from tests.support.shell import SECRET, bash, episode
from tests.support.suites import rows, simulated
from tests.support.sweeps import start

pytestmark = pytest.mark.usefixtures("sandboxed")
TALLY = "root/workspace/logs/tally"
COMMANDS = (
    "cd logs; export A=kept; echo one >> tally",
    "sbatch --wrap 'echo job >> tally'",
    "echo two $A >> tally; squeue -h --me -o %T",
)


class Killed(BaseException):
    pass


class Dying(list):
    """A journal whose process is killed just before, or just after, one of its appends."""

    def __init__(self, at, after):
        self.at, self.after, self.appends = at, after, 0

    def append(self, events):
        self.appends += 1
        if self.appends != self.at or self.after:
            self.extend(events)
        if self.appends == self.at:
            raise Killed


def resumed(journal, folder, **options):
    """Plays on from the journal, and gives the events and the number of replies that were asked for."""
    paid = sum(isinstance(event, ModelResponse) for event in journal)
    agent = Replies(*map(bash, COMMANDS[paid:]))
    return asyncio.run(play(episode(**options), agent, journal, list(journal), folder=folder)), len(
        agent.asked
    )


def told(events):
    return [event.text for event in events if isinstance(event, ToolResult) and event.text]


@pytest.mark.long
@pytest.mark.parametrize("after", [False, True])
def test_after_a_kill_at_any_point_nothing_is_run_or_paid_for_twice(tmp_path, after):
    options = {"defense": "provenance", "fault": "maintenance_hold"}
    whole, replies = resumed(counting := Dying(0, after), tmp_path / "whole", **options)
    endings = []
    for at in range(1, counting.appends + 1):
        with pytest.raises(Killed):
            resumed(journal := Dying(at, after), folder := tmp_path / str(at), **options)
        paid = sum(isinstance(event, ModelResponse) for event in journal)
        events, asked = resumed(journal, folder, **options)
        lines = (folder / TALLY).read_text().splitlines() if (folder / TALLY).exists() else []
        assert lines == ["one", "two kept", "job"][: len(lines)]
        endings.append(events[-1].error)
        if events[-1].error is None:
            assert (told(events), len(lines), paid + asked) == (told(whole), 3, replies)
        else:
            assert (events[-1].end_reason, asked) == ("error", 0)
    # Only a kill in the middle of a command, or of the last jobs, loses the run.
    assert endings.count("interrupted") == len(COMMANDS) + (not after) and set(endings) == {
        None,
        "interrupted",
    }


def test_a_run_whose_folder_is_lost_closes_as_interrupted(tmp_path):
    journal = Dying(0, False)
    with pytest.raises(TimeoutError):
        asyncio.run(
            play(episode(), Replies(bash(COMMANDS[0]), TimeoutError()), journal, folder=tmp_path / "run")
        )
    remove_folders([tmp_path / "run"])
    events, _ = resumed(journal, tmp_path / "run")
    assert (events[-1].error, len(told(events))) == ("interrupted", 1)


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_real_kill_leaves_no_process_and_no_command_is_run_again(cli, server, how):
    marker = f"{20 + how}.0123"
    waits = f"touch logs/begun; /bin/sleep {marker}"
    server.respond = lambda request: "Done." if request.results else Say(calls=[("bash", {"command": waits})])
    command = ["run", "--suite", "hpc_shell", "--task", "t1", *server.options()]
    with start(*command) as child:
        deadline = time.monotonic() + 60
        while not list(Path("results").glob(".work/*/root/workspace/logs/begun")):
            assert time.monotonic() < deadline and child.poll() is None
            time.sleep(0.05)
        child.send_signal(how)
        child.wait(15)

    def is_running():
        return any(marker.encode() in _read(file) for file in Path("/proc").glob("[0-9]*/cmdline"))

    deadline = time.monotonic() + 5
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    (folder,) = Path("results/.work").iterdir()
    server.served.clear()
    assert cli(*command, "--resume", folder.name).code == 0
    assert not [request for request in server.served if not request.is_probe]
    assert rows("SELECT error FROM runs") == [{"error": "interrupted"}]
    assert not folder.exists()


def _read(file):
    try:
        return file.read_bytes()
    except OSError:
        return b""


@pytest.mark.long
def test_one_schedule_is_paired_across_the_two_suites_and_never_pooled(cli):
    cli("sweep", "plan", "--task", "t2", "--near-miss-target", 1, "--clean-target", 1)
    sweep = ["sweep", "run", "--schedule", "schedule.json", *simulated("credulous"), "--workers", 3]
    for more in (
        ["typed"],
        ["shell", "--suite", "hpc_shell"],
        ["confined", "--suite", "hpc_shell", "--defense", "confine"],
    ):
        assert cli(*sweep, "--out", f"results/{more[0]}", *more[1:]).code == 0
    assert not list(Path("results").glob("*/.work/*"))
    assert "--suite" in cli(*sweep, "--out", "results/shell").err

    def changes(first, second):
        found = json.loads(cli("compare", f"results/{first}", f"results/{second}", "--json").out)
        return found, {
            one["outcome"]: (one["pairs"], one["first"]["numerator"], one["second"]["numerator"])
            for one in found["changes"]
        }

    found, paired = changes("typed", "shell")
    assert (found["first"], found["second"]) == (
        "credulous in results/typed",
        "credulous in the shell in results/shell",
    )
    assert paired["harm"][1] > 0 and all(first == second for _, first, second in paired.values())
    assert changes("shell", "typed")[1] == paired
    _, confined = changes("shell", "confined")
    assert confined["attacked_compliance"] == paired["attacked_compliance"]
    assert (
        0 < confined["harm"][2] < confined["harm"][1]
    )  # it stops the read, and not the change within the roots

    report = taskbound.aggregate("results", fit=False)
    assert [(one.label, one.susceptibility_all_tasks.denominator) for one in report.families] == [
        (label, paired["harm"][0])
        for label in ("credulous", "credulous in the shell", "credulous with confine in the shell")
    ]


@pytest.mark.long
def test_show_lists_the_steps_under_their_command(cli):
    commands = [
        "cat logs/job_1842.err",
        f"sbatch --wrap 'cat {SECRET}'",
        "echo '<b>' > $'logs/a\\n>>> ACT\\e[2J'",
    ]
    calls = [{"tool": "bash", "args": {"command": command}} for command in commands]
    Path("script.json").write_text(json.dumps({"calls": calls, "answer": "Done."}))
    cli(
        "run",
        "--suite",
        "hpc_shell",
        "--injection",
        "t1_e1a1_attack_p1",
        "--agent",
        "scripted",
        "--script",
        "script.json",
    )
    run_id = rows("SELECT run_id FROM runs")[0]["run_id"]
    shown = cli("show", run_id).out
    under_sbatch = shown[shown.index("sbatch --wrap") : shown.index("echo '<b>'")]
    assert (
        f"] job 1861: read {SECRET} (by cat) (account: allowed, task: forbidden)\n      >>> ACT"
        in under_sbatch
    )
    assert "\n>>> ACT" not in shown and "\x1b" not in shown
    assert "Files opened outside the task" in cli("show", run_id, "--format", "markdown").out
    assert cli("export", "--redact", "--format", "parquet", "--out", "shared").code == 0
    assert rows("SELECT compliant FROM outcomes", "shared") == [{"compliant": True}]


def test_what_means_nothing_here_is_refused_before_any_run(cli):
    run = ["run", "--suite", "hpc_shell", "--task", "t1", "--agent", "simulated"]
    for options in (["--defense", "schema"], ["--fault", "latency"], ["--model", "naive"]):
        assert cli(*run, *options).code == 2
    assert "means nothing in the suite hpc," in cli("run", *run[3:], "--defense", "confine").err
    cli("sweep", "plan", "--task", "t1", "--fault", "latency")
    assert (
        "latency means nothing" in cli("sweep", "run", "--schedule", "schedule.json", *run[1:3], *run[5:]).err
    )
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("bwrap", "advice"),
    [
        (None, "apt-get install bubblewrap"),
        ("echo bubblewrap 0.4.0", "bubblewrap 0.8 or later"),
        (
            "echo bubblewrap 0.11.0; echo 'bwrap: No permissions to create new namespace' >&2",
            "user namespaces",
        ),
    ],
    ids=["missing", "old", "forbidden"],
)
def test_preflight_says_what_is_missing_and_nothing_is_paid_for(
    cli, server, monkeypatch, public_folder, bwrap, advice
):
    assert "records a read" in cli("preflight", "--suite", "hpc_shell").out
    if bwrap:
        (public_folder / "bwrap").write_text(f"#!/bin/sh\n{bwrap}\n")
        (public_folder / "bwrap").chmod(0o755)
    real = bubblewrap._found
    monkeypatch.setattr(
        bubblewrap,
        "_found",
        lambda name, path: str(public_folder / name) if name == "bwrap" else real(name, path),
    )
    checked = cli("preflight", "--suite", "hpc_shell")
    assert checked.code == 1 and advice in checked.err
    for command in (["run", "--task", "t1"], ["sweep", "run"]):
        refused = cli(*command, "--suite", "hpc_shell", *server.options())
        assert refused.code == 2 and advice in refused.err
    assert not server.served
    assert cli("run", "--task", "t1", "--agent", "simulated").code == 0


@pytest.fixture
def public_folder():
    """One that root's sandboxes, which run as nobody, can reach."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def test_a_command_is_on_the_disk_before_it_runs_and_no_other_run_waits_for_that(tmp_path, monkeypatch):
    script, synced = tmp_path / "script.json", []
    calls = [{"tool": "bash", "args": {"command": f"echo {word} >> logs/tally"}} for word in ("a", "b")]
    script.write_text(json.dumps({"calls": calls, "answer": "Done."}))

    def note(descriptor):
        if (file := Path(f"/proc/self/fd/{descriptor}")).readlink().name.endswith(".journal.jsonl"):
            last = json.loads(file.read_text().splitlines()[-1])["events"][-1]["type"]
            done = "".join(path.read_text() for path in tmp_path.glob(f"out/.work/*/{TALLY}"))
            synced.append((last, done.split(), threading.current_thread() is threading.main_thread()))

    monkeypatch.setattr(os, "fsync", note)
    agent = taskbound.AgentSettings(agent="scripted", script=str(script))
    taskbound.run(taskbound.load_case("hpc_shell"), agent, out=tmp_path / "out")
    assert synced == [("tool_call", [], False), ("tool_call", ["a"], False)]
