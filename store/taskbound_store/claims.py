"""Claims: how one process keeps a job, such as a sweep, to itself.

`flock` is not enough on a cluster, where it may be missing or hold on one node only. So the owner also keeps a file
that names it, and touches that file every few seconds. A claim that is no longer touched goes stale, and is taken over.
"""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from msgspec import Struct

from taskbound_store.disk import exclusive_lock, flock, write_atomically
from taskbound_store.errors import StoreError

HEARTBEAT_SECONDS = 3.0
STALE_SECONDS = 45.0

_POLL_SECONDS = 0.1
# Two processes may find one claim stale. Each writes its own, and the one that is still there after this long has won.
_TAKEOVER_SECONDS = 1.0
# The last word of a claim whose owner touches it. Format 1 wrote claims without.
_BEATS = "beats"

# A claim that this process made and no longer holds was left by a failure, and need not be waited out.
_TOKEN = secrets.token_hex(4)
_held: set[str] = set()


class _Found(Struct, frozen=True):
    text: str
    touched: float

    @property
    def owner_is_dead(self) -> bool:
        if self.text.startswith(_signature()):
            return self.text not in _held
        try:
            host, process, *_ = self.text.split()
            if host == socket.gethostname():
                os.kill(int(process), 0)
        except ProcessLookupError:
            return True
        except (OSError, ValueError, OverflowError):
            pass
        return False


class Claim:
    """A claim that this process holds."""

    def __init__(self, file: Path, text: str) -> None:
        self._file, self._text = file, text
        self._confirmed = time.monotonic()

    def check(self) -> None:
        """Raises if another process has taken over, as it may while this one is suspended. Call it before writing."""
        if time.monotonic() - self._confirmed > 2 * HEARTBEAT_SECONDS and not self._renew():
            raise StoreError(
                f"this process was held up so long that another took over {self._file.parent.parent}. "
                "Nothing is lost; let that one finish."
            )

    def _renew(self) -> bool:
        if not self._is_ours():
            return False
        with suppress(OSError):  # a full or slow disk is reported by the write that needs it
            os.utime(self._file)
        self._confirmed = time.monotonic()
        return True

    def _is_ours(self) -> bool:
        found = _read(self._file)
        return found is not None and found.text == self._text

    @contextmanager
    def kept_fresh(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                self._renew()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            if self._is_ours():
                self._file.unlink(missing_ok=True)


@contextmanager
def sole_owner(lock: Path, wait: float) -> Iterator[Claim | None]:
    """The claim, or None if another process has the job.

    A live owner is waited for up to `wait` seconds. Unless that is 0, one that has gone silent is waited out.
    """
    _held.add(text := f"{_signature()}{secrets.token_hex(4)} {_BEATS}\n")
    try:
        with exclusive_lock(lock, wait) as state:
            file = lock.with_suffix(".owner")
            claim = None if state == "busy" else _acquire(file, text, wait, state == "held")
            with claim.kept_fresh() if claim else nullcontext():
                yield claim
    finally:
        _held.remove(text)


def is_owned(lock: Path) -> bool:
    """Whether a process is inside `sole_owner`. It changes nothing."""
    found = _read(lock.with_suffix(".owner"))
    if found and not found.owner_is_dead and time.time() - found.touched < STALE_SECONDS:
        return True
    try:
        with lock.open("rb") as file:
            return flock(file.fileno(), shared=True, wait=0) == "busy"
    except OSError:
        return False


def owner_advice(lock: Path) -> str:
    found = _read(lock.with_suffix(".owner"))
    if found is None or len(words := found.text.split()) < 2:
        return ""
    return f" It is process {words[1]} on {words[0]}; if that stops, its claim lapses in {STALE_SECONDS:g} seconds."


def _signature() -> str:
    return f"{socket.gethostname()} {os.getpid()} {_TOKEN}"


def _acquire(file: Path, text: str, wait: float, locked_here: bool) -> Claim | None:
    deadline, first, announced = time.monotonic() + wait, _read(file), False
    while True:
        if (found := _read(file)) is None:
            write_atomically(file, text.encode(), replace=False)
        elif found.owner_is_dead or (silent_for := _now(file.parent) - found.touched) > STALE_SECONDS:
            write_atomically(file, text.encode())
            time.sleep(0 if locked_here and found.owner_is_dead else _TAKEOVER_SECONDS)
        else:
            is_alive = found != first or not found.text.endswith(f" {_BEATS}\n")
            if not wait or (is_alive and time.monotonic() > deadline):
                return None
            if silent_for > 2 * HEARTBEAT_SECONDS and not announced:
                announced = True
                logging.getLogger("taskbound").info(
                    f"The last process here has gone silent. Waiting {STALE_SECONDS - silent_for:.0f} seconds for its "
                    "claim to lapse..."
                )
            time.sleep(_POLL_SECONDS)
        if (found := _read(file)) and found.text == text:
            return Claim(file, text)


def _read(file: Path) -> _Found | None:
    try:
        # Opening it makes NFS ask the server, where a plain `stat` could answer from its cache.
        with file.open("rb") as opened:
            return _Found(opened.read(1000).decode(errors="replace"), os.fstat(opened.fileno()).st_mtime)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _now(folder: Path) -> float:
    """By the file system's own clock, which stamps the claims. A node's may differ."""
    probe = folder / f".{secrets.token_hex(8)}.tmp"
    try:
        probe.touch()
        return probe.stat().st_mtime
    except OSError:
        return time.time()
    finally:
        with suppress(OSError):
            probe.unlink()
