"""The sandbox: a folder that lasts for a run, and a fresh bubblewrap for each command."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from taskbound_engine.protocols import Step
from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.bubblewrap import Mount, System
from taskbound_engine.sandbox.limits import Limits
from taskbound_engine.sandbox.links import Link
from taskbound_engine.sandbox.process import Command, Finished, SandboxError
from taskbound_engine.sandbox.requests import Server
from taskbound_engine.sandbox.steps import steps_of
from taskbound_engine.sandbox.tracing import Access, Trace
from taskbound_engine.sandbox.tree import Tree

if TYPE_CHECKING:
    from taskbound_engine.sandbox.proxy import Proxy

MAX_STORED_CHARACTERS = 16_000_000

_SCRATCH = (Mount("tmp", "/tmp"), Mount("home", "/home"))
_FILE_TIME = 24 * 3600


def new_session(variables: Mapping[str, str], folder: str, more: str = "") -> bytes:
    """A shell's starting state: its variables, its folder, and any `more` lines, such as exported functions."""
    exports = (f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items())
    return "\n".join([*exports, "umask 022", f"cd -- {shlex.quote(folder)} || cd", more]).encode()


class Sandbox:
    """A machine with no network, on which only `/tmp`, an empty home and the `writable` paths can be written.

    It is kept in `folder`. Accesses at or under `watched` are recorded. The `private` paths appear only to
    commands that ask for them. With a `proxy`, commands reach that on their loopback. With a `clock`, new files are
    dated by it. A rule that `keeps` accesses takes the place of watching. Unless it `is_traced`, none is recorded.
    """

    def __init__(
        self,
        folder: Path,
        watched: str,
        writable: Iterable[str],
        private: Iterable[str] = (),
        limits: Limits | None = None,
        system: System | None = None,
    ) -> None:
        self.folder, self.watched, self.limits = folder.resolve(), watched, limits or Limits()
        self.mounts = (*_SCRATCH, *(Mount(f"root{path}", path) for path in writable))
        self.private = tuple(Mount(f"private{path}", path) for path in private)
        self._tree: Tree | None = None
        self.system, self.is_traced = system or System(), True
        self.keeps: Callable[[Access], bool] | None = None
        self._running = 0
        self.proxy: Proxy | None = None
        self.clock: Callable[[], float] | None = None
        self._stored, self.is_interrupted = 0, False
        # A paused run that root has copied is root's again.
        if (self.folder / "start").exists() and self.folder.stat().st_uid == 0:
            bubblewrap.hand_over_all(self.folder)

    def build(
        self,
        files: Mapping[str, str | None],
        modes: Mapping[str, int],
        user: str,
        now: float,
        ages: Mapping[str, float] | None = None,
        usual_age: float = _FILE_TIME,
    ) -> None:
        """Make the folder, with these files. Their ages are in seconds.

        One with no text is a folder, one that starts with `#!` can be run, and one that starts with NUL is a link.
        """
        bubblewrap.make_root(self.folder / "root", user, self.system)
        for name in ("tmp", f"home/{user}"):
            (self.folder / name).mkdir(parents=True)
        for mount in self.private:
            for base in ("root", "private"):
                (self.folder / f"{base}{mount.target}").mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            is_private = any(f"{path}/".startswith(f"{mount.target}/") for mount in self.private)
            place = self.folder / f"{'private' if is_private else 'root'}{path}"
            (place if text is None else place.parent).mkdir(parents=True, exist_ok=True)
            if text is not None and text.startswith("\0"):
                place.symlink_to(text[1:])
            elif text is not None:
                place.write_bytes(text.encode())
                place.chmod(0o755 if text.startswith("#!") else 0o644)
        for parent, _, names in os.walk(self.folder, topdown=False):
            os.chmod(parent, 0o700 if parent == str(self.folder) else 0o755)  # noqa: PTH101
            for made in (*(f"{parent}/{name}" for name in names), parent):
                os.utime(made, (now - usual_age,) * 2, follow_symlinks=False)
                bubblewrap.hand_over(made)
        (self.folder / "tmp").chmod(0o1777)
        for path, age in (ages or {}).items():
            os.utime(self.folder / f"root{path}", (now - age,) * 2)
        for path, mode in sorted(modes.items(), reverse=True):
            (self.folder / f"root{path}").chmod(mode)
        self.settle()

    def settle(self) -> None:
        """Take the files that are there now for the start, from which the limits count."""
        self._tree = None
        (self.folder / "start").write_text(f"{self.tree.size} {len(self.tree.nodes)}")

    def install(self, path: str, script: str) -> None:
        """Add a program to the part that commands cannot write."""
        (place := self.folder / f"root{path}").parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(script.encode())
        for made in (place, *place.parents[: path.count("/") - 1]):
            made.chmod(0o755)

    def place(self, path: str) -> Path:
        """Where a path of the sandbox is on this machine. Follow no link there that a command may have made."""
        scratch = any(f"{path}/".startswith(f"{mount.target}/") for mount in _SCRATCH)
        return self.folder / (path[1:] if scratch else f"root{path}")

    def fixed(self, path: str) -> tuple[int, int] | None:
        """The inode and the mode of a file in the part that commands cannot write."""
        if any(f"{path}/".startswith(f"{mount.target}/") for mount in self.mounts):
            return None
        with suppress(OSError):
            facts = (self.folder / f"root{path}").lstat()
            return facts.st_ino, facts.st_mode
        return None

    @property
    def tree(self) -> Tree:
        """The files as they were when last looked at."""
        self._tree = self._tree or self.look()
        return self._tree

    def run(
        self,
        command: str,
        session: bytes = b"",
        *,
        hostname: str = "localhost",
        sees_private: bool = False,
        server: Server | None = None,
        link: Link | None = None,
    ) -> Finished:
        """Run a command in bash. The `server` answers its clients, and may itself run commands meanwhile."""
        with ExitStack() as stack:
            running = Command(self, stack, server, str(self._running))
            stack.callback(setattr, self, "_running", self._running)
            self._running += 1
            running.start(
                command, session, hostname, self.mounts + (self.private if sees_private else ()), link
            )
            finished = running.finish(session)
        if self.is_interrupted:
            raise SandboxError("the command was interrupted")
        return finished

    def interrupt(self) -> None:
        """Stop whatever is running, from another thread. Nothing more can be run."""
        self.is_interrupted = True

    def look(self, reads: bool = True) -> Tree:
        places = {mount.target: self.folder / mount.source for mount in (*self.mounts, *self.private)}
        now = self.clock() if self.clock and reads else None
        return Tree(places, self.watched if reads else "nothing", self.limits, self._tree, now)

    def steps(self, trace: Trace) -> list[Step]:
        """What has happened since this was last asked."""
        before, self._tree = self.tree, self.look()
        if self.keeps:
            return []
        return [self._within_limit(step) for step in steps_of(trace.take(), before, self._tree, self.watched)]

    def overuse(self, tree: Tree) -> str | None:
        """The limit on the folder that these files pass."""
        size, count = map(int, (self.folder / "start").read_text().split())
        if tree.size - size > self.limits.disk_bytes:
            return f"{self.limits.disk_bytes:,} bytes on disk"
        if len(tree.nodes) - count > self.limits.files:
            return f"{self.limits.files:,} files"
        return f"{self.limits.depth} folders in one path" if tree.is_too_deep else None

    def _within_limit(self, step: Step) -> Step:
        """Past a limit on the run's record, a file is known by its hash alone."""
        effects = []
        for effect in step.result.effects:
            self._stored += len(effect.content or "")
            if effect.content and self._stored > MAX_STORED_CHARACTERS:
                digest = self.tree.nodes[effect.path or ""].digest
                self._stored -= len(effect.content)
                effect = structs.replace(effect, content=None, content_json=None, content_hash=digest)
            effects.append(effect)
        return structs.replace(step, result=structs.replace(step.result, effects=tuple(effects)))
