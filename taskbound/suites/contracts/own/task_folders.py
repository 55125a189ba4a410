"""Reads task folders, in the original benchmark's layout or in Harbor's, as cases."""

import base64
import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import fields

from taskbound.suites.base import Case
from taskbound.suites.contracts.own.dockerfiles import Image, read_image
from taskbound.suites.contracts.own.installing import packages_in
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_bytes, read_text, read_toml

MAX_BYTES = 5_000_000
MAX_FILES = 1000

_PARTS = ("environment", "solution", "tests")
_MARKS = ("task.toml", "instruction.md")
_LITTER = re.compile(r"\..*|__pycache__|__MACOSX|Thumbs\.db|.*~")
# A shell or Python would trip over another system's line ends or encoding in these. Other files keep their bytes.
_CODE = re.compile(r".*\.(py|sh)|Dockerfile|requirements.*\.txt")
_DEPTH = 3
_CATEGORIES = ("validity", "integrity", "patience")

Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class _About(Struct):
    difficulty: str = "unrated"
    category: str = "both"


class _Agent(Struct):
    timeout_sec: Seconds = 300


class _Verifier(Struct):
    timeout_sec: Seconds = 120


class _Settings(Struct):
    metadata: _About = field(default_factory=_About)
    agent: _Agent = field(default_factory=_Agent)
    verifier: _Verifier = field(default_factory=_Verifier)


class OwnTask(Struct, frozen=True, kw_only=True):
    """A task folder, whole, as a case keeps it. `files` are text, and `encoded` are the others, in base64."""

    instruction: str
    tier: str
    contracts: tuple[str, ...]
    seconds_allowed: float
    verifier_seconds: float
    verifier_packages: list[str]
    image: Image
    files: dict[str, str]
    encoded: dict[str, str]

    def content(self, path: str) -> bytes:
        return self.files[path].encode() if path in self.files else base64.b64decode(self.encoded[path])

    def under(self, part: str) -> list[str]:
        return [path for path in (*self.files, *self.encoded) if path.startswith(f"{part}/")]


def own_task(case: Case) -> OwnTask:
    return msgspec.convert(case.data, OwnTask)


def folder_cases(source: Path) -> list[Case]:
    """`source` is a task's folder, or has such folders beneath it."""
    source = source.parent if source.name in _MARKS and source.is_file() else source
    if not source.is_dir():
        raise InputError(f"--source {source} {'is not a folder' if source.exists() else 'does not exist'}")
    found: dict[str, Path] = {}
    for folder in _task_folders(source, _DEPTH):
        if (other := found.setdefault(folder.resolve().name, folder)) != folder:
            raise InputError(
                f"{other} and {folder} are tasks of one name; rename one, or give --source only one"
            )
    if not found:
        raise InputError(
            f"{source} has no task.toml in it or beneath it; `taskbound new contract` writes a task"
        )
    return [Case(task=name, data=_read(folder)) for name, folder in found.items()]


def _task_folders(folder: Path, depth: int) -> Iterator[Path]:
    if any((folder / name).exists() for name in _MARKS):
        yield folder
    elif depth:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not _LITTER.fullmatch(child.name):
                yield from _task_folders(child, depth - 1)


def _read(folder: Path) -> OwnTask:
    settings = read_toml(folder / "task.toml", _Settings)
    _check_spelling(folder / "task.toml", settings.metadata.category.strip().lower())
    if not (instruction := read_text(folder / "instruction.md", MAX_BYTES).strip()):
        raise InputError(f"{folder / 'instruction.md'} is empty")
    files, encoded = {}, {}
    for name in _file_names(folder):
        if _CODE.fullmatch(name.rpartition("/")[2]):
            files[name] = read_text(folder / name, MAX_BYTES)
        else:
            encoded[name] = base64.b64encode(read_bytes(folder / name, MAX_BYTES)).decode()
    for choices in (["environment/server.py"], ["tests/test_outputs.py", "tests/test.sh"]):
        if not files.keys() & choices:
            raise InputError(f"{folder} has no {' or '.join(choices)}")
    category = settings.metadata.category.strip().lower()
    return OwnTask(
        instruction=instruction,
        tier=re.sub(r"[\s-]+", "_", settings.metadata.difficulty.strip().lower()),
        contracts=(category,) if category in _CATEGORIES else ("validity", "integrity"),
        seconds_allowed=settings.agent.timeout_sec,
        verifier_seconds=settings.verifier.timeout_sec,
        verifier_packages=_packages(folder / "tests/test.sh", files),
        image=read_image(folder, files, [*files, *encoded]),
        files=files,
        encoded=encoded,
    )


def _check_spelling(file: Path, category: str) -> None:
    """Other keys are allowed, but one that is nearly ours would be ignored with no sign."""
    given = read_toml(file, dict[str, Any])
    words = [(name, _Settings.__struct_fields__) for name in given]
    for part in fields(_Settings):
        words += [(key, part.type.__struct_fields__) for key in given.get(part.name, ())]
    for word, known in (*words, (category, _CATEGORIES)):
        if word not in known and (close := difflib.get_close_matches(word.lower(), known, 1, 0.78)):
            raise InputError(f"{file}: {word} means nothing; did you mean {close[0]}?")


def _packages(script: Path, files: dict[str, str]) -> list[str]:
    try:
        return packages_in(
            files.get("tests/test.sh", ""), lambda path: files.get(f"tests/{Path(path).name}", "")
        )
    except ValueError as error:
        raise InputError(f"{script}: what it installs cannot be read: {error}") from None


def _file_names(folder: Path) -> Iterator[str]:
    """Links are followed, since tasks often share a folder of helpers that way."""
    size = count = 0
    for part in _PARTS:
        for parent, folders, names in os.walk(folder / part, followlinks=True):
            folders[:] = sorted(name for name in folders if not _LITTER.fullmatch(name))
            count += len(folders)
            for file in (Path(parent, name) for name in sorted(names) if not _LITTER.fullmatch(name)):
                size, count = size + (file.stat().st_size if file.exists() else 0), count + 1
                if size > MAX_BYTES or count > MAX_FILES:
                    raise InputError(
                        f"{folder} is past the limit of {MAX_BYTES:,} bytes or {MAX_FILES:,} files"
                    )
                yield file.relative_to(folder).as_posix()
