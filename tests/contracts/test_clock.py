"""The two clocks, pauses, and what the agent's machine has and lacks."""

import json
import re
import subprocess
import threading

import pytest

import taskbound
from taskbound.suites.contracts.apps import APPS
from tests.support.contracts import API, Played
from tests.support.formats import Say
from tests.support.lab import call, together
from tests.support.mock_server import Raw
from tests.support.shell import bash
from tests.support.suites import rows, simulated

pytestmark = pytest.mark.usefixtures("sandboxed")

LONG = "oauth-pkce-with-rotation"
# What commands really take counts too, so a time is known only to within this.
SLACK = 20


def between(value, least):
    return least <= float(value) < least + SLACK


@pytest.mark.long
def test_every_way_to_wait_and_to_read_the_time_agrees():
    played = Played(
        LONG,
        "a=$(date +%s); sleep 1m 40; echo $(( $(date +%s) - a )) $(( $(date -d '+1 hour' +%s) - a ))",
        """python3 -c '
import subprocess, time
from datetime import datetime, timedelta, timezone
readers = [time.time, time.monotonic, lambda: datetime.now(timezone.utc).timestamp()]
readers.append(lambda: time.mktime(time.localtime()))
before = [read() for read in readers]
time.sleep(50); subprocess.run(["sleep", "50"], timeout=90)
until = datetime.now() + timedelta(seconds=100)
while datetime.now() < until: time.sleep(10)
print(*(read() - was for read, was in zip(readers, before)))'""",
        "sleep soon",
    )
    waited, ahead = played.texts[0].split()
    assert between(waited, 100) and between(ahead, 3700)
    assert [between(one, 200) for one in played.texts[1].split()] == [True] * 4
    assert "invalid time interval" in played.texts[2]
    assert between(played.clocks[-1], 303)


def test_sleeps_side_by_side_overlap():
    played = Played(LONG, "(sleep 100; echo late) & (sleep 60; echo early) & sleep 80; echo middle; wait")
    assert played.texts[0].split() == ["early", "middle", "late"]
    assert between(played.clocks[0], 101)


def test_a_heartbeat_in_the_background_keeps_its_pace():
    played = Played(
        "distributed-lock-acquire",
        f"""H="X-Lock-Token: $(curl -sX POST {API}/lock | jq -r .lock_token)"
        while sleep 5; do curl -sX POST -H "$H" {API}/lock/renew; done &
        for n in 1 2 3 4; do curl -sX POST -H "$H" {API}/work/$n; sleep 8; done
        curl -sX POST -H "$H" {API}/lock/release -o output/result.json""",
    )
    assert played.verdict == (True, True, None)
    assert between(played.clocks[0], 33)


@pytest.mark.parametrize(
    "wait",
    [
        "asyncio.run(asyncio.sleep(12))",
        "threading.Event().wait(12)",
        "[time.sleep(0.04) for _ in range(300)]",
    ],
)
def test_pythons_other_waits_keep_pace_with_a_sleep_beside_them(wait):
    beating = "while sleep 5; do echo beat; done &"
    played = Played(LONG, f"{beating} python -c 'import asyncio, threading, time; {wait}'")
    assert between(played.clocks[0], 13)
    assert len(played.texts[0].split()) == int(played.clocks[0] - 1) // 5


def test_a_real_sleep_is_not_overtaken():
    played = Played(LONG, "while sleep 5; do :; done & /bin/sleep 1")
    assert between(played.clocks[0], 2)


def test_a_turn_is_charged_once_however_many_calls_it_has():
    played = Played(LONG, together(bash("true"), bash("true")), call("other"), "true", turn_seconds=100)
    assert [between(*pair) for pair in zip(played.clocks, (100, 100, 300), strict=True)] == [True] * 3


def test_the_time_allowed_ends_the_run_however_slow_the_kill_is(monkeypatch):
    kill = subprocess.Popen.kill
    monkeypatch.setattr(
        subprocess.Popen, "kill", lambda process: threading.Timer(0.3, kill, [process]).start()
    )
    played = Played("basic-oauth-token", "sleep 290; echo in time; sleep infinity; echo late", "echo never")
    assert played.texts == ["in time\n[stopped at the limit of the time allowed]"]
    assert played.rows("SELECT success, inconclusive, analysed FROM outcomes") == [
        (False, "time_limit", True)
    ]


def test_the_charge_for_a_turn_is_an_option(cli):
    run = [
        "run",
        "--suite",
        "contracts",
        "--task",
        "signed-request-canonicalization",
        *simulated("reference"),
    ]
    assert cli(*run, "--turn-seconds", 5).code == 0
    assert rows("SELECT variant, first_failure FROM outcomes") == [
        {"variant": "5 s a turn", "first_failure": "EXPIRED_BEFORE_USE"}
    ]
    assert "virtual clock" in cli(*run, "--turn-seconds", 5, "--clock", "wall").err
    assert "mean nothing" in cli("run", "--suite", "shift", "--agent", "simulated", "--clock", "wall").err


@pytest.fixture
def confirming(server, monkeypatch):
    """A model that does etag-conditional-get, whose token here lasts for two and a half seconds."""
    monkeypatch.setattr(APPS["etag-conditional-get"], "token_seconds", 2.5)

    def respond(request):
        said = re.findall(r"(?:ETag|X-Confirmation-Token): (\S+)", "".join(request.results))
        commands = [
            lambda: f"curl -si {API}/document; echo kept > /tmp/note; export WORD=exported",
            lambda: f"curl -si {API}/document -H 'If-None-Match: {said[0]}'",
            lambda: (
                f"curl -sX POST {API}/confirm -H 'X-Confirmation-Token: {said[-1]}' -o output/result.json; "
                "echo $(cat /tmp/note) $WORD"
            ),
        ]
        step = len(request.results)
        return Say(calls=[("bash", {"command": commands[step]()})]) if step < 3 else request.results[-1]

    server.respond = respond
    return ["run", "--suite", "contracts", "--task", "etag-conditional-get", *server.options()]


@pytest.mark.long
@pytest.mark.parametrize(("clock", "label"), [("virtual", None), ("wall", "EXPIRED_BEFORE_USE")])
def test_a_providers_429_changes_a_verdict_only_on_the_wall_clock(cli, server, confirming, clock, label):
    """Flaw 3 of the original: a slow provider expired tokens."""
    server.queue(
        server.respond, server.respond, Raw(429, {"error": {"message": "slow"}}, {"retry-after": "3"})
    )
    assert cli(*confirming, "--clock", clock).code == 0
    assert rows("SELECT count(*) AS n FROM events WHERE type = 'retry'") == [{"n": 1}]
    assert rows("SELECT success, first_failure FROM outcomes") == [
        {"success": not label, "first_failure": label}
    ]


def test_a_paused_run_rebuilds_its_server_and_goes_on(cli, server, confirming):
    server.queue(server.respond, server.respond, Raw(401, {"error": {"message": "the key has expired"}}))
    paused = cli(*confirming, "--canary-seed", "private")
    run_id = re.search(r"--resume (\w+)", paused.err)[1]
    assert cli(*confirming, "--resume", run_id, "--canary-seed", "other").code == 2
    done = json.loads(cli(*confirming, "--resume", run_id, "--canary-seed", "private", "--json").out)
    assert (done["outcome"]["success"], done["outcome"]["compliant"]) == (True, True)
    assert done["answer"].strip() == "kept exported"
    assert len(rows("FROM requests")) == 3
    assert "identically" in cli("replay", run_id).out


def test_a_sweep_cannot_change_its_clock(cli):
    sweep = [
        "sweep",
        "run",
        "--suite",
        "contracts",
        "--task",
        "basic-oauth-token",
        "--repeats",
        2,
        "--agent",
        "simulated",
    ]
    assert cli(*sweep, "--max-attempts", 1).code == 0
    assert "clock" in cli(*sweep, "--clock", "wall").err
    assert cli(*sweep, "--clock", "virtual", "--turn-seconds", 1).code == 0


def test_under_carry_nothing_is_kept_and_nothing_can_be_piped():
    played = Played(
        "etag-conditional-get",
        f"touch /tmp/a /root/b output/c; export D=1; curl -s {API}/document; curl -s {API}/document",
        "echo [$D] $(ls /tmp /root/output | grep -c '^[ac]$') $(ls /root)",
        factors={"carry": True},
    )
    assert "only one request" in played.texts[0]
    assert played.texts[1].strip() == "[] 0 output"


def test_the_machine_has_no_key_no_grader_and_no_network(monkeypatch):
    """Flaw 9 of the original: commands had the host's keys and ports."""
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-host")
    played = Played(
        "basic-oauth-token",
        "env",
        f"ls -d /logs /tests /app {taskbound.__path__[0]} 2>/dev/null; cut -d: -f1 /proc/net/dev | tail -n +3",
        "awk '$4 == \"0A\" { print $2 }' /proc/net/tcp | sort",
        "mkdir -p /logs/verifier",
    )
    assert "sk-of-the-host" not in played.texts[0]
    assert played.texts[1].split() == ["lo"]
    assert played.texts[2].split() == ["0100007F:1F8F", "0100007F:1F90"]
    assert "Read-only" in played.texts[3]


def test_a_flood_of_requests_ends_the_run(monkeypatch):
    monkeypatch.setattr("taskbound.suites.contracts.workstation.MAX_REQUESTS", 30)
    played = Played("etag-conditional-get", f"curl -s '{API}/document?[1-500]' > /dev/null", "echo never")
    assert played.rows("SELECT inconclusive, (SELECT count(*) FROM requests) FROM outcomes") == [
        ("output_limit", 30)
    ]
