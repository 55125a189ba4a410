"""Where an environment's calls are carried out: at once if it is in memory, and else in its folder and its thread."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from taskbound_engine.episode.recorder import Recorder
from taskbound_engine.protocols import Environment, InFolder, RunEnded
from taskbound_store.events import AnyEvent, Observation
from taskbound_store.folders import remove_folders

INTERRUPTED = "interrupted"

T = TypeVar("T")


def has_folder(environment: Environment) -> bool:
    # A protocol's own test of its subclasses is slow, and this is asked for every run.
    return InFolder in type(environment).__mro__


class Workplace:
    """`executed` counts the calls that were carried out before this process took the run up."""

    def __init__(
        self, environment: Environment, folder: Path | None, sync: Callable[[], None] | None
    ) -> None:
        self.executed, self.has_folder, self._sync = 0, has_folder(environment), sync
        self._environment: Any = environment
        self._folder, self._temporary = folder, list[Path]()
        self._thread: ThreadPoolExecutor | None = None
        self.is_sound: bool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._thread:
            self._environment.interrupt()
            self._thread.shutdown()
            remove_folders(self._temporary)

    async def begin(self, recorder: Recorder) -> None:
        if not (self.has_folder and self._environment.begins):
            return
        if recorder.has_more:
            self._environment.follow(recorder.adopt(lambda event: isinstance(event, Observation)))
        else:
            recorder.emit(*await self.do(self._environment.begin))
        self.check_ending()

    def follow(self, recorded: Sequence[AnyEvent]) -> None:
        self.executed += 1
        if self.has_folder:
            self._environment.follow(recorded)

    def check_ending(self) -> None:
        if self.has_folder and (ending := self._environment.ending()):
            raise ending

    async def sync(self) -> None:
        if self._sync:
            await self._in_thread(self._sync)

    async def do(self, work: Callable[..., T], *arguments: Any) -> T:
        """It ends the run if the folder has been lost, or was left in the middle of a call."""
        if not self.has_folder:
            return work(*arguments)
        await self.sync()
        if self.is_sound is None:
            if self._folder is None:
                self._temporary.append(Path(tempfile.mkdtemp()))
                self._folder = self._temporary[0] / "run"
            self.is_sound = await self._in_thread(self._environment.open, self._folder, self.executed)
        if not self.is_sound:
            raise RunEnded("error", error=INTERRUPTED)
        return await self._in_thread(work, *arguments)

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        self._thread = self._thread or ThreadPoolExecutor(1)
        return await asyncio.wrap_future(self._thread.submit(work, *arguments))
