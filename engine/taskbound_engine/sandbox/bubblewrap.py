"""The command line that starts a sandbox, and the folder that it sees as `/`."""

import os
import shutil
import stat
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from taskbound_engine.sandbox.tracing import STRACE_OPTIONS

UID = 24817
SOCKET = "/run/control.sock"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

_NOBODY = 65534
_SHARED_MEMORY_BYTES = 16_000_000
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives")
_ISOLATION = (
    *(
        "--unshare-all",
        "--unshare-user",
        "--disable-userns",
        "--die-with-parent",
        "--new-session",
        "--clearenv",
    ),
    *("--uid", str(UID), "--gid", str(UID), "--chdir", "/"),
)


class Mount(Struct, frozen=True):
    """A path in the sandbox's folder that a command may write, and where it appears."""

    source: str
    target: str


def make_root(root: Path, user: str) -> None:
    """The read-only frame of a machine, with one user."""
    for name in ("proc", "dev", "tmp", "run", "etc", "home"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for name in _SYSTEM:
        if Path(name).is_symlink():
            (root / name[1:]).symlink_to(Path(name).readlink())
        elif Path(name).is_dir():
            (root / name[1:]).mkdir()
    (root / SOCKET[1:]).touch()
    (root / "etc/passwd").write_text(
        f"{user}:x:{UID}:{UID}::/home/{user}:/bin/bash\nnobody:x:{_NOBODY}:{_NOBODY}::/:/bin/false\n"
    )
    (root / "etc/group").write_text(f"{user}:x:{UID}:\nnogroup:x:{_NOBODY}:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    if (libraries := Path("/etc/ld.so.cache")).exists():
        shutil.copyfile(libraries, root / "etc/ld.so.cache")


def hand_over(path: str | Path) -> None:
    """Root's sandboxes run as nobody, who must then own their files."""
    if os.geteuid() == 0:
        os.chown(path, _NOBODY, _NOBODY, follow_symlinks=False)


def launcher(folder: Path, trace: str) -> tuple[list[str], Path]:
    """The words up to bwrap's options, and the folder as bwrap will see it.

    Mapped to root, a command would own the host's devices and escape the limit on processes. So root first becomes
    nobody, with the folder mounted in a place that this user can reach.
    """
    words: list[str] = []
    if os.geteuid() == 0:
        if not all(parent.stat().st_mode & stat.S_IXOTH for parent in folder.parents):
            words += [
                program("unshare"),
                "--mount",
                "/bin/sh",
                "-c",
                '"$0" --bind "$1" /dev/shm && shift && exec "$@"',
            ]
            words, folder = [*words, program("mount"), str(folder)], Path("/dev/shm")
        words += [program("setpriv"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    return [*words, program("strace"), *STRACE_OPTIONS, "-o", str(folder / trace), program("bwrap")], folder


def options(folder: Path, seen_as: Path, mounts: Sequence[Mount], socket: str, hostname: str) -> list[str]:
    words = [*_ISOLATION, "--hostname", hostname, "--ro-bind", str(seen_as / "root"), "/"]
    for name in _SYSTEM:
        if Path(name).is_dir() and not Path(name).is_symlink():
            words += ["--ro-bind", name, name]
    for name in _private(folder):
        words += ["--ro-bind", str(seen_as / "root/proc"), name]
    words += ["--proc", "/proc", "--dev", "/dev", "--size", str(_SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm"]
    words += ["--remount-ro", "/dev", "--bind", str(seen_as / socket), SOCKET]
    for mount in mounts:
        words += ["--bind", str(seen_as / mount.source), mount.target]
    return words


def program(name: str) -> str:
    return _found(name, os.environ.get("PATH", "")) or name


@cache
def _found(name: str, path: str) -> str | None:
    return shutil.which(name, path=f"{path}:{SYSTEM_PATH}")


def _private(folder: Path) -> list[str]:
    """Folders under `/usr` that are the caller's and not the system's. An empty one is mounted over each."""
    ours = (
        Path("/usr/local"),
        Path(__file__).parents[2],
        Path(sys.prefix),
        Path.home(),
        Path.cwd(),
        folder.parents[1],
    )
    hidden: list[Path] = []
    for path in sorted(path.resolve() for path in ours):
        is_system = path.parent == Path("/usr") and path.name.startswith(("bin", "sbin", "lib", "share"))
        if Path("/usr") in path.parents and path.is_dir() and not is_system:
            hidden += [] if any(map(path.is_relative_to, hidden)) else [path]
    return list(map(str, hidden))
