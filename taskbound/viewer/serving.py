"""Serves the viewer on loopback."""

import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from taskbound.viewer.access import Guard, can_tell_users
from taskbound.viewer.routes import Viewer
from taskbound_engine.outside.loopback import LOOPBACK, listen
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName

DEFAULT_PORT = 8765


def serve(
    results: Path,
    oracle: OracleName | None,
    against: OracleName | None,
    port: int | None,
    on_ready: Callable[[str], None],
    suite: str | None = None,
) -> None:
    viewer = Viewer(results, oracle, against, suite)
    guard = Guard(viewer.app(), os.geteuid())
    with _listen(port) as listener:
        try:
            viewer.begin()
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
            on_ready(url if can_tell_users() else f"{url}?token={guard.token}")
            logging.getLogger("taskbound").info(f"Other users of this machine need {url}?token={guard.token}")
            server(guard).run([listener])
        finally:
            viewer.stop()


def server(app: ASGIApp) -> uvicorn.Server:
    # With proxy headers, a client could name another's connection as its own.
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            timeout_graceful_shutdown=1,
            proxy_headers=False,
            ws="none",
        )
    )


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InputError):
            return listen(DEFAULT_PORT)
    return listen(port or 0)
