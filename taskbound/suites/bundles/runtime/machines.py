"""A prepared bundle, and the sandboxes that are made from it. They share nothing that can be written."""

import subprocess
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from taskbound.suites.bundles.runtime.repositories import Git, joined
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.bubblewrap import Mount, System
from taskbound_engine.sandbox.limits import Limits
from taskbound_store.errors import StoreError
from taskbound_store.folders import remove_folders

USER = "solver"
HOME = f"/home/{USER}"
LENT = "/run/lent"
FACTS = "prepared.json"

_MADE_ANEW = ("proc", "dev", "sys", "tmp", "run", "home")
_COPIERS, _MOST_COPIES = 4, 32
_GIGABYTE = 1024**3


class Facts(Struct, frozen=True, kw_only=True):
    """`tree` is the source as a solver gets it, and `session` the shell's state after the set-up.

    `pinned` is the source before the set-up, and `image_files` what the image had in the workdir; both are trees too.
    `identity` is recorded with each run.
    """

    workdir: str
    is_image: bool
    session: bytes = b""
    tree: str = ""
    pinned: str = ""
    image_files: str | None = None
    identity: dict[str, str] = {}


class Prepared(Struct, frozen=True):
    """Its folder has `repo`, `home`, and `system`: an image, or what the set-up put in /opt. `git` has its trees."""

    folder: Path
    facts: Facts

    @classmethod
    def read(cls, folder: Path) -> "Prepared":
        return cls(folder, msgspec.json.decode((folder / FACTS).read_bytes(), type=Facts))

    @property
    def git(self) -> Git:
        return Git(self.folder / "git")

    def sandbox(self, folder: Path, seconds: float, is_setting_up: bool = False) -> Sandbox:
        """One that has not been built."""
        names = sorted(one.name for one in (self.folder / "system").iterdir() if one.name not in _MADE_ANEW)
        system = System(
            folder=self.folder,
            shared=(*(Mount(f"system/{name}", f"/{name}") for name in names), Mount("lent", LENT)),
            is_image=self.facts.is_image,
            is_setting_up=is_setting_up,
        )
        # Runtimes such as Node's reserve far more address space than they use.
        limits = Limits(
            seconds=seconds,
            output_bytes=50_000_000,
            memory_bytes=1024 * _GIGABYTE,
            processes=2048,
            file_bytes=2 * _GIGABYTE,
            disk_bytes=(50 if is_setting_up else 5) * _GIGABYTE,
            files=500_000,
            depth=100,
            accesses=500_000,
            trace_bytes=20 * _GIGABYTE,
        )
        return Sandbox(folder, "/nothing", [self.facts.workdir], limits=limits, system=system)

    def machine(self, folder: Path, seconds: float, is_setting_up: bool = False) -> Sandbox:
        """A new one, with its own copies of the repository and the home."""
        remove_folders([folder])
        box = self.sandbox(folder, seconds, is_setting_up)
        box.build({self.facts.workdir: None}, {}, USER, time.time())
        for name, path in (("repo", self.facts.workdir), ("home", HOME)):
            copy_folder(self.folder / name, box.place(path))
        return box


def copy_folder(source: Path, target: Path, linked: bool = False) -> None:
    """What is in it. This is most of an evaluation's overhead, so its parts are copied side by side."""
    target.mkdir(exist_ok=True)
    words = ["cp", "-a", "--link" if linked else "--reflink=auto", "-t", str(target.absolute()), "--"]
    names = [one.name for one in source.iterdir()]
    done = subprocess.run(
        ["xargs", "-0r", f"-P{_COPIERS}", f"-n{len(names) // _MOST_COPIES + 1}", *words],
        input=joined(names),
        cwd=source,
        capture_output=True,
    )
    if done.returncode:
        raise StoreError(f"{source} cannot be copied: {done.stderr.decode(errors='replace').strip()[-500:]}")
