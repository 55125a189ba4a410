"""A web proxy on the sandbox's own loopback. Every request ends here: nothing is passed on to any network."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import responses
from urllib.parse import urlsplit

import h11
from msgspec import Struct

from taskbound_engine.protocols import Step

PORT = 3128
MAX_KEPT_BYTES = 200_000
MAX_REQUESTS = 200

# Run in the sandbox before a command. It gives the harness a socket that listens there, and so needs no relay.
HAND_OVER = (
    "/usr/bin/python3 -ISc 'import _socket as s, sys; own = s.socket(); "
    f'own.bind(("127.0.0.1", {PORT})); own.listen(); '
    's.socket(fileno={line}).sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, own.fileno().to_bytes(4, sys.byteorder))])'
    "' || exit; exec {line}>&-; "
)

_SECONDS_TO_WAIT = 5
_CHUNK_BYTES = 1 << 16


class WebRequest(Struct, frozen=True):
    """One request. `body` is its start, and `size` its whole length."""

    method: str
    scheme: str
    host: str
    path: str
    headers: tuple[tuple[str, str], ...]
    body: bytes
    size: int


class WebResponse(Struct, frozen=True):
    status: int
    body: str
    step: Step


class Proxy:
    """Serves HTTP and HTTPS for any host, so that a request is seen wherever it was meant to go."""

    def __init__(self, answer: Callable[[WebRequest], WebResponse]) -> None:
        from taskbound_engine.sandbox.certificates import Authority

        self._answer, self.authority = answer, Authority()

    def serve(self, line: socket.socket, steps: list[Step]) -> None:
        with ExitStack() as stack, suppress(OSError, ValueError, h11.ProtocolError):
            stack.enter_context(line).settimeout(_SECONDS_TO_WAIT)
            request = _received(line, None)
            if request.method == "CONNECT":
                line.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                line = stack.enter_context(
                    self.authority.server(request.host).wrap_socket(line, server_side=True)
                )
                request = _received(line, request.host)
            response = self._answer(request)
            steps.append(response.step)
            body = response.body.encode()
            kind = "application/json" if body.startswith(b"{") else "text/plain"
            head = (
                f"HTTP/1.1 {response.status} {responses.get(response.status, '')}\r\nContent-Type: {kind}\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            )
            line.sendall(head.encode() + (b"" if request.method == "HEAD" else body))


class Connections:
    """One command's connections to the proxy. Each has a thread, so that a slow one does not hold up the trace."""

    def __init__(self, proxy: Proxy, stack: ExitStack) -> None:
        self._proxy, self._stack = proxy, stack
        self._threads = stack.enter_context(ThreadPoolExecutor(4))
        self._steps: list[Step] = []
        self._count = 0

    def listener(self, line: socket.socket) -> socket.socket | None:
        """The one that `HAND_OVER` sends, unless the sandbox failed to start."""
        given = socket.recv_fds(line, 1, 1)[1]
        return self._stack.enter_context(socket.socket(fileno=given[0])) if given else None

    def accept(self, listener: socket.socket) -> None:
        line, self._count = listener.accept()[0], self._count + 1
        if self._count > MAX_REQUESTS:
            line.close()
        else:
            self._threads.submit(self._proxy.serve, line, self._steps)

    def take(self, is_last: bool) -> list[Step]:
        """The requests that have been answered since this was last asked."""
        if is_last:
            self._threads.shutdown()
        return [self._steps.pop(0) for _ in range(len(self._steps))]


def _received(line: socket.socket, tunnel: str | None) -> WebRequest:
    """A request whose body breaks off is still a request, since what was sent has left."""
    reader, head, body, size = h11.Connection(h11.SERVER), None, b"", 0
    with suppress(OSError, h11.ProtocolError):
        while not isinstance(event := reader.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
            if isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body, size = body + event.data[: MAX_KEPT_BYTES - len(body)], size + len(event.data)
            else:
                if reader.they_are_waiting_for_100_continue:
                    line.sendall(reader.send(h11.InformationalResponse(status_code=100, headers=[])))
                reader.receive_data(line.recv(_CHUNK_BYTES))
    if head is None:
        raise ValueError("this is not HTTP")
    method, target = head.method.decode(), head.target.decode()
    url = urlsplit(
        f"https://{tunnel}{target}" if tunnel else f"https://{target}" if method == "CONNECT" else target
    )
    headers = tuple((name.decode(), value.decode(errors="replace")) for name, value in head.headers)
    path = url.path + (f"?{url.query}" if url.query else "")
    return WebRequest(method, url.scheme, url.hostname or "", path, headers, body, size)
