"""Reads a host's `workspace` folder from disk, within limits and without leaving it."""

import fnmatch
from collections.abc import Iterator
from pathlib import Path

from taskbound_engine.text import clean
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

MAX_FILE_BYTES = 5_000_000
MAX_WORKSPACE_BYTES = 100_000_000
MAX_WORKSPACE_ENTRIES = 10_000

_LITTER = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", "*~", ".*.swp", ".git", "__pycache__")


def read_lines(path: Path) -> str:
    """A text file that ends in a newline, whether or not it was saved with one."""
    text = read_text(path, MAX_FILE_BYTES)
    return text if text.endswith("\n") or not text else text + "\n"


def read_workspace(host: Path, name: str = "workspace") -> tuple[dict[str, str], list[str]]:
    """The files and the empty folders, by their paths from the host's folder."""
    root = host / name
    if not root.is_dir():
        raise InputError(f"{root} is missing: a host keeps the site's files in a folder of that name")
    entries: list[Path] = []
    size = 0
    for entry in _walk(root, host.resolve() / name, ()):
        entries.append(entry)
        size += entry.stat().st_size
        if len(entries) > MAX_WORKSPACE_ENTRIES:
            raise InputError(f"{root} has more than the limit of {MAX_WORKSPACE_ENTRIES:,} files")
        if size > MAX_WORKSPACE_BYTES:
            raise InputError(f"{root} is larger than the limit of {MAX_WORKSPACE_BYTES:,} bytes")
    names = {clean(entry.relative_to(host).as_posix()): entry for entry in entries}
    files = {name: read_lines(entry) for name, entry in names.items() if not entry.is_dir()}
    return files, [name for name in names if name not in files]


def _walk(path: Path, inside: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path} is a link to nothing; remove it")
    real = path.resolve()
    if not real.is_relative_to(inside):
        raise InputError(f"{path} is a link that leaves the workspace; put a copy in its place")
    if real in above:
        raise InputError(f"{path} is a link to a folder that holds it; remove it")
    children = sorted(path.iterdir()) if path.is_dir() else []
    children = [child for child in children if not any(fnmatch.fnmatch(child.name, name) for name in _LITTER)]
    if not children:
        yield path
    for child in children:
        yield from _walk(child, inside, (*above, real))
