"""The events of a run that is not committed yet, a line for each append."""

import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from taskbound_store.disk import flock, make_folder, sync_folder, write_failed
from taskbound_store.errors import StoreError
from taskbound_store.events import FORMAT_VERSION, AnyEvent, ModelResponse, RunFinished, ToolCall
from taskbound_store.layout import Damaged, NewerFormat
from taskbound_store.storable import encoded


class _Line(msgspec.Struct):
    format_version: int
    crc32: int
    events: msgspec.Raw


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_events = msgspec.json.Decoder(list[AnyEvent]).decode


class Journal:
    """A sink. `recorded` holds the events that were there when it was opened, and `events` all so far.

    The file is made by the first append, and closed by `run_finished` or `close`.
    """

    def __init__(
        self,
        path: Path,
        durable: bool,
        before_writing: Callable[[], None] = lambda: None,
        sync_calls: bool = False,
    ) -> None:
        self.path, self.durable, self._before_writing = path, durable, before_writing
        self._sync_calls = sync_calls
        self._descriptor: int | None = None
        self._defers = self._is_sync_due = False
        self.recorded, self._size = _read(path)
        self.events = list(self.recorded)

    @property
    def finished(self) -> bool:
        return is_finished(self.events)

    def append(self, events: Sequence[AnyEvent]) -> None:
        if not events:
            return
        self._before_writing()
        body = encoded(events)
        line = b'{"format_version":%d,"crc32":%d,"events":%b}\n' % (FORMAT_VERSION, zlib.crc32(body), body)
        try:
            descriptor = self._open() if self._descriptor is None else self._descriptor
            written = 0
            while written < len(line):
                written += os.pwrite(descriptor, line[written:], self._size + written)
            if (self.durable or self._sync_calls) and any(map(self._must_last, events)):
                self._is_sync_due = True
            if self._is_sync_due and (not self._defers or is_finished(events)):
                os.fsync(descriptor)
                self._is_sync_due = False
        except OSError as error:
            if self._descriptor is not None:
                with suppress(OSError):
                    os.ftruncate(self._descriptor, self._size)
            raise write_failed(self.path, error) from None
        self._size += len(line)
        self.events += events
        if self.finished:
            self.close()

    def _must_last(self, event: AnyEvent) -> bool:
        """Whether losing the event would mean paying for a reply twice, or running a command twice."""
        if isinstance(event, ToolCall):
            return self._sync_calls and event.parent_call is None
        return self.durable and isinstance(event, ModelResponse)

    def deferred_sync(self) -> Callable[[], None]:
        """From now on only this function and the run's end wait for the disk, so another thread can do the waiting."""
        self._defers = True
        return self._sync

    def _sync(self) -> None:
        if self._is_sync_due and self._descriptor is not None:
            try:
                os.fsync(self._descriptor)
            except OSError as error:
                raise write_failed(self.path, error) from None
            self._is_sync_due = False

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def _open(self) -> int:
        make_folder(self.path.parent)
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        if flock(descriptor, wait=0) == "busy" or _read(self.path)[1] != self._size:
            os.close(descriptor)
            raise StoreError(f"another process is playing the run in {self.path}; let it finish")
        self._descriptor = descriptor
        if os.fstat(descriptor).st_size > self._size:
            os.ftruncate(descriptor, self._size)
        if self.durable:
            sync_folder(self.path.parent)
        return descriptor


def is_finished(events: Sequence[AnyEvent]) -> bool:
    return bool(events) and isinstance(events[-1], RunFinished)


def read_journal(path: Path) -> list[AnyEvent]:
    """A last line without its end was cut off by a crash, and is dropped. A missing journal is empty."""
    return _read(path)[0]


def whole_lines(path: Path) -> bytes:
    """A damaged journal up to its first bad line."""
    kept = b""
    for line in path.read_bytes().split(b"\n")[:-1]:
        try:
            _parse(path, line)
        except ValueError:
            break
        kept += line + b"\n"
    return kept


def _read(path: Path) -> tuple[list[AnyEvent], int]:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return [], 0
    *lines, torn = data.split(b"\n")
    events: list[AnyEvent] = []
    for number, line in enumerate(lines, 1):
        try:
            events += _parse(path, line)
        except ValueError as error:
            raise Damaged(path, f"is damaged at line {number} ({error})") from None
    return events, len(data) - len(torn)


def _parse(path: Path, text: bytes) -> list[AnyEvent]:
    line = _decode_line(text)
    if line.format_version > FORMAT_VERSION:
        raise NewerFormat(path, line.format_version)
    if zlib.crc32(line.events) != line.crc32:
        raise ValueError("it does not match its checksum")
    return _decode_events(line.events)
