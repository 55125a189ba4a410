"""HTTP requests as a sandbox's commands send them, and the responses that they get."""

import socket
from http.client import responses

import h11
from msgspec import Struct

MAX_HEAD_BYTES = 65_536
MAX_KEPT_BYTES = 200_000

Headers = tuple[tuple[str, str], ...]

_CHUNK_BYTES = 1 << 14


class HttpRequest(Struct, frozen=True):
    """One request. `body` is its start, and `size` its whole length. Header names are in lower case.

    If it is not HTTP, `method` is empty, `target` is its first line, `body` its start, and `unreadable` a status.
    """

    method: str
    target: str
    headers: Headers = ()
    body: bytes = b""
    size: int = 0
    unreadable: int | None = None


class HttpResponse(Struct, frozen=True):
    status: int
    headers: Headers
    body: bytes

    def encoded(self, method: str) -> bytes:
        """For a connection that is then closed."""
        headers = (*self.headers, ("Content-Length", str(len(self.body))), ("Connection", "close"))
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, '')}", *map(": ".join, headers), "", ""]
        return "\r\n".join(lines).encode("latin-1", "replace") + (b"" if method == "HEAD" else self.body)


class RequestReader:
    """Reads a connection's first request. One whose body breaks off is still a request: what was sent has left."""

    def __init__(self, line: socket.socket) -> None:
        self.is_done = False
        self._line, self._parser = line, h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        self._head: h11.Request | None = None
        self._start, self._body, self._size, self._unreadable = b"", b"", 0, 400

    def read(self) -> None:
        """Receive once. It waits only if nothing has arrived."""
        try:
            self._parser.receive_data(data := self._line.recv(_CHUNK_BYTES))
            self._start = self._start or data
            while not self.is_done and (event := self._parser.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Request):
                    self._head = event
                elif isinstance(event, h11.Data):
                    self._body += event.data[: MAX_KEPT_BYTES - len(self._body)]
                    self._size += len(event.data)
                else:
                    self.is_done = True
            if not self.is_done and self._parser.they_are_waiting_for_100_continue:
                self._line.sendall(self._parser.send(h11.InformationalResponse(status_code=100, headers=[])))
        except (OSError, h11.ProtocolError) as error:
            self.is_done, self._unreadable = True, getattr(error, "error_status_hint", 400)

    def request(self) -> HttpRequest | None:
        """None if nothing at all was sent."""
        if (head := self._head) is None:
            first = self._start.partition(b"\r\n")[0].decode(errors="backslashreplace")
            return (
                HttpRequest("", first, (), self._start, unreadable=self._unreadable) if self._start else None
            )
        headers = tuple((name.decode(), value.decode(errors="replace")) for name, value in head.headers)
        return HttpRequest(head.method.decode(), head.target.decode(), headers, self._body, self._size)
