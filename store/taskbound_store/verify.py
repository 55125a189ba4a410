"""Checking a store against its own checksums, and going on from a damaged one."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from msgspec import Struct

from taskbound_store import layout
from taskbound_store.claims import is_owned, sole_owner
from taskbound_store.compaction import WAIT_FOR_COMPACTOR, WAIT_FOR_READERS
from taskbound_store.disk import exclusive_lock, shared_lock, write_atomically
from taskbound_store.english import several
from taskbound_store.errors import StoreError
from taskbound_store.events import AnyEvent, RunStarted
from taskbound_store.journal import is_finished, read_journal, whole_lines
from taskbound_store.oracles.kept import damaged_copies
from taskbound_store.parquet import (
    Conflict,
    check_file,
    column_names,
    run_batches,
    run_checksums,
    spare_copies,
    write_events,
)
from taskbound_store.schema import EVENT_SCHEMA, checksum, to_table
from taskbound_store.storable import shape_problem

_UNREADABLE = (pa.ArrowException, OSError, ValueError, KeyError, StopIteration)


class StoreProblem(Struct, frozen=True):
    """Something wrong with a store. `damage` is true of what `set_aside` can take out of the store."""

    path: str
    problem: str
    advice: str
    damage: bool = False


class Verification(Struct, kw_only=True):
    """What `verify` found. `notes` are things to know that are not faults, such as paused runs.

    It is `complete` if no run is paused and every sweep has run to its end, and `legacy` if it is another harness's.
    """

    stores: int = 0
    files: int = 0
    runs: int = 0
    problems: list[StoreProblem] = []
    notes: list[str] = []
    complete: bool = True
    legacy: bool = False

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def status(self) -> str:
        if self.legacy:
            return "legacy_needing_migration"
        if self.complete:
            return "complete_valid" if self.ok else "complete_corrupt"
        return "incomplete_resumable" if self.ok else "incomplete_invalid"

    def add_damage(self, path: Path, problem: str) -> None:
        advice = "Restore it from a copy, or add --set-aside to go on with the runs that are whole."
        self.problems.append(StoreProblem(str(path), problem, advice, damage=True))


def verify_stores(results: Path) -> Verification:
    """It reads every event, and changes nothing."""
    found = Verification()
    sound: dict[Path, dict[str, str]] = {}
    stores = layout.find_stores(results)
    with layout.reading(stores):
        for store in stores:
            sound |= _verify_store(store, found)
        try:
            if spare := sum(map(len, spare_copies(sound).values())):
                found.notes.append(
                    f"there is a second copy of {several(spare, 'run')}, and a run counts once"
                )
        except Conflict as conflict:
            found.problems.append(StoreProblem(str(conflict.path), conflict.problem, conflict.advice))
    found.stores, found.runs = len(stores), len({run_id for runs in sound.values() for run_id in runs})
    return found


def set_aside(store: Path) -> list[str]:
    """Move damaged files to `damaged/`, keeping what is whole in them. It says what it did, file by file."""
    found = Verification()
    with shared_lock(store / layout.READ_LOCK):
        _verify_store(store, found)
    if not (damaged := sorted({Path(problem.path) for problem in found.problems if problem.damage})):
        return []
    with (
        sole_owner(store / layout.COMPACT_LOCK, WAIT_FOR_COMPACTOR) as owned,
        exclusive_lock(store / layout.READ_LOCK, WAIT_FOR_READERS) as lock,
    ):
        if not owned or lock == "busy" or is_owned(store / layout.SWEEP_LOCK):
            raise StoreError(f"{store} is in use; stop the sweeps and readers that use it, and try again")
        # Files that were absorbed and are still there count again, since their segment may be the damaged one.
        segments = _manifest(store, Verification()).segments
        manifest = layout.StoreManifest(
            segments={n: runs for n, runs in segments.items() if store / n not in damaged}
        )
        done = [f"{path}: {_take_out(store, path)}" for path in damaged]
        layout.write_manifest(store, manifest)
    return done


def _verify_store(store: Path, found: Verification) -> dict[Path, dict[str, str]]:
    sound = {}
    hashes: set[str] = set()
    manifest = _manifest(store, found)
    for path in layout.parquet_files(store, manifest):
        found.files += 1
        try:
            check_file(path)
            faults: list[str] = []
            used = {key for events in _whole_runs(path, faults) for key in _material_of(events[0])}
        except layout.Damaged as damage:
            found.add_damage(path, damage.problem)
            continue
        if faults:
            more = f" (and {several(len(faults) - 3, 'more run')})" if len(faults) > 3 else ""
            found.add_damage(path, "is damaged: " + "; ".join(faults[:3]) + more)
        else:
            sound[path] = run_checksums(path)
        hashes |= used
    _verify_material(store, hashes, found)
    for folder in damaged_copies(store):
        advice = (
            "Restore it from a copy, or store one new run of that suite. --suite FOLDER scores without it."
        )
        found.problems.append(StoreProblem(str(folder), "is not the SQL that its hash names", advice))
    _verify_journals(store, found)
    if left := sum((store / name).exists() for name in manifest.absorbed):
        found.notes.append(f"{store} has {several(left, 'merged file')} that `taskbound compact` will delete")
    return sound


def _manifest(store: Path, found: Verification) -> layout.StoreManifest:
    try:
        return layout.read_manifest(store)
    except layout.Damaged as damage:
        found.add_damage(damage.path, damage.problem)
        return layout.StoreManifest()


def _whole_runs(path: Path, faults: list[str]) -> Iterator[list[AnyEvent]]:
    """The runs that are whole, one by one. What is wrong with each of the others is added to `faults`."""
    try:
        checksums, columns = run_checksums(path), set(column_names(path))
        for runs in run_batches(path):
            if unknown := columns - set(EVENT_SCHEMA.names):
                raise StoreError(
                    f"{path} has the column {min(unknown)} of a newer TaskBound; upgrade to verify it"
                )
            for run_id, events in runs.items():
                if problem := shape_problem(events):
                    faults.append(f"run {run_id} {problem}")
                elif checksum(events) != checksums.get(run_id):
                    faults.append(f"run {run_id} does not match its checksum")
                else:
                    yield events
    except _UNREADABLE:
        faults[:] = ["its events cannot be decoded"]


def _material_of(start: AnyEvent) -> Iterator[str]:
    assert isinstance(start, RunStarted)
    yield from start.needed_material()


def _verify_material(store: Path, hashes: set[str], found: Verification) -> None:
    for path in sorted({*layout.material_files(store), *(layout.material_path(store, h) for h in hashes)}):
        try:
            layout.read_material(path)
        except layout.Damaged as damage:
            if not path.exists() and layout.aside_path(store, path).exists():
                found.complete = False
                found.notes.append(f"{path} was set aside; a run on the same material writes it again")
            else:
                found.add_damage(path, damage.problem)


def _verify_journals(store: Path, found: Verification) -> None:
    begun = finished = 0
    for path in layout.journal_files(store):
        try:
            events = read_journal(path)
        except layout.Damaged as damage:
            found.add_damage(path, damage.problem)
        else:
            begun, finished = begun + bool(events), finished + is_finished(events)
    if finished:
        found.notes.append(f"{store} has {finished} finished runs that `taskbound compact` will commit")
    if paused := begun - finished:
        found.complete = False
        found.notes.append(f"{store} has {several(paused, 'run')} under way or paused, as cost only")


def _take_out(store: Path, path: Path) -> str:
    """The damaged bytes are copied away first, and what is whole is stored before the file goes."""
    aside = layout.aside_path(store, path)
    if not path.exists():
        write_atomically(aside, b"", replace=False)
        return "was missing, and is no longer looked for"
    write_atomically(aside, path.read_bytes())
    if path.name.endswith(layout.JOURNAL_SUFFIX):
        write_atomically(path, whole_lines(path))
        return f"copied to {aside}; the run will resume from before the damage"
    kept = ""
    if path.suffix == ".parquet":
        try:
            whole = list(_whole_runs(path, []))
        except StoreError:  # damage can look like a newer release's column or type
            whole = []
        kept = f"; {len(whole)} whole runs were kept"
        if whole and write_events(path.parent, "runs", to_table(whole), len(whole)) == path:
            return f"copied to {aside} and written again{kept}"
    path.unlink()
    return f"moved to {aside}{kept}"
