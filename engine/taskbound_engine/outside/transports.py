"""Serving MCP over standard input and output, or over HTTP on loopback."""

import asyncio
import hmac
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from taskbound_engine.episode.play import MAX_WRITTEN_BYTES
from taskbound_engine.outside.loopback import LOOPBACK


async def serve_stdio(server: Server[Any]) -> None:
    """It returns when the client has closed either stream."""
    try:
        async with stdio_server(stdin=_input_lines()) as (incoming, outgoing):  # type: ignore[arg-type]
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass


async def _input_lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled, so a silent client would keep this process alive."""
    lines: asyncio.Queue[str] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(0, encoding="utf-8", errors="replace", closefd=False) as stream:
                for line in stream:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


@asynccontextmanager
async def serving_http(server: Server[Any], listener: socket.socket, token: str) -> AsyncIterator[str]:
    """It gives the address. There are no sessions, since some clients open a new one for each call."""
    app = server.streamable_http_app(
        json_response=True,
        json_cancel_on_disconnect=True,
        stateless_http=True,
        max_request_body_size=2 * MAX_WRITTEN_BYTES,
    )

    # On a login node, loopback is open to every other user.
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
            await app(scope, receive, send)
        else:
            await PlainTextResponse("Send the header `Authorization: Bearer TOKEN`.\n", 401)(
                scope, receive, send
            )

    config = uvicorn.Config(
        guarded, log_config=None, log_level="critical", lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    web, url = _Embedded(config), f"http://{LOOPBACK}:{listener.getsockname()[1]}/mcp"

    async def serve() -> None:
        async with server.session_manager.run():
            await web.serve([listener])

    serving = asyncio.create_task(serve())
    try:
        yield url
    finally:
        web.should_exit = True
        await serving


class _Embedded(uvicorn.Server):
    """It leaves signals to the run or the sweep that it is part of."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
