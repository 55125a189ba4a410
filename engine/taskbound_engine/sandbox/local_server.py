"""A web server on a sandbox's loopback that is answered by the harness, and the time of the command that uses it."""

import selectors
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from taskbound_engine.sandbox.clocks import SLEEP_PORT, Clock, resting, seconds_in
from taskbound_engine.sandbox.http_messages import HttpRequest, HttpResponse, RequestReader
from taskbound_engine.sandbox.links import Link, Running, hand_over, handed_over

TIME_LIMIT = "the time allowed"
RECORD_LIMIT = "the requests that a run may make"

# It gets the time too, and gives None when the run may make no more requests.
Answer = Callable[[HttpRequest, float], HttpResponse | None]

_MOST_OPEN = 64
_SECONDS_TO_SEND = 5
_IDLE_SECONDS, _WATCHFUL_SECONDS = 0.05, 0.002


class LocalServer(Link):
    """Serves one command, which is stopped when the time passes `ends_at`. Then `ended` is the time of its end.

    With a `clock`, that is set to `starts_at` when the command begins. A sleep is skipped once all of the command's
    processes are at rest, so sleeps side by side overlap as they would in real time. With `on_end`, answers may be
    slow: each gets a thread, and that is called to cut short any that outlast the command.
    """

    def __init__(
        self,
        port: int,
        answer: Answer,
        ends_at: float,
        clock: Clock | None = None,
        starts_at: float = 0,
        on_end: Callable[[], None] | None = None,
    ) -> None:
        self._port, self._answer, self._on_end = port, answer, on_end
        self._clock, self._starts_at, self._ends_at = clock, starts_at, ends_at
        self._now = clock.now if clock else time.time
        self._sleepers: dict[socket.socket, float] = {}
        self._answers: list[Future[None]] = []
        self._open: set[socket.socket] = set()
        self._is_over = False
        self.ended = starts_at

    def prelude(self, line: int) -> str:
        return hand_over(line, self._port, *([SLEEP_PORT] if self._clock else []))

    @contextmanager
    def attend(self, running: Running) -> Iterator[None]:
        self._running = running
        ours, theirs = socket.socketpair()
        with ours, theirs, ThreadPoolExecutor(_MOST_OPEN) as self._threads:
            serving = self._threads.submit(self._serve, theirs)
            try:
                yield
            finally:
                self._is_over = True
                ours.send(b".")
                with suppress(OSError):
                    running.line.shutdown(socket.SHUT_RDWR)
                serving.result()
                if self._on_end:
                    self._on_end()
        for answered in self._answers:
            answered.result()

    def _serve(self, bell: socket.socket) -> None:
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.PollSelector())
            stack.callback(self._close_all)
            listeners = [stack.enter_context(one) for one in handed_over(self._running.line, 2)]
            for listener, begin in zip(listeners, (self._begin_request, self._begin_sleep), strict=False):
                self._selector.register(
                    listener, selectors.EVENT_READ, partial(self._accept, listener, begin)
                )
            self._selector.register(bell, selectors.EVENT_READ, lambda: None)
            if self._clock:
                self._clock.set(self._starts_at)
            with suppress(OSError):
                self._running.line.send(b".")
            try:
                self._loop()
            except BaseException:
                self._running.stop(None)
                raise
            self.ended = min(self._now(), self._ends_at)
            # A sleep whose line closed before the kill had arrived would let the next command run.
            bell.recv(1)

    def _loop(self) -> None:
        before = None
        while not self._is_over:
            events = self._selector.select(_WATCHFUL_SECONDS if self._sleepers else _IDLE_SECONDS)
            if self._now() >= self._ends_at:
                self._running.stop(TIME_LIMIT)
                return
            for key, _ in events:
                key.data()
            at_rest = resting(self._running.pid) if self._sleepers and not events else None
            if self._clock and at_rest and at_rest == before:
                self._clock.set(max(self._now(), min(*self._sleepers.values(), self._ends_at)))
            before = at_rest
            for line in [
                line for line, until in self._sleepers.items() if until <= self._now() < self._ends_at
            ]:
                self._wake(line)

    def _close_all(self) -> None:
        for line in self._open:
            line.close()

    def _accept(self, listener: socket.socket, begin: Callable[[socket.socket], Callable[[], None]]) -> None:
        line = listener.accept()[0]
        if len(self._open) >= _MOST_OPEN:
            line.close()
            return
        line.settimeout(_SECONDS_TO_SEND)
        self._open.add(line)
        self._selector.register(line, selectors.EVENT_READ, begin(line))

    def _begin_request(self, line: socket.socket) -> Callable[[], None]:
        return partial(self._on_request, line, RequestReader(line))

    def _begin_sleep(self, line: socket.socket) -> Callable[[], None]:
        return partial(self._on_sleeper, line)

    def _on_request(self, line: socket.socket, reader: RequestReader) -> None:
        reader.read()
        if reader.is_done:
            self._selector.unregister(line)
            self._open.remove(line)
            respond = partial(self._respond, line, reader.request(), self._now())
            if self._on_end:
                self._answers.append(self._threads.submit(respond))
            else:
                respond()

    def _respond(self, line: socket.socket, request: HttpRequest | None, now: float) -> None:
        with line:
            if request and (response := self._answer(request, now)):
                with suppress(OSError):
                    line.sendall(response.encoded(request.method))
            elif request:
                self._running.stop(RECORD_LIMIT)

    def _on_sleeper(self, line: socket.socket) -> None:
        """It says how long. Anything more means that it has been killed."""
        asked = ""
        with suppress(OSError):
            asked = line.recv(256).decode(errors="replace").strip()
        if line in self._sleepers or (seconds := seconds_in(asked.split())) is None:
            self._wake(line, f"sleep: invalid time interval {asked!r}")
        else:
            self._sleepers[line] = self._now() + seconds

    def _wake(self, line: socket.socket, problem: str = "") -> None:
        self._selector.unregister(line)
        self._sleepers.pop(line, None)
        self._open.remove(line)
        with line, suppress(OSError):
            line.sendall(f"{problem}\n".encode())
