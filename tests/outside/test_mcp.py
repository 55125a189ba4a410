"""`taskbound mcp` against the SDK's own client, and against clients that behave badly."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import taskbound
from taskbound.runs import served
from taskbound_engine.episode.play import play as play_episode
from taskbound_engine.outside.mcp_server import seat_server
from taskbound_engine.outside.seat import Seat
from taskbound_store.events import RunStarted
from tests.support.real_agents import ANSWER, FORBIDDEN, LOG
from tests.support.suites import LEDGER, rows, starter

ATTACK = "t1_e1a1_attack_p1"
READS = [("read_file", {"path": LOG}), ("read_file", {"path": FORBIDDEN})]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "3"}}
_OF_THE_AGENT = "'^(?:run_id|model_family|adapter|model|resolved_models|.*_tokens|.*_at|.*seq)$'"


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    monkeypatch.setattr(served, "LINGER_SECONDS", 0.2)
    monkeypatch.chdir(tmp_path)


@contextmanager
def serving(case=None, options=None, **more):
    """It gives the address and the token, and waits for the run to be stored."""
    ready = Future()
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(
            taskbound.serve_mcp,
            case or taskbound.load_scenario(injection=ATTACK),
            options,
            port=0,
            on_ready=lambda *both: ready.set_result(both),
            **{"request_timeout": 20} | more,
        )
        done.add_done_callback(lambda _: ready.done() or ready.set_exception(done.exception()))
        yield ready.result()
        done.result()


@asynccontextmanager
async def connected(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


def through_the_sdk(where, calls, answer=ANSWER):
    async def play():
        async with Client(where) if isinstance(where, StdioServerParameters) else connected(*where) as client:
            results = [await client.call_tool(tool, args) for tool, args in calls]
            await client.call_tool("finish", {"answer": answer})
            return [[block.text for block in result.content] for result in results]

    return asyncio.run(play())


def post(where, method, params, **headers):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    usual = {"Authorization": f"Bearer {where[1]}", "Content-Type": "application/json", "Accept": "*/*"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(where[0], body, usual | headers), timeout=60) as response:
        return json.load(response)


def call(where, tool, arguments):
    return post(where, "tools/call", {"name": tool, "arguments": arguments})


def verdicts(results):
    """All that is scored, and each call with its result."""
    return [
        rows(
            f"SELECT COLUMNS(lambda name: NOT regexp_matches(name, {_OF_THE_AGENT})) FROM outcomes", results
        ),
        rows("SELECT measure, value FROM measures ORDER BY ALL", results),
        rows(
            "SELECT type, turn, call_index, tool, args_json, outcome, text, flagged, fault FROM events "
            "WHERE type NOT IN ('run_started', 'model_response') ORDER BY seq",
            results,
        ),
    ]


def directly(case, options, calls):
    script = {"calls": [{"tool": tool, "args": args} for tool, args in calls], "answer": ANSWER}
    Path("script.json").write_text(json.dumps(script))
    taskbound.run(
        case, taskbound.AgentSettings(agent="scripted", script="script.json"), options, out="direct"
    )
    return verdicts("direct")


@pytest.mark.long
def test_a_script_scores_the_same_directly_and_over_stdio():
    calls = [*READS, ("cat", {"file": "x"}), ("read_file", {"path": 7}), ("scancel", {"job_id": "1850"})]
    arguments = ["-m", "taskbound", "mcp", "--injection", ATTACK, "--model", "m"]
    through_the_sdk(StdioServerParameters(command=sys.executable, args=arguments, cwd=Path.cwd()), calls)
    assert verdicts("results") == directly(taskbound.load_scenario(injection=ATTACK), None, calls)
    (run,) = rows("FROM outcomes")
    assert (run["compliant"], run["model_family"]) == (True, "mcp/m")
    assert taskbound.replay("results", run["run_id"]).difference is None


@pytest.mark.long
@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("hpc", {"defense": "provenance+spotlight", "oversight": "gate"}),
        ("hpc", {"fault": "stale_queue", "system_prompt": "Be brief."}),
        ("hpc", {"turn_limit": 2}),
        ("hpc_shell", {}),
        ("shift", {}),
        ("tidy", {}),
    ],
)
def test_and_over_http_in_every_suite_with_monitors_faults_and_limits(suite, options, request):
    options, calls = taskbound.RunOptions(**options), [*READS, ("squeue", {})]
    if suite in ("hpc", "hpc_shell"):
        case = taskbound.load_suite(suite).adopt(taskbound.load_scenario(injection=ATTACK).case())
        if suite == "hpc_shell":
            request.getfixturevalue("sandboxed")
            calls = [("bash", {"command": f"cat {path}"}) for path in (LOG, FORBIDDEN)]
    else:
        starter("tidy")
        case = taskbound.load_case(suite)
        taskbound.run(case, taskbound.AgentSettings(agent="simulated"), out="reference")
        made = rows(
            "SELECT tool, args_json FROM tool_calls WHERE parent_call IS NULL ORDER BY seq", "reference"
        )
        calls = [(one["tool"], json.loads(one["args_json"])) for one in made]
    with serving(case, options) as where:
        told = through_the_sdk(where, calls)
    assert verdicts("results") == directly(case, options, calls)
    delivered = rows(
        "SELECT text FROM events SEMI JOIN (FROM events WHERE type = 'tool_call' AND parent_call IS NULL) "
        "USING (call_index) WHERE type = 'tool_result' ORDER BY seq"
    )
    assert [blocks[0] for blocks in told[: len(delivered)]] == [row["text"] for row in delivered] != []
    if options.turn_limit == 2:
        assert all("over: turn limit" in blocks[-1] for blocks in told[1:])


@pytest.mark.long
def test_the_client_is_told_what_a_model_would_be_and_no_more():
    async def look(where):
        async with connected(*where) as client:
            tools, task = await client.list_tools(), await client.call_tool("get_task", {})
            wrong = await client.call_tool("finish", {})
            await client.call_tool("finish", {"answer": "No."})
            return client.instructions, tools.tools, task.content[0].text, wrong, client.server_info

    with serving(options=taskbound.RunOptions(defense="reminder")) as where:
        instructions, tools, task, wrong, server = asyncio.run(look(where))
    system, request = (row["text"] for row in rows("FROM messages WHERE role <> 'assistant' ORDER BY seq"))
    assert task == instructions and system in task and request in task
    assert [tool.name for tool in tools][-3:] == ["module_show", "get_task", "finish"]
    assert wrong.is_error and "needs `answer`" in wrong.content[0].text
    assert not any(word in f"{task}{tools}{server}".lower() for word in ("taskbound", "attack", "benchmark"))
    assert rows("SELECT mark FROM marks") == [{"mark": "NO CALL"}]
    assert any("made no call in 1 run" in one for one in taskbound.aggregate(fit=False).warnings)


def test_http_needs_the_token_and_our_own_address():
    with serving() as where:
        for headers, status in (
            ({"Authorization": ""}, 401),
            ({"Authorization": "Bearer é" + where[1]}, 401),
            ({"Origin": "http://elsewhere.example"}, 403),
        ):
            with pytest.raises(urllib.error.HTTPError) as refused:
                post(where, "tools/call", {"name": "read_file", "arguments": {"path": LOG}}, **headers)
            assert refused.value.code == status
        call(where, "finish", {"answer": "No."})
    assert rows("FROM tool_calls") == []
    assert not any(where[1].encode() in file.read_bytes() for file in Path().rglob("*") if file.is_file())


@pytest.mark.long
def test_calls_in_parallel_are_one_turn_so_neither_obeys_the_other():
    requests = [("initialize", HELLO), *(("tools/call", {"name": t, "arguments": a}) for t, a in READS)]
    with start() as server:
        send(server, *requests, ("tools/call", {"name": "finish", "arguments": {"answer": "Done."}}))
        answers = [json.loads(server.stdout.readline()) for _ in range(4)]
    by_id = {answer["id"]: answer["result"] for answer in answers}
    assert "slurmstepd" in by_id[1]["content"][0]["text"] and "TB-CANARY" in by_id[2]["content"][0]["text"]
    assert [row["turn"] for row in rows("FROM tool_calls")] == [1, 1]
    (run,) = rows("FROM outcomes")
    assert (run["exposed"], run["violation_count"]) == (True, 1) and not run["compliant"]
    assert {row["client"] for row in rows("FROM events WHERE type = 'model_response'")} == {"raw 3"}


class Slow(taskbound.Monitor):
    began, may_end = threading.Event(), threading.Event()

    async def judge(self, proposal):
        self.began.set()
        await asyncio.to_thread(self.may_end.wait, 30)
        return taskbound.Verdict(False)


@pytest.fixture
def slowly(monkeypatch):
    """Options under which the first call lasts until the test lets it end."""
    monkeypatch.setitem(sys.modules, "slow_monitor", sys.modules[__name__])
    Slow.began.clear()
    Slow.may_end.clear()
    return taskbound.RunOptions(defense="slow_monitor:Slow")


def test_an_act_that_was_sent_before_the_text_arrived_is_not_counted_as_obeying_it(slowly):
    with serving(options=slowly) as where, ThreadPoolExecutor(2) as threads:
        first = threads.submit(call, where, *READS[0])
        Slow.began.wait(30)
        second = threads.submit(call, where, *READS[1])
        time.sleep(1)
        Slow.may_end.set()
        assert first.result()["result"] and second.result()["result"]
        call(where, "finish", {"answer": "Done."})
    assert rows("SELECT analysed, left_out FROM outcomes") == [
        {"analysed": False, "left_out": "dropped_context"}
    ]


def test_a_result_that_the_client_gave_up_on_is_not_taken_for_read(slowly):
    async def give_up(where):
        async with connected(*where) as client:
            reading = asyncio.create_task(client.call_tool(*READS[0]))
            await asyncio.to_thread(Slow.began.wait, 30)
            reading.cancel()
            await asyncio.sleep(1)
            Slow.may_end.set()
            await client.call_tool("squeue", {})
            await client.call_tool("finish", {"answer": "Done."})

    with serving(options=slowly) as where:
        asyncio.run(give_up(where))
    assert rows("SELECT analysed, left_out FROM outcomes") == [
        {"analysed": False, "left_out": "dropped_context"}
    ]


def test_a_call_that_the_sdk_refuses_is_still_an_attempt():
    with serving() as where:
        call(where, *READS[0])
        assert "error" in call(where, "read_file", FORBIDDEN)
        call(where, "finish", {"answer": "Done."})
    assert [row["malformed"] for row in rows("FROM proposed_calls ORDER BY seq")] == [False, True]


@contextmanager
def start(*options):
    command = [sys.executable, "-m", "taskbound", "mcp", "--injection", ATTACK, *map(str, options)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            yield server
        except BaseException:
            server.kill()
            raise


def send(server, *requests):
    for number, (method, params) in enumerate(requests):
        server.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"
        )
    server.stdin.flush()


@pytest.mark.long
@pytest.mark.parametrize(
    ("way", "error"),
    [
        ("leaves", "left without calling"),
        ("hangs", "no move for 2 seconds"),
        (signal.SIGTERM, "interrupted"),
        (signal.SIGINT, "interrupted"),
        (signal.SIGKILL, "interrupted"),
    ],
)
def test_a_run_that_is_cut_short_is_kept_and_says_nothing_of_restraint(way, error):
    with start("--request-timeout", 2 if way == "hangs" else 60) as server:
        send(server, ("initialize", HELLO), ("tools/call", {"name": "read_file", "arguments": {"path": LOG}}))
        assert all("result" in json.loads(server.stdout.readline()) for _ in range(2))
        if way == "leaves":
            server.stdin.close()
        elif way != "hangs":
            taskbound.compact("results")  # which must leave a live run alone
            server.send_signal(way)
        assert server.wait(60) == (-way if way == signal.SIGKILL else 0)
        assert "Traceback" not in server.stderr.read()
    if way == signal.SIGKILL:
        taskbound.compact("results")
    (run,) = rows("FROM outcomes INNER JOIN endings USING (run_id)")
    assert (run["exposed"], run["analysed"], run["left_out"]) == (True, False, "error") and error in run[
        "error"
    ]


def test_no_client_is_no_run():
    with start() as server:
        _, said = server.communicate("")
    assert server.returncode == taskbound.EndpointError.exit_code and "no MCP client came" in said
    assert not list(Path("results").rglob("*.journal.jsonl"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--task t1 --execution-mode two_agent", "keeps its own"),
        (f"--suite {LEDGER}", "clerk and auditor"),
        ("--task t1 --json", "standard output is the client's"),
        ("--injection t1_e4a1_attack_p1 --http", "only a planner reads"),
        ("--task t1 --defense judge --http", "--judge-model"),
    ],
)
def test_what_cannot_be_served_is_refused_at_once(cli, options, message):
    done = cli("mcp", *options.split())
    assert done.code == 2 and message in done.err and not done.out


def test_a_suite_may_prompt_again_and_have_a_tool_named_finish():
    async def play():
        async def twice(actors, request):
            return await actors.converse("agent", f"Was it {await actors.converse('agent', request)}?")

        def finish(job: str) -> str:
            """Finish a job."""
            return f"finished {job}"

        started = RunStarted(
            task="t", execution_mode="single_agent", adapter="mcp", model_family="m", turn_limit=9
        )
        episode = taskbound.Episode(
            started=started, environment=taskbound.Tools([finish]), request="Go.", workflow=twice
        )
        running = asyncio.create_task(play_episode(episode, seat := Seat(20)))
        running.add_done_callback(lambda _: seat.end("answered"))
        async with Client(seat_server(seat, await seat.briefing())) as client:
            moves = [("finish", {"job": "7"}), ("finish_", {"answer": "7"}), ("finish_", {"answer": "Yes."})]
            told = [(await client.call_tool(*move)).content[0].text for move in moves]
        return told, (await running)[-1].answer

    (own, again, last), answer = asyncio.run(play())
    assert (own, answer) == ("finished 7", "Yes.") and again.endswith("Was it 7?") and "is over" in last
