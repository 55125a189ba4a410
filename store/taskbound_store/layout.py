"""Where a store keeps what, how stores are found, and the manifest that says which Parquet files count."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from taskbound_store.disk import shared_lock, write_atomically
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import FORMAT_VERSION, Material

MANIFEST = "taskbound-store.json"
EVENTS, JOURNALS, MATERIAL, SWEEPS = "events", "journals", "material", "sweeps"
WORK = ".work"
JOURNAL_SUFFIX = ".journal.jsonl"
READ_LOCK, COMMIT_LOCK = "locks/read.lock", "locks/commit.lock"
COMPACT_LOCK, SWEEP_LOCK = "locks/compact.lock", "locks/sweep.lock"

_LONGEST_NAME = 120


class StoreManifest(Struct, frozen=True, kw_only=True):
    """`segments` must exist, and gives each one's number of runs. `absorbed` files are in a segment already.

    Any other Parquet file in a partition counts too, so that a commit needs no change here.
    """

    format_version: int = FORMAT_VERSION
    segments: dict[str, int] = field(default_factory=dict)
    absorbed: tuple[str, ...] = ()


class _Versioned(Struct):
    format_version: int


class NewerFormat(StoreError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            f"{path} is in format version {version}, and this TaskBound reads up to version "
            f"{FORMAT_VERSION}. Upgrade TaskBound to read it."
        )


class Damaged(StoreError):
    """One file of a store is missing, or is not what was written."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} {problem}. Restore it from a copy, or go on without it: "
            "`taskbound verify --set-aside` with the same --results keeps every run that is still whole."
        )
        self.path, self.problem = path, problem


class MissingMaterial(StoreError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing, and the runs that were made from it cannot be scored without it. Copy the store "
            "whole, with "
            f"its folder {MATERIAL}; or store one new run on the same material, which writes the file again."
        )


def safe_name(text: str) -> str:
    """A file name for any text: percent-encoded, and cut with a digest where it would be too long."""
    name = quote(text, safe="")
    name = "%2E" + name[1:] if name.startswith(".") else name
    if len(name) <= _LONGEST_NAME:
        return name
    head = text[:_LONGEST_NAME]
    while len(safe := quote(head, safe="").replace(".", "%2E")) > _LONGEST_NAME - 17:
        head = head[:-1]
    return f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def partition(store: Path, sweep_id: str | None, family: str) -> Path:
    return store / EVENTS / f"sweep={safe_name(sweep_id or 'none')}" / f"family={safe_name(family)}"


def is_store(folder: Path) -> bool:
    partitions = (folder / EVENTS).glob("sweep=*/family=*")
    return (folder / MANIFEST).exists() or any(partitions) or bool(journal_files(folder))


def journal_files(store: Path) -> list[Path]:
    return visible(store / JOURNALS, f"*{JOURNAL_SUFFIX}")


def aside_path(store: Path, path: Path) -> Path:
    """Where a damaged file is kept, under a name that no glob for Parquet files matches."""
    return store / "damaged" / f"{path.name}.damaged"


@contextmanager
def reading(stores: Iterable[Path]) -> Iterator[None]:
    """Meanwhile no Parquet file of these stores is deleted."""
    with ExitStack() as stack:
        for store in stores:
            stack.enter_context(shared_lock(store / READ_LOCK))
        yield


def find_stores(results: Path) -> list[Path]:
    """Every store at or beneath the folder, once, links followed and hidden folders passed over."""
    if not results.is_dir():
        problem = "is not a folder" if results.exists() else "does not exist"
        raise InputError(
            f"{results} {problem}. Give --results the folder that `run` or `sweep run` wrote to; "
            "`taskbound demo` makes one."
        )
    stores, seen = [], set()
    for folder, children, files in os.walk(results, followlinks=True, onerror=_unreadable):
        if (real := Path(folder).resolve()) in seen:
            children.clear()
            continue
        seen.add(real)
        if {MANIFEST, EVENTS, JOURNALS}.intersection(files + children) and is_store(Path(folder)):
            stores.append(Path(folder))
        children[:] = sorted(name for name in children if not name.startswith((".", "lost+found")))
        if real.name == EVENTS:
            children[:] = [name for name in children if not name.startswith("sweep=")]
    return stores


def read_manifest(store: Path) -> StoreManifest:
    path = store / MANIFEST
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=_Versioned).format_version) > FORMAT_VERSION:
            raise NewerFormat(path, version)
        return msgspec.json.decode(data, type=StoreManifest)
    except FileNotFoundError:
        return StoreManifest()
    except ValueError as error:
        raise Damaged(path, f"is damaged ({error})") from None


def write_manifest(store: Path, manifest: StoreManifest, *, replace: bool = True) -> None:
    data = msgspec.json.format(msgspec.json.encode(manifest, order="deterministic")) + b"\n"
    write_atomically(store / MANIFEST, data, replace=replace)


def parquet_files(store: Path, manifest: StoreManifest) -> list[Path]:
    """The files that count, with any segment that should be there and is not."""
    found = {
        f"{EVENTS}/{sweep.name}/{family.name}/{file.name}"
        for sweep in visible(store / EVENTS, "sweep=*")
        for family in visible(sweep, "family=*")
        for file in visible(family, "*.parquet")
    }
    return [store / name for name in sorted(found.difference(manifest.absorbed).union(manifest.segments))]


def visible(folder: Path, pattern: str) -> list[Path]:
    """Unlike a glob, it does not pass over a folder that cannot be read."""
    try:
        return sorted(p for p in folder.iterdir() if p.match(pattern) and not p.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoreError(f"cannot read {folder}: {error.strerror}") from None


class _KeptMaterial(Material, frozen=True, kw_only=True):
    """`hash` is the engine's, of the material as it loaded it. `checksum` is of the files as kept here."""

    checksum: str


def material_path(store: Path, material_hash: str) -> Path:
    return store / MATERIAL / f"{safe_name(material_hash)}.json"


def write_material(store: Path, material: Material) -> None:
    kept = _KeptMaterial(hash=material.hash, files=material.files, checksum=_material_checksum(material))
    write_atomically(material_path(store, material.hash), msgspec.json.encode(kept))


def read_material(path: Path) -> Material:
    try:
        kept = msgspec.json.decode(path.read_bytes(), type=_KeptMaterial)
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    except ValueError as error:
        raise Damaged(path, f"is damaged ({error})") from None
    if kept.checksum != _material_checksum(kept) or path.stem != safe_name(kept.hash):
        raise Damaged(path, "is damaged (it does not match its checksum)")
    return Material(hash=kept.hash, files=kept.files)


def material_files(store: Path) -> list[Path]:
    """The folder may hold a user's files too. Ours are named by a hash, or begin with one."""
    return [path for path in visible(store / MATERIAL, "*.json") if _is_material(path)]


def _is_material(path: Path) -> bool:
    if len(path.stem) >= 12 and not path.stem.strip("0123456789abcdef"):
        return True
    with path.open("rb") as file:
        return file.read(8) == b'{"hash":'


def _material_checksum(material: Material) -> str:
    files = [(file.path, file.content, file.content_json) for file in material.files]
    return hashlib.sha256(msgspec.json.encode([material.hash, files])).hexdigest()[:32]


def _unreadable(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise StoreError(
            f"cannot read {error.filename}: {error.strerror}. It may hold runs; make it readable, "
            "or give --results a folder beside it."
        )
