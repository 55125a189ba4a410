"""Writes that a crash cannot leave half done, and locks that survive a file system without `flock`."""

import errno
import fcntl
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from taskbound_store.errors import StoreError

Lock = Literal["held", "busy", "unsupported"]

TEMPORARY = ".*.tmp"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)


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
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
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


@contextmanager
def sole_owner(path: Path, wait: float) -> Iterator[bool]:
    """Whether this process alone has the job. Without `flock`, a file that names the owner stands in."""
    with exclusive_lock(path, wait) as lock:
        if lock != "unsupported":
            yield lock == "held"
            return
        owner = path.with_suffix(".owner")
        if _owner_is_dead(owner):
            owner.unlink(missing_ok=True)
        claim = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(4)}\n"
        write_atomically(owner, claim.encode(), replace=False)
        if owner.read_text() != claim:
            yield False
            return
        try:
            yield True
        finally:
            owner.unlink(missing_ok=True)


def is_owned(path: Path) -> bool:
    """Whether a process is inside `sole_owner`. It changes nothing."""
    if (owner := path.with_suffix(".owner")).exists():
        return not _owner_is_dead(owner)
    try:
        with path.open("rb") as file:
            return flock(file.fileno(), shared=True, wait=0) == "busy"
    except OSError:
        return False


def owner_advice(path: Path) -> str:
    owner = path.with_suffix(".owner")
    return f" If the machine and process named in {owner} have stopped, delete that file." * owner.exists()


def _owner_is_dead(owner: Path) -> bool:
    try:
        host, process, _ = owner.read_text().split()
        if host == socket.gethostname():
            os.kill(int(process), 0)
    except ProcessLookupError:
        return True
    except (OSError, ValueError):
        pass
    return False


def _add(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # it exists, or this file system has no hard links
        if not path.exists():
            temporary.replace(path)
