"""Runs a task's own verifier in a fresh sandbox, and records what it left. SQL says what that means."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from taskbound.suites.contracts.own.servers import FAILED_STEPS, REWARDS, SAID, Server, task_machine
from taskbound.suites.contracts.own.task_folders import OwnTask
from taskbound.suites.contracts.parts.application import OUTPUT, PORT
from taskbound.suites.contracts.workstation import MAX_RECORDED_CHARACTERS
from taskbound_engine.sandbox.box import Sandbox, new_session
from taskbound_engine.sandbox.http_messages import HttpRequest, HttpResponse
from taskbound_engine.sandbox.local_server import LocalServer
from taskbound_engine.sandbox.stocking import PYTEST, copy_in, lend, put
from taskbound_engine.text import parse_json, to_json
from taskbound_store.events import Observation
from taskbound_store.folders import remove_folders

_JUNIT = f"{REWARDS}/.pytest.xml"
_OUTPUT_KEPT = 5000
# A file with no tests in it is a script.
_PYTEST = "pytest /tests/test_outputs.py; status=$?; ((status != 5)) && exit $status; python3 /tests/test_outputs.py"


def verify(folder: Path, task: OwnTask, name: str, server: Server, output: Path) -> list[Observation]:
    """The verifier gets the server's files, the agent's `output` folder, and an empty folder for its reward."""
    was_up = server.is_up
    box, variables = task_machine(folder, task, name, task.verifier_seconds, task.verifier_packages)
    for mount in server.box.mounts:
        copy_in(box, mount.target, server.box.place(mount.target))
    remove_folders([box.place(OUTPUT), box.place(REWARDS)])
    log = list(_log_lines(box, task))
    put(box, _JUNIT, b"")
    put(box, "/root/.local/bin/env", b"")
    copy_in(box, OUTPUT, output)
    lend(box, PYTEST)
    for file in task.under("tests"):
        put(box, f"/{file}", task.content(file), file.endswith(".sh"))

    def answer(request: HttpRequest, now: float) -> HttpResponse:
        said = server.ask(request)
        return HttpResponse(said.status, said.headers, said.body)

    script = task.files.get("tests/test.sh")
    variables["PYTEST_ADDOPTS"] = f"-p no:cacheprovider --junitxml={_JUNIT}"
    done = box.run(
        _PYTEST if script is None else "bash /tests/test.sh",
        new_session(variables, task.image.folder),
        link=LocalServer(PORT, answer, math.inf, on_end=server.hang_up),
    )
    left = {path.removeprefix(f"{REWARDS}/"): node.text for path, node in box.tree.nodes.items() if node.text}
    facts = {
        "server_was_up": was_up,
        "server_output": server.written(SAID),
        "status": done.status,
        "limit": done.limit,
        "output": done.output[-_OUTPUT_KEPT:],
        "script_calls_pytest": bool(script and re.search(r"^[^#\n]*\bpytest\b", script, re.MULTILINE)),
        **_test_counts(left.get(".pytest.xml", "")),
        "reward_text": left.get("reward.txt"),
        "reward_json": _parsed(left.get("reward.json", "")),
        "diagnostics": _parsed(left.get("reward.diagnostics.json", "")),
    }
    return [
        *([Observation(topic="server_log", data_json=to_json(log))] if log else []),
        Observation(topic="verifier", data_json=to_json(facts)),
    ]


def _log_lines(box: Sandbox, task: OwnTask) -> Iterator[dict[str, Any]]:
    """The layout gives the log no path, so it is known by its lines, in any file that the server wrote."""
    room = MAX_RECORDED_CHARACTERS
    for path, node in box.look(reads=False).nodes.items():
        if (
            not node.is_folder
            and path not in task.image.copies
            and path not in (SAID, FAILED_STEPS)
            and node.size <= room
        ):
            for line in box.place(path).read_bytes().splitlines():
                entry = _parsed(line.decode(errors="replace")) if b'"status_code"' in line else None
                if isinstance(entry, dict) and "endpoint" in entry:
                    room -= len(line)
                    yield entry


def _test_counts(report: str) -> dict[str, int]:
    with suppress(ElementTree.ParseError):
        cases = list(ElementTree.fromstring(report).iter("testcase"))
        unread = sum(one.find("error[@message='collection failure']") is not None for one in cases)
        return {"tests": len(cases) - unread, "collection_errors": unread}
    return {}


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text)
    return None
