"""A task's own server, in a sandbox that the agent reaches only through the harness."""

import http.client
import shlex
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from taskbound.suites.contracts.own.installing import STAND_IN_PROGRAMS, installed
from taskbound.suites.contracts.own.task_folders import OwnTask
from taskbound.suites.contracts.parts.application import OUTPUT, PORT
from taskbound.suites.contracts.parts.exchanges import Response, failure
from taskbound.suites.contracts.workstation import PYTHON, VARIABLES
from taskbound_engine.sandbox.box import Sandbox, new_session
from taskbound_engine.sandbox.http_messages import HttpRequest
from taskbound_engine.sandbox.limits import Limits
from taskbound_engine.sandbox.links import Dialer
from taskbound_engine.sandbox.process import SandboxError
from taskbound_engine.sandbox.stocking import PACKAGES, copy_in, put
from taskbound_store.errors import InputError

REWARDS = "/logs/verifier"
SAID, FAILED_STEPS = "/tmp/.server", "/tmp/.failed"

_SECONDS_TO_START = 30
_WORDS_KEPT = 1500
_LONGEST_RUN = 7 * 86_400
_MAX_REPLY_BYTES = 50_000_000
_OF_ONE_CONNECTION = ("connection", "content-length", "transfer-encoding", "expect", "keep-alive")


def add_packages(box: Sandbox, packages: Sequence[str], name: str) -> None:
    if packages:
        copy_in(box, PACKAGES, installed(packages, name))


def task_machine(
    folder: Path, task: OwnTask, name: str, seconds: float, more_packages: Sequence[str] = ()
) -> tuple[Sandbox, dict[str, str]]:
    """A sandbox as the Dockerfile describes it, and its variables."""
    image = task.image
    box = Sandbox(folder, REWARDS, image.writable, limits=Limits(seconds=seconds))
    made = (*image.writable, image.folder, *image.folders, OUTPUT, REWARDS, "/var/log")
    box.build(
        {**dict.fromkeys(path for path in made if path != "/"), **PYTHON, **STAND_IN_PROGRAMS},
        {},
        "agent",
        time.time(),
    )
    add_packages(box, [*image.packages, *more_packages], name)
    for path, file in image.copies.items():
        put(box, path, data := task.content(file), data.startswith(b"#!"))
    paths = ":".join(filter(None, (image.variables.get("PYTHONPATH"), PACKAGES)))
    ours = {"PATH": f"{VARIABLES['PATH']}:{PACKAGES}/bin", "PYTHONUNBUFFERED": "1", "PIP_NO_INDEX": "1"}
    return box, image.variables | VARIABLES | ours | {"PYTHONPATH": paths}


class Server:
    """It runs from when it is made until it is stopped."""

    def __init__(self, folder: Path, task: OwnTask, name: str) -> None:
        self.box, variables = task_machine(folder, task, name, _LONGEST_RUN)
        self._dialer, self._seconds, self._failure = Dialer(), task.seconds_allowed, ""
        self._waiting: set[socket.socket] = set()
        steps = (
            f"(cd {place} && bash -c {script}) || echo {script} >> {FAILED_STEPS}"
            for place, script in (map(shlex.quote, step) for step in task.image.steps)
        )
        # Its output would soon pass a command's limit. One that is started in the background is waited for.
        command = "\n".join([f"disown -a; exec > {SAID} 2>&1", *steps, task.image.start, "wait"])
        session = new_session(variables, task.image.folder)
        self._thread = threading.Thread(target=self._run, args=(command, session), daemon=True)
        self._thread.start()
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self.is_up:
            if not self._thread.is_alive() or time.monotonic() > deadline:
                why = f"within {_SECONDS_TO_START} seconds" if self._thread.is_alive() else "before it ends"
                self.stop()
                said = self.written(SAID) or self._failure or "nothing"
                raise InputError(
                    f"the server of {name} does not listen on port {PORT} {why}. It said: {said}"
                )
            time.sleep(0.02)

    @property
    def is_up(self) -> bool:
        with suppress(OSError), self._dialer.connect(PORT, 1):
            return True
        return False

    def written(self, path: str) -> str:
        """The end of one of its files."""
        place = self.box.place(path)
        is_plain = place.is_file() and not place.is_symlink()
        return place.read_bytes()[-_WORDS_KEPT:].decode(errors="replace").strip() if is_plain else ""

    def stop(self) -> None:
        self.box.interrupt()
        self._thread.join()

    def hang_up(self) -> None:
        """On any request that it has not answered yet."""
        for line in list(self._waiting):
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

    def ask(self, request: HttpRequest) -> Response:
        """The target, the headers and the body go on unchanged."""
        if request.unreadable or request.size > len(request.body):
            return failure(request.unreadable or 413, "bad_request", "this is not valid HTTP, or is too long")
        lines = [f"{request.method} {request.target} HTTP/1.1"]
        lines += [
            f"{name.title()}: {value}" for name, value in request.headers if name not in _OF_ONE_CONNECTION
        ]
        lines += [f"Content-Length: {request.size}"] if request.size or request.method != "GET" else []
        try:
            with self._dialer.connect(PORT, self._seconds) as line:
                self._waiting.add(line)
                line.sendall("\r\n".join([*lines, "Connection: close", "", ""]).encode() + request.body)
                with closing(http.client.HTTPResponse(line, method=request.method)) as said:
                    said.begin()
                    headers = tuple(
                        one for one in said.getheaders() if one[0].lower() not in _OF_ONE_CONNECTION
                    )
                    return Response(status=said.status, headers=headers, body=said.read(_MAX_REPLY_BYTES))
        except (OSError, http.client.HTTPException):
            return failure(502, "no_reply", "the service gave no reply")

    def _run(self, command: str, session: bytes) -> None:
        try:
            self.box.run(command, session, link=self._dialer)
        except SandboxError as error:
            self._failure = "" if self.box.is_interrupted else str(error)
