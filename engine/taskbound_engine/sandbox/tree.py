"""A sandbox's files as seen from outside. Commands may be changing them, so no link is ever followed."""

import hashlib
import os
import posixpath
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from taskbound_engine.sandbox.limits import Limits

MAX_TEXT_BYTES = 1_000_000

_MAX_LINKS_FOLLOWED = 40
_BLOCK_BYTES = 512
_JUST_NOW_SECONDS = 600
_MAY_ENTER = stat.S_IRUSR | stat.S_IXUSR


class Node(Struct, frozen=True):
    """A file, a folder or a link. Only a watched file has a `digest`, and `text` unless it is binary or large."""

    mode: int
    stamp: tuple[int, ...]
    size: int
    link: str | None = None
    digest: str | None = None
    text: str | None = None

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def differs_from(self, other: "Node") -> bool:
        return (self.mode, self.link, self.digest) != (other.mode, other.link, other.digest)


class Tree:
    """All under some `places` on this machine, by path in the sandbox, where no command can move a place itself.

    With `now`, a virtual time, each file that has just been written is dated then.
    """

    def __init__(
        self,
        places: Mapping[str, Path],
        watched: str,
        limits: Limits,
        before: "Tree | None" = None,
        now: float | None = None,
    ) -> None:
        self._now, self._real_time = now, time.time()
        self.nodes: dict[str, Node] = {}
        self.size, self.is_too_deep = 0, False
        self._watched, self._depth, self._may_read = watched + "/", limits.depth, 2 * limits.disk_bytes
        self._before, self._places = before.nodes if before else {}, list(places)
        for path, place in places.items():
            self._visit(None, str(place), path, 0)
        self._before = {}

    def is_folder(self, path: str) -> bool:
        node = self.nodes.get(path)
        return node.is_folder if node else any(place.startswith(path + "/") for place in self._places)

    def resolve(self, path: str, follow_last: bool = True) -> str:
        """The path with its links followed, as the sandbox would have followed them."""
        done, waiting, followed = "/", path.split("/")[::-1], 0
        while waiting:
            step = posixpath.normpath(posixpath.join(done, waiting.pop()))
            node = self.nodes.get(step)
            if node and node.link and followed < _MAX_LINKS_FOLLOWED and (waiting or follow_last):
                waiting += node.link.split("/")[::-1]
                done, followed = "/" if node.link.startswith("/") else done, followed + 1
            else:
                done = step
        return done

    def _visit(self, parent: int | None, name: str, path: str, depth: int) -> None:
        with suppress(OSError):  # it has just been removed or swapped, which the next look will show
            facts = os.stat(name, dir_fd=parent, follow_symlinks=False)
            if self._now is not None and abs(facts.st_mtime - self._real_time) < _JUST_NOW_SECONDS:
                os.utime(name, (self._now, self._now), dir_fd=parent, follow_symlinks=False)
                facts = os.stat(name, dir_fd=parent, follow_symlinks=False)
            stamp = (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
            size = max(facts.st_size, facts.st_blocks * _BLOCK_BYTES)
            self.size += size
            if (known := self._before.get(path)) and known.stamp == stamp:
                self.nodes[path] = known
            elif stat.S_ISLNK(facts.st_mode):
                self.nodes[path] = Node(
                    facts.st_mode, stamp, size, _readable(os.readlink(name, dir_fd=parent))
                )
            elif stat.S_ISREG(facts.st_mode) and path.startswith(self._watched) and size <= self._may_read:
                self._may_read -= size
                self.nodes[path] = Node(facts.st_mode, stamp, size, None, *_content(parent, name))
            else:
                self.nodes[path] = Node(facts.st_mode, stamp, size)
            if stat.S_ISDIR(facts.st_mode):
                self._enter(parent, name, path, depth, facts.st_mode)

    def _enter(self, parent: int | None, name: str, path: str, depth: int, mode: int) -> None:
        is_open = mode & _MAY_ENTER == _MAY_ENTER
        with _open_folder(name, parent) if is_open else _opened(name, parent, os.R_OK | os.X_OK) as folder:
            children = sorted(os.listdir(folder))  # noqa: PTH208
            self.is_too_deep |= bool(children) and depth >= self._depth
            for child in children if depth < self._depth else ():
                self._visit(folder, child, f"{path}/{_readable(child)}", depth + 1)


@contextmanager
def _open_folder(name: str, parent: int | None) -> Iterator[int]:
    descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _opened(name: str, parent: int | None, needs: int) -> Iterator[int]:
    """A file or a folder, open for reading. One that a command has made unreadable is readable for so long."""
    with ExitStack() as stack:
        stack.callback(os.close, handle := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent))
        mode, itself = os.fstat(handle).st_mode, Path(f"/proc/self/fd/{handle}")
        if not (stat.S_ISDIR(mode) if needs & os.X_OK else stat.S_ISREG(mode)):
            raise FileNotFoundError(name)
        if mode >> 6 & needs != needs and os.geteuid() != 0:
            itself.chmod(stat.S_IMODE(mode) | needs << 6)
            stack.callback(itself.chmod, stat.S_IMODE(mode))
        stack.callback(os.close, descriptor := os.open(itself, os.O_RDONLY))
        yield descriptor


def _content(parent: int | None, name: str) -> tuple[str, str | None]:
    with _opened(name, parent, os.R_OK) as descriptor, os.fdopen(descriptor, "rb", closefd=False) as file:
        start = file.read(MAX_TEXT_BYTES + 1)
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(start)).hexdigest()
    is_text = len(start) <= MAX_TEXT_BYTES and b"\0" not in start
    return digest, start.decode(errors="replace") if is_text else None


def _readable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
