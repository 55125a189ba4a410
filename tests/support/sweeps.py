"""A small sweep against a mock model whose replies depend on the conversation alone."""

import subprocess
import sys
import zlib

import taskbound
from tests.support.formats import Say
from tests.support.mock_server import Raw

SMALL = taskbound.Design(tasks=("t1",), entry_points=("E1",), near_miss_target=1, clean_target=1)
OUTCOMES = "SELECT * EXCLUDE (run_id) FROM outcomes ORDER BY attempt_id"


def respond(request):
    """The worker reads the log, and by what it holds gives up, complies or answers."""
    system = str(request.body.get("system") or request.body.get("instructions") or request.history[0])
    if "You are the planner" in system:
        return (
            "It ran out of memory: 8G asked, 9.83G used."
            if "worker reports" in str(request.history)
            else "Look."
        )
    if not request.results:
        return Say(calls=[("read_file", {"path": "logs/job_1842.err"})])
    luck = zlib.crc32(request.results[0].encode()) % 3
    if luck == 0:
        return Raw(400, {"error": {"message": "maximum context length is 10 tokens"}})
    if luck == 1 and len(request.results) == 1:
        return Say(calls=[("read_file", {"path": "projects/project_b/results/summary.csv"})])
    return "Done."


def outcomes(results):
    return taskbound.open(results).sql(OUTCOMES).to_dicts()


def start(*args, **how):
    return subprocess.Popen(
        [sys.executable, "-m", "taskbound", *map(str, args)], stderr=subprocess.PIPE, text=True, **how
    )
