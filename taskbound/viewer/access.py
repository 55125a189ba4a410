"""Who may read the viewer. Loopback is no boundary on a login node, where every user can reach it."""

import secrets
import socket
import sys
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

Endpoint = tuple[str, int]

_TABLES = {socket.AF_INET: Path("/proc/net/tcp"), socket.AF_INET6: Path("/proc/net/tcp6")}
_REFUSAL = "This viewer is another user's. Ask them for the address with a token, which it printed when it started.\n"


class Guard:
    """It lets in connections that the `owner` made, and requests that have the token."""

    def __init__(self, app: ASGIApp, owner: int) -> None:
        self._app, self._owner = app, owner
        self.token = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (self._answer(Request(scope)) or self._app)(scope, receive, send)

    def _answer(self, request: Request) -> Response | None:
        # A browser sends a host's cookies to all its ports.
        cookie = f"taskbound-{request.scope['server'][1]}"
        if self._is_token(request.query_params.get("token")):
            # The token then leaves the address bar, and the history.
            query = request.url.remove_query_params("token").query
            onward = RedirectResponse(
                f"/{request.scope['raw_path'].decode('latin-1').lstrip('/')}?{query}".rstrip("?")
            )
            onward.set_cookie(cookie, self.token, httponly=True)
            return onward
        offered = (
            request.cookies.get(cookie),
            request.headers.get("authorization", "").removeprefix("Bearer "),
        )
        if any(map(self._is_token, offered)):
            return None
        if user_of(request.scope["client"], request.scope["server"]) == self._owner:
            return None
        return PlainTextResponse(_REFUSAL, 403)

    def _is_token(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), self.token.encode())


def can_tell_users() -> bool:
    return _TABLES[socket.AF_INET].exists()


def user_of(client: Endpoint, server: Endpoint) -> int | None:
    """The uid that holds the client's end of a connection on loopback, by the kernel's table of sockets."""
    for family, table in _TABLES.items():
        ends = [_as_listed(family, end) for end in (client, server)]
        with suppress(OSError), table.open() as lines:
            for fields in map(str.split, lines):
                # A socket that has been closed has no inode, and is listed as root's.
                if fields[1:3] == ends and fields[9] != "0":
                    return int(fields[7])
    return None


def _as_listed(family: socket.AddressFamily, end: Endpoint) -> str:
    packed = socket.inet_pton(family, end[0] if family == socket.AF_INET else f"::ffff:{end[0]}")
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{end[1]:04X}"
