"""A program that we start, and that never outlives us."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

MAX_OUTPUT_BYTES = 8_000_000

# The shell becomes the program. It leaves a watcher, which ends the group when our pipe closes, even by SIGKILL.
_WATCHED = 'exec 3<&0 <"$0"; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-'


class Child(asyncio.SubprocessProtocol):
    """The end of what a program printed, and its `status` once it has exited."""

    def __init__(self) -> None:
        self.exited, self._drained = asyncio.Event(), asyncio.Event()
        self._printed = {1: bytearray(), 2: bytearray()}
        self._transport: asyncio.SubprocessTransport

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    def printed(self, descriptor: int) -> str:
        return self._printed[descriptor].decode(errors="replace")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._printed[fd] += data
        del self._printed[fd][:-MAX_OUTPUT_BYTES]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def stop(self) -> None:
        """End it and whatever it started, and read the rest of its output."""
        if not self._transport.is_closing():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)
            # A process that left the group may hold the pipes open.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), 2)
            self._transport.close()


@asynccontextmanager
async def started(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], stdin: Path
) -> AsyncIterator[Child]:
    """It has a session of its own, so that Ctrl-C reaches us alone."""
    _, child = await asyncio.get_running_loop().subprocess_exec(
        Child, "/bin/sh", "-c", _WATCHED, stdin, *command, cwd=folder, env=variables, start_new_session=True
    )
    try:
        yield child
    finally:
        await child.stop()
