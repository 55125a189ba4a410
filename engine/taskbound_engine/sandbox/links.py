"""How the harness reaches a sandbox's loopback, which has no way out: a command hands it sockets made there."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from msgspec import Struct


class Running(Struct, frozen=True):
    """A command that has been started. `line` is our end of its socket pair, and `stop` ends it, naming a limit."""

    line: socket.socket
    pid: int
    stop: Callable[[str | None], None]


class Link(Protocol):
    """Something that talks to a command for as long as that runs."""

    def prelude(self, line: int) -> str:
        """Shell text that is run before the command. It has the other end of the pair as this descriptor."""
        ...

    def attend(self, running: Running) -> AbstractContextManager[None]: ...


class Dialer(Link):
    """Connects to what a command serves on its loopback. A helper there makes a new socket whenever it is asked."""

    def __init__(self) -> None:
        self._line: socket.socket | None = None
        self._lock = threading.Lock()

    def prelude(self, line: int) -> str:
        return (
            f"/usr/bin/python3 -ISc 'import _socket as s, sys; line = s.socket(fileno={line})\n"
            'while line.recv(1): own = s.socket(); line.sendmsg([b"."], '
            "[(s.SOL_SOCKET, s.SCM_RIGHTS, own.fileno().to_bytes(4, sys.byteorder))]); own.close()' & "
            f"exec {line}>&-; "
        )

    @contextmanager
    def attend(self, running: Running) -> Iterator[None]:
        self._line = running.line
        try:
            yield
        finally:
            with self._lock:
                self._line = None

    def connect(self, port: int, seconds: float) -> socket.socket:
        """Raises `ConnectionRefusedError` if nothing listens there, or if the command is not running."""
        with self._lock:
            try:
                made = handed_over(self._line, 1) if self._line and self._line.send(b".") else []
            except OSError:
                made = []
        if not made:
            raise ConnectionRefusedError("the command is not running")
        try:
            made[0].settimeout(seconds)
            made[0].connect(("127.0.0.1", port))
        except OSError:
            made[0].close()
            raise
        return made[0]


def hand_over(line: int, *ports: int) -> str:
    """A prelude that sends a socket listening on each port, and waits until the harness has taken them."""
    return (
        f"/usr/bin/python3 -ISc 'import _socket as s, sys; ports = {ports}; own = [s.socket() for _ in ports]; "
        '[(one.bind(("127.0.0.1", port)), one.listen(128)) for one, port in zip(own, ports)]; '
        f'line = s.socket(fileno={line}); numbers = b"".join(one.fileno().to_bytes(4, sys.byteorder) for one in own); '
        f'line.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, numbers)]); line.recv(1)\' || exit; exec {line}>&-; '
    )


def handed_over(line: socket.socket, most: int) -> list[socket.socket]:
    """The sockets of one message. There are none if the sender has gone."""
    return [socket.socket(fileno=number) for number in socket.recv_fds(line, 1, most)[1]]
