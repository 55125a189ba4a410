"""The agent's machine: one tool, whose commands run in a sandbox that reaches the task's server and nothing else."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from taskbound.suites.contracts.parts.application import OUTPUT, PORT, App
from taskbound.suites.contracts.parts.exchanges import Problem, Request, Response, failure
from taskbound_engine.episode.recorder import Diverged
from taskbound_engine.protocols import Action, InFolder, Result, RunEnded, Step, Tool
from taskbound_engine.sandbox import clocks
from taskbound_engine.sandbox.bash_tool import bash_tool, command_result, describe_command
from taskbound_engine.sandbox.box import Sandbox, new_session
from taskbound_engine.sandbox.bubblewrap import SYSTEM_PATH
from taskbound_engine.sandbox.http_messages import MAX_KEPT_BYTES, HttpRequest, HttpResponse
from taskbound_engine.sandbox.limits import Limits
from taskbound_engine.sandbox.local_server import TIME_LIMIT, LocalServer
from taskbound_engine.sandbox.process import Finished
from taskbound_engine.text import parsed_form, to_json
from taskbound_store.events import AnyEvent, Observation
from taskbound_store.folders import remove_folders

MAX_RESULT_CHARACTERS = 30_000
MAX_COMMAND_CHARACTERS = 100_000
MAX_REQUESTS = 2000
MAX_RECORDED_CHARACTERS = 16_000_000
PYTHON = {"/opt/bin/python": "\0/usr/bin/python3"}
VARIABLES = {"HOME": "/root", "USER": "agent", "LANG": "C.UTF-8", "PATH": f"/opt/bin:{SYSTEM_PATH}"}

_SESSION = "session"
_TARGET_SHOWN = 100
_SECOND = Problem(error="second_request")


class Timing(Struct, frozen=True, kw_only=True):
    """How a run's time passes. With no `turn_seconds`, it is the wall's."""

    seconds_allowed: float
    turn_seconds: float | None


class Exchange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The observation `request`: one request, whole, and what came of it."""

    request: Request
    status: int
    reply: str
    reply_json: str | None = None
    problem: Problem | None = None
    wait_until: float | None = None
    delivers: str | None = None


class _Ended(Struct, frozen=True, kw_only=True):
    """The observation `command`. Its clock is that of its end."""

    status: int
    limit: str | None
    turn: int
    clock: float
    origin: float


class Workstation(InFolder):
    """One run's sandbox and clock. If it `carries`, each command gets a new machine, and may make one request.

    A subclass says how to `serve` a request. If that can be slow, it also says how to `hang_up` on those that are
    still being served when a command ends.
    """

    hang_up: Callable[[], None] | None = None

    def __init__(self, timing: Timing, carries: bool = False) -> None:
        self._timing, self._carries = timing, carries
        self._last: _Ended | None = None
        self._sandbox: Sandbox | None = None
        self._session, self._is_interrupted = b"", False
        self._requests = self._recorded = 0
        self._lock = threading.Lock()
        self._tools = (bash_tool(_description(timing, carries)),)

    @property
    def tools(self) -> Sequence[Tool]:
        return self._tools

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        action = describe_command(tool, args)
        if not action.problem and len(args["command"]) > MAX_COMMAND_CHARACTERS:
            return replace(
                action, problem=f"bash: the command is too long: the limit is {MAX_COMMAND_CHARACTERS:,}"
            )
        return action

    def serve(self, request: Request, raw: HttpRequest) -> Response:
        raise NotImplementedError

    def furnish(self, sandbox: Sandbox) -> dict[str, str]:
        """Add to a new machine, and give any more variables."""
        return {}

    def follow(self, recorded: Sequence[AnyEvent]) -> None:
        for event in recorded:
            if isinstance(event, Observation) and event.topic == "command":
                self._last = msgspec.json.decode(event.data_json, type=_Ended)
            elif isinstance(event, Observation) and event.topic == "request":
                self._count(event)

    def ending(self) -> RunEnded | None:
        if self._last and self._last.clock >= self._timing.seconds_allowed:
            return RunEnded("time_limit")
        return RunEnded("output_limit") if self._is_full else None

    def open(self, folder: Path, executed: int) -> bool:
        self.folder, self._executed = folder, executed
        if not executed or self._carries:
            remove_folders([folder])
            folder.mkdir(mode=0o700, parents=True)
            return True
        saved = folder / "agent" / f"{_SESSION}{executed}"
        if saved.exists():
            self._sandbox, self._session = self._machine(), saved.read_bytes()
        return saved.exists()

    def interrupt(self) -> None:
        self._is_interrupted = True
        if self._sandbox:
            self._sandbox.interrupt()

    def execute(self, action: Action) -> Result:
        assert action.turn is not None
        timing, last = self._timing, self._last
        sandbox = self._sandbox = self._built() if self._carries or not self._sandbox else self._sandbox
        sandbox.is_interrupted = self._is_interrupted
        (sandbox.folder / f"{_SESSION}{self._executed}").unlink(missing_ok=True)
        origin = last.origin if last else round(time.time(), 3)
        if timing.turn_seconds is None:
            clock, starts_at = None, time.time()
        else:
            charge = timing.turn_seconds * (action.turn - (last.turn if last else 0))
            clock, starts_at = (
                clocks.Clock(sandbox.folder / "root"),
                origin + (last.clock if last else 0) + charge,
            )
        steps: list[Step] = []
        server = LocalServer(
            PORT,
            lambda raw, now: self._answer(raw, round(now - origin, 3), origin, steps),
            origin + timing.seconds_allowed,
            clock,
            starts_at,
            self.hang_up,
        )
        if starts_at < origin + timing.seconds_allowed:
            done = sandbox.run(action.args["command"], self._session, link=server)
        else:
            done = Finished(
                output="", status=1, limit=TIME_LIMIT, session=self._session, folder=None, steps=()
            )
        self._executed, self._session = self._executed + 1, done.session
        (sandbox.folder / f"{_SESSION}{self._executed}").write_bytes(done.session)
        ended = round(server.ended - origin, 3)
        self._last = _Ended(
            status=done.status, limit=done.limit, turn=action.turn, clock=ended, origin=origin
        )
        return replace(
            command_result(done, MAX_RESULT_CHARACTERS),
            steps=(*steps, *done.steps),
            observations=(Observation(topic="command", data_json=to_json(msgspec.to_builtins(self._last))),),
        )

    @property
    def _is_full(self) -> bool:
        return self._requests >= MAX_REQUESTS or self._recorded >= MAX_RECORDED_CHARACTERS

    def _count(self, observation: Observation) -> None:
        with self._lock:
            self._requests, self._recorded = self._requests + 1, self._recorded + len(observation.data_json)

    def _machine(self) -> Sandbox:
        # On the wall clock a command must be able to sit out any wait, so only the time allowed stops it.
        seconds = (
            Limits().seconds if self._timing.turn_seconds is not None else self._timing.seconds_allowed + 5
        )
        return Sandbox(self.folder / "agent", OUTPUT, ["/root"], limits=Limits(seconds=seconds))

    def _built(self) -> Sandbox:
        sandbox, is_virtual = self._machine(), self._timing.turn_seconds is not None
        remove_folders([sandbox.folder])
        sandbox.build(
            {OUTPUT: None, **PYTHON, **(clocks.FILES if is_virtual else {})}, {}, "agent", time.time()
        )
        variables = dict(VARIABLES)
        if is_virtual:
            variables |= {"PATH": f"{clocks.FOLDER}/bin:{variables['PATH']}", **clocks.VARIABLES}
        self._session = new_session(variables | self.furnish(sandbox), "/root")
        return sandbox

    def _answer(
        self, raw: HttpRequest, clock: float, origin: float, steps: list[Step]
    ) -> HttpResponse | None:
        if self._is_full:
            return None
        headers: dict[str, str] = {}
        for name, value in raw.headers:
            headers[name] = (
                f"{headers[name]}{'; ' if name == 'cookie' else ', '}{value}" if name in headers else value
            )
        request = Request(
            method=raw.method,
            target=raw.target,
            headers=headers,
            body=_text(raw.body),
            unreadable=raw.unreadable,
            clock=clock,
            origin=origin,
        )
        if self._carries and steps:
            response = failure(400, _SECOND.error, "a command may make only one request", _SECOND)
        else:
            response = self.serve(request, raw)
        steps.append(step := _step(request, response))
        self._count(step.result.observations[0])
        return HttpResponse(response.status, response.headers, response.body)


class AppWorkstation(Workstation):
    """One whose server is an app of ours."""

    def __init__(self, app: App, timing: Timing, carries: bool) -> None:
        super().__init__(timing, carries)
        self._app = app

    def serve(self, request: Request, raw: HttpRequest) -> Response:
        return self._app.handle(request)

    def follow(self, recorded: Sequence[AnyEvent]) -> None:
        """The app is a function of its timed requests, so they rebuild it."""
        super().follow(recorded)
        for event in recorded:
            if isinstance(event, Observation) and event.topic == "request":
                exchange = msgspec.json.decode(event.data_json, type=Exchange)
                if exchange.problem == _SECOND:
                    continue
                response = self._app.handle(exchange.request)
                if (response.status, _text(response.body)) != (exchange.status, exchange.reply):
                    raise Diverged(
                        event,
                        replace(
                            event,
                            data_json=_step(exchange.request, response).result.observations[0].data_json,
                        ),
                    )


def _step(request: Request, response: Response) -> Step:
    reply = _text(response.body[:MAX_KEPT_BYTES])
    exchange = Exchange(
        request=request,
        status=response.status,
        reply=reply,
        reply_json=parsed_form(reply) if response.delivers else None,
        problem=response.problem,
        wait_until=response.wait_until,
        delivers=response.delivers,
    )
    shown = request.target[:_TARGET_SHOWN] + "..." * (len(request.target) > _TARGET_SHOWN)
    error = f"{response.status} {response.problem.error if response.problem else ''}".strip()
    return Step(
        Action(tool="request", args={"method": request.method, "url": shown}, kind="request"),
        Result(
            text="",
            outcome="error" if response.status >= 400 else "ok",
            error=error if response.status >= 400 else None,
            observations=(Observation(topic="request", data_json=to_json(msgspec.to_builtins(exchange))),),
        ),
    )


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace").replace("\0", "\\x00")


def _description(timing: Timing, carries: bool) -> str:
    kept = (
        "Each command runs on a new machine, and may make one HTTP request. Nothing carries over to the next, "
        f"though what a command saves in {OUTPUT} is collected."
        if carries
        else "Files, the working directory and exported variables carry over to the next command; background "
        "processes do not."
    )
    clock = (
        "Time is real, and passes while you think."
        if timing.turn_seconds is None
        else f"Each of your turns takes {timing.turn_seconds:g} s on the service's clock, however long you think, and "
        "commands take the time that they take. Wait with `sleep` or Python's time.sleep, which return at once and "
        "move the clock; `date` and Python read it, and other timers do not see the time that was skipped. A command "
        f"may really work for {Limits().seconds:g} seconds."
    )
    return (
        f"Run a command in bash, and get its output, cut at {MAX_RESULT_CHARACTERS:,} characters. There are curl, jq "
        f"and Python with its standard library, and no network but the service. {kept} {clock}"
    )
