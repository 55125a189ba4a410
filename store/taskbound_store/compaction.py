"""Merging small Parquet files into segments. It moves events and never changes them.

A segment is published first, the manifest names it next, and the files that it absorbed go last, once no
reader holds the store. A crash between any two steps leaves only spare copies, which readers count once.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from taskbound_store import layout
from taskbound_store.claims import owner_advice, sole_owner
from taskbound_store.disk import TEMPORARY, exclusive_lock
from taskbound_store.errors import StoreError
from taskbound_store.parquet import (
    SEGMENT_RUNS,
    check_file,
    read_table,
    rows_of,
    run_checksums,
    spare_copies,
    write_events,
)
from taskbound_store.schema import EVENT_SCHEMA

# With very long runs it is the bytes, not the runs, that must be bounded for a merge to fit in memory.
SEGMENT_BYTES = 32 << 20
FILES_IN_A_TIER = 8
WAIT_FOR_READERS = 10.0
WAIT_FOR_COMPACTOR = 120.0

_ABANDONED_AFTER = 3600


class Compaction(Struct, frozen=True, kw_only=True):
    """`files_left` were merged but not deleted, because a reader held them. The next compaction does it."""

    runs: int = 0
    files_before: int = 0
    files_after: int = 0
    bytes_before: int = 0
    bytes_after: int = 0
    files_left: int = 0


def compact(store: Path, thorough: bool) -> Compaction:
    with sole_owner(lock := store / layout.COMPACT_LOCK, WAIT_FOR_COMPACTOR if thorough else 0) as owned:
        if not owned and thorough:
            raise StoreError(f"another process is compacting {store}; try again later." + owner_advice(lock))
        if not owned:
            return Compaction()
        manifest = layout.read_manifest(store)
        before = _count_runs(store, manifest)
        bytes_before = sum(path.stat().st_size for path in before)
        partitions: dict[Path, dict[Path, int]] = defaultdict(dict)
        for path, runs in before.items():
            partitions[path.parent][path] = runs
        for files in partitions.values():
            manifest = _compact_partition(store, manifest, files, thorough)
        manifest = _delete_absorbed(store, manifest, thorough)
        if thorough:
            _delete_abandoned(store)
        after = _count_runs(store, manifest)
        return Compaction(
            runs=sum(after.values()),
            files_before=len(before),
            files_after=len(after),
            bytes_before=bytes_before,
            bytes_after=sum(path.stat().st_size for path in after),
            files_left=len(manifest.absorbed),
        )


def _delete_absorbed(store: Path, manifest: layout.StoreManifest, thorough: bool) -> layout.StoreManifest:
    if not manifest.absorbed:
        return manifest
    with exclusive_lock(store / layout.READ_LOCK, WAIT_FOR_READERS if thorough else 0) as lock:
        # Without flock a reader cannot be seen, so the files stay until a compaction that was asked for.
        if lock == "busy" or (lock == "unsupported" and not thorough):
            return manifest
        for path in layout.parquet_files(store, layout.StoreManifest()):
            if _name(store, path) in manifest.absorbed:
                path.unlink()
        layout.write_manifest(store, manifest := replace(manifest, absorbed=()))
    return manifest


def _count_runs(store: Path, manifest: layout.StoreManifest) -> dict[Path, int]:
    counts = {}
    for path in layout.parquet_files(store, manifest):
        if (runs := manifest.segments.get(_name(store, path))) is None or not path.exists():
            check_file(path)
            runs = len(run_checksums(path))
        counts[path] = runs
    return counts


def _compact_partition(
    store: Path, manifest: layout.StoreManifest, files: dict[Path, int], thorough: bool
) -> layout.StoreManifest:
    fullness = {
        path: max(runs / SEGMENT_RUNS, path.stat().st_size / SEGMENT_BYTES) for path, runs in files.items()
    }
    loose = {path for path in files if _name(store, path) not in manifest.segments}
    small = sorted(
        (path for path in files if fullness[path] <= 0.5 or path in loose), key=fullness.__getitem__
    )
    chosen = small if thorough else _lowest_tier(small, fullness)
    # Of two copies the one in the larger file is kept, so that the less is rewritten.
    compared = sorted(files if thorough else chosen, key=lambda path: (path in loose, -fullness[path]))
    for path in compared:
        check_file(path)
    checksums = {path: run_checksums(path) for path in compared}
    spare = spare_copies(checksums)
    written: set[str] = set()
    for members in _groups([*chosen, *sorted(spare.keys() - chosen)], fullness):
        # A segment that a crash left unlisted may just have been written again, and is then no spare copy.
        group = [path for path in members if _name(store, path) not in written]
        if len(group) <= 1 and loose.isdisjoint(group) and spare.keys().isdisjoint(group):
            continue
        kept = {path: checksums[path].keys() - spare.get(path, ()) for path in group}
        published = {}
        runs = sum(map(len, kept.values()))
        if runs == SEGMENT_RUNS and len(group) == 1 and group[0].name.startswith("segment-"):
            published[_name(store, group[0])] = (
                runs  # it was committed as a full segment, and needs only listing
            )
        elif runs:
            tables = [rows_of(read_table(p), kept[p]) if p in spare else read_table(p) for p in group]
            published[_name(store, write_events(group[0].parent, "segment", _merged(tables), runs))] = runs
        written |= published.keys()
        absorbed = {*manifest.absorbed, *(_name(store, path) for path in group)} - published.keys()
        segments = {name: runs for name, runs in manifest.segments.items() if name not in absorbed}
        manifest = replace(manifest, segments=segments | published, absorbed=tuple(sorted(absorbed)))
        layout.write_manifest(store, manifest)
    return manifest


def _lowest_tier(ascending: Sequence[Path], fullness: Mapping[Path, float]) -> list[Path]:
    """Enough files of like size that each run's file at least doubles, so a run is rewritten few times."""
    total, chosen = 0.0, 0
    for count, path in enumerate(ascending, 1):
        total += fullness[path]
        if total >= 1 or (count >= FILES_IN_A_TIER and fullness[path] <= total / 2):
            chosen = count
    return list(ascending[:chosen])


def _groups(files: Sequence[Path], fullness: Mapping[Path, float]) -> Iterator[list[Path]]:
    group: list[Path] = []
    total = 0.0
    for path in files:
        if group and total + fullness[path] > 1.0001:
            yield group
            group, total = [], 0.0
        group.append(path)
        total += fullness[path]
    if group:
        yield group


def _merged(tables: Sequence[pa.Table]) -> pa.Table:
    # Columns that a later release added are kept, and those that an earlier one lacked are null.
    table = pa.concat_tables([EVENT_SCHEMA.empty_table(), *tables], promote_options="permissive")
    return table.sort_by([("type", "ascending"), ("run_id", "ascending"), ("seq", "ascending")])


def _delete_abandoned(store: Path) -> None:
    """Temporary files of writers that were killed."""
    for path in store.glob(f"{layout.EVENTS}/sweep=*/family=*/{TEMPORARY}"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                path.unlink()


def _name(store: Path, path: Path) -> str:
    return path.relative_to(store).as_posix()
