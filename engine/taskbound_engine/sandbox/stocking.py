"""Putting files into a sandbox that has been built: given bytes, another sandbox's files, or our own packages."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.box import Sandbox

# Commands cannot write here.
PACKAGES = "/run/packages"
PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def put(box: Sandbox, path: str, data: bytes, is_program: bool = False) -> None:
    _make_folder((place := box.place(path)).parent)
    place.write_bytes(data)
    place.chmod(0o755 if is_program else 0o644)
    bubblewrap.hand_over(place)


def copy_in(box: Sandbox, path: str, source: Path) -> None:
    """A folder's plain files, with their times. A link is left out, since it would mean something else here."""
    for parent, _, names in () if source.is_symlink() else os.walk(source):
        _make_folder(folder := box.place(path) / Path(parent).relative_to(source))
        for name in names:
            with suppress(OSError):  # it cannot be read, or its writer has just removed it
                if stat.S_ISREG(mode := (file := Path(parent, name)).lstat().st_mode):
                    shutil.copy2(file, folder / name)
                    (folder / name).chmod(0o755 if mode & stat.S_IXUSR else 0o644)
                    bubblewrap.hand_over(folder / name)


def lend(box: Sandbox, distributions: Iterable[str]) -> None:
    """Copy these pure-Python distributions from our own environment to `PACKAGES`, so that none is downloaded."""
    for source in distribution_files(distributions):
        if source.is_dir():
            copy_in(box, f"{PACKAGES}/{source.name}", source)
        else:
            put(box, f"{PACKAGES}/{source.name}", source.read_bytes())


def distribution_files(distributions: Iterable[str]) -> list[Path]:
    """The files and folders that these have put in our own environment. One that is not there has none."""
    return [top for name in distributions for top in _tops(name)]


@cache
def _tops(name: str) -> list[Path]:
    if (found := next(iter(metadata.distributions(name=name)), None)) is None:
        return []
    tops = {file.parts[0] for file in found.files or ()} - {"..", "__pycache__"}
    return [Path(str(found.locate_file(top))) for top in sorted(tops)]


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o755)
        bubblewrap.hand_over(folder)
