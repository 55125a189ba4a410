"""One command in the sandbox: starting it, listening to it, and stopping it at a limit."""

import os
import selectors
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from taskbound_engine.protocols import Step
from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.bubblewrap import Mount
from taskbound_engine.sandbox.links import Link, Running, hand_over
from taskbound_engine.sandbox.requests import MAX_REQUEST_BYTES, Request, Response, Server
from taskbound_engine.sandbox.tracing import BEGINNING, Access, Trace
from taskbound_engine.sandbox.tree import Tree
from taskbound_store.errors import StoreError

if TYPE_CHECKING:
    from taskbound_engine.sandbox.box import Sandbox
    from taskbound_engine.sandbox.proxy import Connections

_LOOK_EVERY_SECONDS = 0.2
# Waking for each line of the trace would cost more than the command. Its pipe holds about this much time's worth.
_READ_EVERY_SECONDS = 0.02
_SECONDS_TO_DIE = 5
_CHUNK_BYTES = 1 << 16
_MAX_SESSION_BYTES = 1_000_000

# The session is saved both after the command and on exit, since a command may exit or set a trap of its own.
# It is all one line, so that bash's messages count the command's lines from 1.
_SHELL = """\
ulimit -c 0 -u {processes} -v {memory} -f {file} || exit; trap '' XFSZ; \
IFS= read -rd '' -u {given} _session; IFS= read -rd '' -u {given} _command; \
exec {given}<&- {{_kept}}>&{kept} {kept}>&-; [ -e {beginning} ]; \
_save='{{ _status=$?; set +eux; {{ printf "cd -- %q || cd\\n" "$PWD"; export -n PWD; declare -px; declare -fx; \
umask -p; printf "export PWD\\0%s\\0" "$PWD"; }} >&$_kept; }} 2>/dev/null'; \
eval "$_session" 2>/dev/null; trap "$_save" EXIT; eval "$_command"; eval "$_save"; exit $_status"""


class SandboxError(StoreError):
    """The sandbox could not be started, so the command was not run."""


class Finished(Struct, frozen=True, kw_only=True):
    """How a command went. `limit` names the one that stopped it, and `session` is what the next one starts from.

    `folder` is its working directory at the end, or None if it was stopped, and the session is as before.
    `accesses` are those that the sandbox `keeps`, if it has such a rule.
    """

    output: str
    status: int
    limit: str | None
    session: bytes
    folder: str | None
    steps: tuple[Step, ...]
    accesses: tuple[Access, ...] = ()


class Command:
    """One command's process, and the pipes and the socket that lead from it."""

    def __init__(self, box: "Sandbox", stack: ExitStack, server: Server | None, name: str) -> None:
        self._box, self._stack, self._server, self._name = box, stack, server, name
        self._selector = stack.enter_context(selectors.PollSelector())
        self._trace, self._output, self._session = Trace(box.watched, box.keeps), bytearray(), bytearray()
        self._steps: list[Step] = []
        self._limit: str | None = None
        self._began_with = box.tree
        self._deadline = time.monotonic() + box.limits.seconds
        self._is_open, self._is_stopped = True, False
        self._connections: Connections | None = None
        self._linked, self._link_stopped = ExitStack(), False

    def start(
        self, command: str, session: bytes, hostname: str, mounts: Sequence[Mount], link: Link | None
    ) -> None:
        box, limits = self._box, self._box.limits
        fifo, control = self._listen()
        words, seen_as = bubblewrap.launcher(box.folder, fifo if box.is_traced else None, box.system)
        options = bubblewrap.options(box.folder, seen_as, mounts, control, hostname, box.system)
        with ExitStack() as theirs:
            output, kept = self._pipe(self._on_output, theirs), self._pipe(self._on_session, theirs)
            # Options go through a file, so that the command cannot read this machine's paths in `ps`.
            arguments = _memory_file(b"".join(os.fsencode(word) + b"\0" for word in options), theirs)
            given = _memory_file(b"", theirs)
            shell, passed = self._open_proxy(theirs)
            if link:
                line, other = socket.socketpair()
                self._stack.enter_context(line)
                passed.append(theirs.enter_context(other).fileno())
                shell += link.prelude(other.fileno())
            shell += _SHELL.format(
                processes=limits.processes,
                memory=limits.memory_bytes // 1024,
                file=0 if box.overuse(self._began_with) else limits.file_bytes // 1024,
                given=given,
                kept=kept,
                beginning=BEGINNING,
            )
            os.pwrite(given, b"\0".join([shell.encode(), session, command.encode(errors="replace"), b""]), 0)
            login = f"IFS= read -rd '' -u {given} _login; eval \"$_login\""
            try:
                self._process = subprocess.Popen(
                    [*words, "--args", str(arguments), "/bin/bash", "-c", login, "bash"],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=(arguments, given, kept, *passed),
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxError(f"the sandbox cannot be started: {error}") from None
        self._stack.callback(self._process.wait)
        self._stack.callback(self._kill_all)
        if link:
            self._linked.enter_context(link.attend(Running(line, self._process.pid, self._stop_for_link)))
            self._stack.enter_context(self._linked)

    def finish(self, session: bytes | bytearray) -> Finished:
        """The tracer holds the output open until every process has gone."""
        next_look = time.monotonic() + _LOOK_EVERY_SECONDS
        while self._is_open:
            for key, _ in self._selector.select(_READ_EVERY_SECONDS):
                key.data()
            self._on_trace()
            if (now := time.monotonic()) > self._deadline and self._is_stopped:
                break
            if now > self._deadline or self._box.is_interrupted:
                self._stop(f"{self._box.limits.seconds:g} seconds")
            elif now > next_look and self._is_open:
                self._check_disk(self._box.look(reads=False))
                # Among many files a look is slow, and the command must have most of the time.
                next_look = time.monotonic() + max(_LOOK_EVERY_SECONDS, 20 * (time.monotonic() - now))
        self._linked.close()
        self._take_steps(is_last=True)
        self._check_disk(self._box.tree)
        output = self._output.decode(errors="replace")
        began = (
            self._trace.began if self._box.is_traced else self._session or not output.startswith("bwrap: ")
        )
        if not (began or self._link_stopped):
            raise SandboxError(f"the sandbox cannot be started: {output.strip() or 'it gave no reason'}")
        *saved, _ = self._session.split(b"\0")
        session, folder = saved[-2:] if saved and len(saved) % 2 == 0 else (session, b"")
        return Finished(
            output=output,
            status=128 - status if (status := self._process.wait()) < 0 else status,
            limit=self._limit,
            session=bytes(session),
            folder=folder.decode(errors="replace") or None,
            steps=tuple(self._steps),
            accesses=tuple(self._trace.take()),
        )

    def _listen(self) -> tuple[str, str]:
        """The names of the trace's pipe and of the socket, in the folder."""
        fifo, control = f"trace{self._name}", f"control{self._name}"
        self._stack.callback(os.close, folder := os.open(self._box.folder, os.O_PATH))
        # By way of the descriptor, because a socket's path may have only 107 bytes.
        short = Path(f"/proc/self/fd/{folder}")
        for name in (fifo, control):
            (short / name).unlink(missing_ok=True)
        os.mkfifo(short / fifo, 0o600)
        self._stack.callback(os.close, descriptor := os.open(short / fifo, os.O_RDWR | os.O_NONBLOCK))
        self._fifo = descriptor
        listener = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(short / control))
        listener.listen()
        self._selector.register(listener, selectors.EVENT_READ, partial(self._on_client, listener))
        for name in (fifo, control):
            bubblewrap.hand_over(short / name)
        return fifo, control

    def _open_proxy(self, theirs: ExitStack) -> tuple[str, list[int]]:
        """What the shell must run first, and the descriptors that it needs for that."""
        if self._box.proxy is None:
            return "", []
        from taskbound_engine.sandbox.proxy import PORT, Connections

        connections = self._connections = Connections(self._box.proxy, self._stack)
        ours, other = socket.socketpair()
        self._stack.enter_context(ours)
        theirs.enter_context(other)

        def receive() -> None:
            self._selector.unregister(ours)
            if listener := connections.listener(ours):
                self._selector.register(listener, selectors.EVENT_READ, partial(connections.accept, listener))

        self._selector.register(ours, selectors.EVENT_READ, receive)
        return hand_over(other.fileno(), PORT), [other.fileno()]

    def _pipe(self, receive: Callable[[bytes], None], theirs: ExitStack) -> int:
        ours, other = os.pipe()
        self._stack.callback(os.close, ours)
        theirs.callback(os.close, other)
        os.fchmod(other, 0o666)  # or `> /dev/stderr` would fail in root's sandboxes

        def read() -> None:
            if not (data := os.read(ours, _CHUNK_BYTES)):
                self._selector.unregister(ours)
            receive(data)

        self._selector.register(ours, selectors.EVENT_READ, read)
        return other

    def _on_output(self, data: bytes) -> None:
        self._is_open = bool(data)
        self._output += data
        if len(self._output) > (limit := self._box.limits.output_bytes):
            del self._output[limit:]
            self._stop(f"{limit:,} bytes of output")

    def _on_session(self, data: bytes) -> None:
        self._session += data if len(self._session) < _MAX_SESSION_BYTES else b""

    def _on_trace(self) -> None:
        limits = self._box.limits
        with suppress(BlockingIOError):
            self._trace.feed(os.read(self._fifo, _CHUNK_BYTES * 16))
        if self._trace.count > limits.accesses:
            self._stop(f"{limits.accesses:,} different accesses to files")
        elif self._trace.size > limits.trace_bytes:
            self._stop(f"{limits.trace_bytes:,} bytes of traced calls")

    def _on_client(self, listener: socket.socket) -> None:
        line, data = listener.accept()[0], b""
        with line, suppress(OSError):
            line.settimeout(_SECONDS_TO_DIE)
            while more := line.recv(_CHUNK_BYTES):
                if len(data := data + more) > MAX_REQUEST_BYTES or time.monotonic() > self._deadline:
                    return
            if not (response := self._serve(data)).ends:
                line.sendall(response.encoded())
                return
            self._stop(None)
            self._output += response.err.encode(errors="replace")
            # The client waits until it is killed, so that nothing runs after it.
            self._stack.enter_context(line.dup())

    def _serve(self, data: bytes) -> Response:
        try:
            request = Request.parse(data)
        except ValueError:
            request = None
        if request is None or self._server is None or self._is_stopped:
            return Response(err="the request cannot be served\n", status=1)
        if self._server.keeps_order(request):
            self._take_steps()
        began = time.monotonic()
        try:
            response = self._server(request)
        except OSError as error:
            raise SandboxError(f"the sandbox's folder cannot be used: {error}") from None
        # A command is not charged for another that it waited for.
        self._deadline += waited if (waited := time.monotonic() - began) > _LOOK_EVERY_SECONDS else 0
        self._steps += response.steps
        return response

    def _take_steps(self, is_last: bool = False) -> None:
        self._on_trace()
        self._steps += self._box.steps(self._trace)
        self._steps += self._connections.take(is_last) if self._connections else []

    def _check_disk(self, tree: Tree) -> None:
        """A command that starts past a limit may still read, and tidy up."""
        before = self._began_with
        has_grown = tree.size > before.size or len(tree.nodes) > len(before.nodes)
        if (has_grown or tree.is_too_deep > before.is_too_deep) and (limit := self._box.overuse(tree)):
            self._stop(limit)

    def _stop(self, limit: str | None) -> None:
        if not self._is_stopped:
            self._is_stopped, self._limit = True, limit
            self._deadline = time.monotonic() + _SECONDS_TO_DIE
            self._process.kill()

    def _stop_for_link(self, limit: str | None) -> None:
        """It may come before the command has begun."""
        self._link_stopped = True
        self._stop(limit)

    def _kill_all(self) -> None:
        if self._is_open:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)


def _memory_file(content: bytes, stack: ExitStack) -> int:
    stack.callback(os.close, descriptor := os.memfd_create("input"))
    os.pwrite(descriptor, content, 0)
    return descriptor
