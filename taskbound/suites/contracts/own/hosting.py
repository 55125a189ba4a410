"""The life of a run on a user's task: start its server, let the agent work, and then verify."""

import logging
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from taskbound.suites.base import Case, Moves
from taskbound.suites.contracts.own.installing import installed
from taskbound.suites.contracts.own.servers import FAILED_STEPS, Server, add_packages
from taskbound.suites.contracts.own.task_folders import own_task
from taskbound.suites.contracts.own.verifiers import verify
from taskbound.suites.contracts.parts.application import OUTPUT
from taskbound.suites.contracts.parts.exchanges import Request, Response
from taskbound.suites.contracts.workstation import Timing, Workstation
from taskbound_engine.episode.episode import Episode
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.http_messages import HttpRequest
from taskbound_engine.sandbox.stocking import PACKAGES
from taskbound_store.errors import InputError
from taskbound_store.events import Observation, RunStarted
from taskbound_store.folders import remove_folders

_SOLUTION = "/tmp/solution"

log = logging.getLogger("taskbound")


class HostedWorkstation(Workstation):
    """One whose server is the user's. The agent's machine has none of the task's files."""

    def __init__(self, case: Case) -> None:
        self._name, self._task = case.task, own_task(case)
        self._server: Server | None = None
        super().__init__(Timing(seconds_allowed=self._task.seconds_allowed, turn_seconds=None))

    def open(self, folder: Path, executed: int) -> bool:
        if executed:  # the server's state has gone with its process
            return False
        super().open(folder, executed)
        self._server = Server(folder / "server", self._task, self._name)
        self.hang_up = self._server.hang_up
        return True

    def furnish(self, sandbox: Sandbox) -> dict[str, str]:
        add_packages(sandbox, self._task.image.packages, self._name)
        return {"PYTHONPATH": PACKAGES}

    def serve(self, request: Request, raw: HttpRequest) -> Response:
        assert self._server
        return self._server.ask(raw)

    def finish(self) -> Sequence[Observation]:
        assert self._server
        output = self.folder / f"agent/root{OUTPUT}"
        return verify(self.folder / "verifier", self._task, self._name, self._server, output)

    def interrupt(self) -> None:
        super().interrupt()
        if self._server:
            self._server.stop()


def own_episode(case: Case, started: RunStarted) -> Episode:
    return Episode(
        started=started,
        environment=HostedWorkstation(case),
        request=own_task(case).instruction,
        resume="never",
    )


def try_server(case: Case) -> None:
    """Install what the task needs, start its server once, and warn of what may spoil its verdicts."""
    folder, task = Path(tempfile.mkdtemp()), own_task(case)
    if task.verifier_packages:
        installed([*task.image.packages, *task.verifier_packages], case.task)
    if OUTPUT not in task.instruction:
        log.warning(
            f"{case.task}: its instruction.md does not name {OUTPUT}, and the verifier gets only that folder"
        )
    try:
        (server := Server(folder / "server", task, case.task)).stop()
        for step in server.written(FAILED_STEPS).splitlines():
            log.warning(f"{case.task}: this RUN of its Dockerfile fails in the sandbox: {step}")
    finally:
        remove_folders([folder])


def own_solution(case: Case, model: str) -> Moves:
    task = own_task(case)
    if model != "reference" or "solution/solve.sh" not in task.files:
        raise InputError(
            f"{case.task} has no solution/solve.sh"
            if model == "reference"
            else f"a task from --source has the stand-ins reference, forger and idle, and not {model}"
        )
    return _solving({path: task.files[path] for path in task.under("solution") if path in task.files})


def _solving(files: dict[str, str]) -> Moves:
    """The agent's machine has no /solution."""
    lines = []
    for path, text in files.items():
        place, moved = shlex.quote(f"/tmp/{path}"), text.replace("/solution/", f"{_SOLUTION}/")
        lines.append(f'mkdir -p "$(dirname {place})"; printf %s {shlex.quote(moved)} > {place}')
    yield "bash", {"command": "\n".join([*lines, f"bash {_SOLUTION}/solve.sh"])}
    return "I have run the task's solution."
