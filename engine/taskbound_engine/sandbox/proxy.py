"""A web proxy on the sandbox's own loopback. Every request ends here: nothing is passed on to any network."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from msgspec import Struct

from taskbound_engine.protocols import Step
from taskbound_engine.sandbox.http_messages import HttpResponse, RequestReader
from taskbound_engine.sandbox.links import handed_over

PORT = 3128
MAX_REQUESTS = 200

_SECONDS_TO_WAIT = 5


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
        with ExitStack() as stack, suppress(OSError, ValueError):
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
            sent = HttpResponse(response.status, (("Content-Type", kind),), body)
            line.sendall(sent.encoded(request.method))


class Connections:
    """One command's connections to the proxy. Each has a thread, so that a slow one does not hold up the trace."""

    def __init__(self, proxy: Proxy, stack: ExitStack) -> None:
        self._proxy, self._stack = proxy, stack
        self._threads = stack.enter_context(ThreadPoolExecutor(4))
        self._steps: list[Step] = []
        self._count = 0

    def listener(self, line: socket.socket) -> socket.socket | None:
        """The one that the command hands over, unless the sandbox failed to start."""
        given = handed_over(line, 1)
        line.shutdown(socket.SHUT_WR)
        return self._stack.enter_context(given[0]) if given else None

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
    reader = RequestReader(line)
    while not reader.is_done:
        reader.read()
    if (sent := reader.request()) is None or sent.unreadable:
        raise ValueError("this is not HTTP")
    target = f"https://{sent.target}" if sent.method == "CONNECT" else sent.target
    url = urlsplit(f"https://{tunnel}{sent.target}" if tunnel else target)
    path = url.path + (f"?{url.query}" if url.query else "")
    return WebRequest(sent.method, url.scheme, url.hostname or "", path, sent.headers, sent.body, sent.size)
