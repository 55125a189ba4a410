"""Writes that a crash cannot leave half done, and locks that survive a file system without `flock`."""

import errno
import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from taskbound_store.errors import StoreError

Lock = Literal["held", "busy", "unsupported"]

TEMPORARY = ".*.tmp"


def write_failed(path: Path, error: OSError) -> StoreError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = "Free some space" if full else "Check the disk and its permissions"
    return StoreError(
        f"cannot write {path}: {error.strerror}. {advice}, then run the same command again; "
        "what was stored before is intact."
    )


def write_atomically(path: Path, data: bytes | memoryview, *, replace: bool = True) -> None:
    """After a crash the file is whole or absent. Without `replace`, a file that is there already stays."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        make_folder(path.parent)
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            temporary.replace(path)
        else:
            _add(temporary, path)
        sync_folder(path.parent)
    except OSError as error:
        raise write_failed(path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    # Some network file systems cannot sync a folder, and have no need to.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flock(descriptor: int, *, shared: bool = False, wait: float | None = None) -> Lock:
    """`wait` is in seconds; None waits for as long as it takes."""
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait is None else fcntl.LOCK_NB)
    deadline = time.monotonic() + (wait or 0)
    while True:
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return "busy"
            time.sleep(0.01)
        except OSError:  # file systems refuse in many ways, some with no name, such as Cray's 524
            return "unsupported"
        else:
            return "held"


@contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    """For readers: it creates nothing, and goes without where there is no lock to take."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        yield
        return
    try:
        flock(descriptor, shared=True)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def exclusive_lock(path: Path, wait: float | None = None) -> Iterator[Lock]:
    try:
        make_folder(path.parent)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise write_failed(path, error) from None
    try:
        yield flock(descriptor, wait=wait)
    finally:
        os.close(descriptor)


def _add(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # it exists, or this file system has no hard links
        if not path.exists():
            temporary.replace(path)
