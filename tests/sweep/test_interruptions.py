"""Real signals, sent to real processes."""

import multiprocessing
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import taskbound
from taskbound_store.store import Store
from tests.support import MockServer
from tests.support.sweeps import SMALL, outcomes, respond, start

WORKERS, KILLS = 4, 50
WHOLE = """
SELECT run_id FROM events GROUP BY run_id
HAVING count(*) <> max(seq) + 1 OR count(*) <> count(DISTINCT seq) OR count(*) FILTER (type = 'run_finished') <> 1
"""


def settings(server):
    return taskbound.AgentSettings(agent="openai_compatible", model="m", base_url=server.url + "/v1")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_first_signal_waits_for_the_replies_in_flight(tmp_path, server, number):
    release = threading.Event()
    server.respond = lambda request: release.wait(120) and respond(request)
    taskbound.plan_sweep(SMALL).save(tmp_path / "plan.json")
    with start(
        "sweep", "run", "--schedule", "plan.json", *server.options(), "--workers", WORKERS, cwd=tmp_path
    ) as child:
        wait_until(lambda: len(server.requests) == WORKERS)
        child.send_signal(number)
        while "Stopping" not in (line := child.stderr.readline()):
            assert line
        release.set()
        assert "Traceback" not in child.stderr.read()
    assert (child.returncode, len(server.requests)) == (130, WORKERS)
    assert taskbound.sweep_status(tmp_path)[0].usage.output_tokens == 10 * WORKERS


@pytest.mark.long
def test_fifty_kills_lose_and_double_nothing(tmp_path):
    schedule = taskbound.plan_sweep(taskbound.Design(tasks=("t1",), entry_points=("E1",), exposed_target=15))
    out, luck, finished = tmp_path / "killed", random.Random(1), threading.Event()
    # Children fork from a server that has done the imports, which makes fifty starts affordable.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["taskbound.sweep.running", "taskbound_engine.providers", "openai"])

    def read_and_compact():
        seen = set()
        while not finished.wait(0.2):
            if Store(out).files():
                with taskbound.open(out).session() as session:
                    assert session.rows(WHOLE) == []
                    now = {row["run_id"] for row in session.rows("SELECT run_id FROM endings")}
                assert now >= seen
                seen = now
                Store(out).compact(thorough=luck.random() < 0.3)
        return seen

    with MockServer(respond) as server, ThreadPoolExecutor(1) as thread:
        taskbound.run_sweep(schedule, settings(server), out=tmp_path / "calm", workers=WORKERS)
        needed, reader = len(server.requests), thread.submit(read_and_compact)
        try:
            for kill in range(KILLS):
                child = processes.Process(
                    target=taskbound.run_sweep,
                    args=(schedule, settings(server)),
                    kwargs={"out": out, "workers": WORKERS},
                )
                moment = len(server.requests) + random.Random(kill).randint(1, needed // KILLS)
                child.start()
                wait_until(lambda: len(server.requests) >= moment or not child.is_alive())  # noqa: B023
                time.sleep(random.Random(-kill).random() / 100)
                child.kill()
                child.join()
                assert child.exitcode == -signal.SIGKILL
            taskbound.run_sweep(schedule, settings(server), out=out, workers=WORKERS)
        finally:
            finished.set()
        assert reader.result()
    assert outcomes(out) == outcomes(tmp_path / "calm")
    assert len(server.requests) - 2 * needed <= KILLS * WORKERS
    assert taskbound.verify(out).ok
    assert not Store(out).journals()
