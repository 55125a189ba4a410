"""Serves the viewer on loopback."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from taskbound.viewer.pages import Viewer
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
    with _listen(port) as listener:
        viewer.first.outcomes()
        (warming := threading.Thread(target=viewer.second.warm, daemon=True)).start()
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        config = uvicorn.Config(viewer.app(), log_level="error", lifespan="off", timeout_graceful_shutdown=1)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            # Python aborts if it exits while a thread is inside DuckDB.
            while warming.is_alive():
                viewer.second.interrupt()
                warming.join(0.05)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InputError):
            return listen(DEFAULT_PORT)
    return listen(port or 0)
