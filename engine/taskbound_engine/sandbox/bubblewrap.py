"""The command line that starts a sandbox, and the folder that it sees as `/`."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from taskbound_engine.sandbox.tracing import STRACE_OPTIONS

UID = 24817
SOCKET = "/run/control.sock"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
NETWORK_FILES = (
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/ssl/certs",
    "/etc/pki",
    "/etc/pip.conf",
    "/etc/npmrc",
)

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


class System(Struct, frozen=True, kw_only=True):
    """What a sandbox's programs come from: by default, this machine's system folders.

    The `shared` mounts are of paths in `folder`, and take the place of those if they are an `image`. They are
    read-only, unless the sandbox `is_setting_up`: then it may write them, and has this machine's network.
    """

    folder: Path | None = None
    shared: tuple[Mount, ...] = ()
    is_image: bool = False
    is_setting_up: bool = False


def make_root(root: Path, user: str, system: System) -> None:
    """The read-only frame of a machine, with one user."""
    for name in ("proc", "dev", "tmp", "run", "etc", "home", "../shared"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for source, place in _shared(system, root):
        if source.is_symlink():
            place.symlink_to(source.readlink())
        elif source.is_dir():
            place.mkdir(parents=True, exist_ok=True)
        else:
            place.touch()
    for name in () if system.is_image else _SYSTEM:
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


def hand_over_all(folder: Path) -> None:
    """With all that is in it. No link is followed."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", "--from=0", f"{_NOBODY}:{_NOBODY}", "--", folder], check=False)


def launcher(folder: Path, trace: str | None, system: System) -> tuple[list[str], Path]:
    """The words up to bwrap's options, and the folder as bwrap will see it.

    Mapped to root, a command would own the host's devices and escape the limit on processes. So root first becomes
    nobody, with the folder mounted in a place that this user can reach.
    """
    words: list[str] = []
    if os.geteuid() == 0:
        if system.folder or not all(parent.stat().st_mode & stat.S_IXOTH for parent in folder.parents):
            words += [
                program("unshare"),
                "--mount",
                "/bin/sh",
                "-c",
                '"$0" --bind "$2" "$1/shared" && "$0" --rbind "$1" /dev/shm && shift 2 && exec "$@"'
                if system.folder
                else '"$0" --bind "$1" /dev/shm && shift && exec "$@"',
            ]
            words, folder = [*words, program("mount"), str(folder)], Path("/dev/shm")
            words += [str(system.folder)] if system.folder else []
        words += [program("setpriv"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    words += [program("strace"), *STRACE_OPTIONS, "-o", str(folder / trace)] if trace else []
    return [*words, program("bwrap")], folder


def options(
    folder: Path, seen_as: Path, mounts: Sequence[Mount], socket: str, hostname: str, system: System
) -> list[str]:
    words = [*_ISOLATION, "--hostname", hostname, "--ro-bind", str(seen_as / "root"), "/"]
    for name in () if system.is_image else _SYSTEM:
        if Path(name).is_dir() and not Path(name).is_symlink():
            words += ["--ro-bind", name, name]
    for name in () if system.is_image else _private(folder):
        words += ["--ro-bind", str(seen_as / "root/proc"), name]
    if system.folder:
        reached_at = seen_as / "shared" if os.geteuid() == 0 else system.folder
        for mount in (one for one in system.shared if not (system.folder / one.source).is_symlink()):
            words += [
                "--bind" if system.is_setting_up else "--ro-bind",
                str(reached_at / mount.source),
                mount.target,
            ]
    if system.is_setting_up:
        words += ["--share-net", *(word for name in NETWORK_FILES for word in ("--ro-bind-try", name, name))]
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


def _shared(system: System, root: Path) -> list[tuple[Path, Path]]:
    """What is to be mounted, and where in the frame."""
    found = [(system.folder / one.source, root / one.target[1:]) for one in system.shared if system.folder]
    named = (Path(name) for name in (NETWORK_FILES if system.is_setting_up else ()))
    return found + [(path.resolve(), root / path.relative_to("/")) for path in named if path.exists()]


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
