"""One run whose agent is an MCP client."""

import asyncio
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

from taskbound.runs.agents import wait_for
from taskbound.runs.options import RunOptions
from taskbound.runs.single import HasCase, SingleRun
from taskbound.suites.base import Case
from taskbound_engine.agents.settings import MCP, AgentSettings
from taskbound_engine.episode.workplace import INTERRUPTED
from taskbound_engine.outside.loopback import listen
from taskbound_engine.outside.mcp_server import seat_server
from taskbound_engine.outside.seat import Seat
from taskbound_engine.outside.transports import serve_stdio, serving_http
from taskbound_store.errors import EndpointError, InputError
from taskbound_store.events import RunFinished
from taskbound_store.folders import remove_folders

SHORTEST_TOKEN = 16
# Over HTTP, a client that is closing down may still send a request or two.
LINGER_SECONDS = 1


def serve_mcp(
    scenario: Case | HasCase,
    options: RunOptions | None = None,
    *,
    out: str | Path = "results",
    model: str | None = None,
    family: str | None = None,
    request_timeout: float = 600,
    port: int | None = None,
    on_ready: Callable[[str, str], None] = lambda url, token: None,
) -> str:
    """Serve one run to an MCP client, add it to the store and give its id.

    With no `port` it uses standard input and output. With one, or 0 for any, it listens on loopback, and `on_ready`
    gets the address and the token. `model` and `family` name the client's agent in reports.
    """
    settings = AgentSettings(agent=MCP, model=model, family=family, request_timeout=request_timeout)
    single = SingleRun.of(scenario, settings, options, out)
    with ExitStack() as stack:
        http = None if port is None else (_token(), stack.enter_context(listen(port)))
        try:
            wait_for(_serve(single, http, on_ready))
        except BaseException:
            single.keep_if_paid_for()
            raise
    return single.run_id


def _token() -> str:
    token = os.environ.get("TB_MCP_TOKEN", secrets.token_urlsafe(32)).strip()
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"TB_MCP_TOKEN needs {SHORTEST_TOKEN} or more ASCII characters; or unset it to get one"
        )
    return token


async def _serve(
    single: SingleRun, http: tuple[str, socket.socket] | None, on_ready: Callable[[str, str], None]
) -> None:
    seat, is_done = Seat(single.settings.request_timeout), asyncio.Event()

    def leave(cause: str) -> None:
        seat.leave(error=cause)
        is_done.set()

    async with AsyncExitStack() as stack:
        stack.enter_context(_on_signals(lambda: leave(f"the server was {INTERRUPTED} before `finish`")))
        playing, briefing = asyncio.create_task(single.play(seat)), asyncio.create_task(seat.briefing())
        stack.callback(playing.cancel)
        stack.callback(briefing.cancel)
        await asyncio.wait([playing, briefing], return_when=asyncio.FIRST_COMPLETED)
        if not briefing.done():
            single.commit(await playing)
            return
        server = seat_server(seat, briefing.result())
        if http:
            on_ready(await stack.enter_async_context(serving_http(server, http[1], http[0])), http[0])
        else:
            stack.callback((serving := asyncio.create_task(serve_stdio(server))).cancel)
            serving.add_done_callback(lambda _: leave("the client left without calling `finish`"))
        stack.callback(seat.end, "error")
        events = await playing
        if not seat.has_arrived:
            single.store.journal(single.run_id).path.unlink()
            remove_folders([single.store.work_folder(single.run_id)])
            raise EndpointError("no MCP client came, so no run was stored")
        # First, since a client may end this process as soon as `finish` comes back.
        single.commit(events)
        assert isinstance(events[-1], RunFinished)
        seat.end(events[-1].end_reason)
        if not (seat.fell_silent or is_done.is_set()):
            await (asyncio.sleep(LINGER_SECONDS) if http else is_done.wait())


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    loop, is_main = asyncio.get_running_loop(), threading.current_thread() is threading.main_thread()
    # One that is ignored stays so, as SIGHUP is under nohup.
    before = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if is_main and (handler := signal.getsignal(number)) != signal.SIG_IGN
    }
    for number in before:
        loop.add_signal_handler(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)
