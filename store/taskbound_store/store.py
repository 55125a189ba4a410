"""Writing to a store. Several processes may do so at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from taskbound_store import layout
from taskbound_store.claims import Claim, owner_advice, sole_owner
from taskbound_store.compaction import Compaction, compact
from taskbound_store.disk import (
    exclusive_lock,
    shared_lock,
    write_atomically,
    write_failed,
)
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import AnyEvent, Material, RunStarted
from taskbound_store.folders import remove_folders
from taskbound_store.journal import Journal, is_finished, read_journal
from taskbound_store.parquet import SEGMENT_RUNS, check_file, run_checksums, write_events
from taskbound_store.schema import to_table
from taskbound_store.storable import encoded, shape_problem

if TYPE_CHECKING:
    from taskbound_store.oracles import Oracle

Run = Sequence[AnyEvent]


class Store:
    """A folder of runs, open for writing. Nothing is made on disk until something is written."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, and a store is a folder; choose another --out")
        layout.read_manifest(self.path)
        self._created = False
        self._kept: set[str] = set()
        self._journalled: dict[str, Journal] = {}
        self._claim: Claim | None = None

    def keep_material(self, material: Material) -> None:
        if material.hash in self._kept:
            return
        self._create()
        try:
            layout.read_material(layout.material_path(self.path, material.hash))
        except layout.Damaged:
            layout.write_material(self.path, material)
        self._kept.add(material.hash)

    def keep_sweep(self, name: str, document: bytes) -> None:
        self._check_claim()
        self._create()
        write_atomically(self.path / layout.SWEEPS / name, document)

    def keep_oracle(self, oracle: "Oracle", latest: bool = True) -> None:
        """A suite's own SQL, so that the store can be scored without the suite's folder."""
        from taskbound_store.oracles.kept import keep

        self._create()
        keep(self.path, oracle, latest)

    def journal(self, run_id: str, durable: bool = True, sync_calls: bool = False) -> Journal:
        """A run's journal. `durable` syncs each reply to the disk, and `sync_calls` each call before it is made."""
        self._journalled[run_id] = Journal(self._journal_path(run_id), durable, self._check_claim, sync_calls)
        return self._journalled[run_id]

    def work_folder(self, run_id: str) -> Path:
        """Where a run may keep files until it is committed. It is hidden, so no search for stores enters it."""
        return self.path / layout.WORK / layout.safe_name(run_id)

    def journals(self) -> dict[str, list[AnyEvent]]:
        """The runs that are under way, paused, or finished and not committed yet."""
        runs = map(read_journal, layout.journal_files(self.path))
        return {events[0].run_id: events for events in runs if events}

    def paused(self) -> dict[str, list[AnyEvent]]:
        return {run_id: events for run_id, events in self.journals().items() if not is_finished(events)}

    def commit(self, runs: Sequence[Run], *, compacted: bool = False) -> pa.Table:
        """Store finished runs, each whole or not at all, and remove their journals. It gives their events.

        `compacted` compresses them as a compaction would, for a store that is not going to have one.
        """
        for run in runs:
            if problem := shape_problem(run):
                raise StoreError(f"cannot store a run that {problem}")
            if (journal := self._journalled.get(run[0].run_id)) is None or journal.events != run:
                encoded(run)
        if len({run[0].run_id for run in runs}) < len(runs):
            raise StoreError("cannot store the same run twice")
        if not runs:
            return to_table([])
        self._check_claim()
        self._create()
        with exclusive_lock(self.path / layout.COMMIT_LOCK):
            new = self._without_stored(runs, [run for run in runs if self._may_be_stored(run)])
            written = self._write(new, compacted)
            self._forget(runs)
        return pa.concat_tables(written) if len(new) == len(runs) else to_table(runs)

    def recover(self) -> int:
        """Commit what a crash left in finished journals, exactly once. It gives the number of runs added."""
        if not any(map(is_finished, self.journals().values())):
            return 0
        self._create()
        with exclusive_lock(self.path / layout.COMMIT_LOCK):
            runs = [events for events in self.journals().values() if is_finished(events)]
            self._write(new := self._without_stored(runs, runs))
            self._forget(runs)
        return len(new)

    def compact(self, *, thorough: bool = True) -> Compaction:
        """Merge small files. Unless `thorough`, do only what is cheap and can be done without waiting."""
        if not layout.is_store(self.path):
            return Compaction()
        if thorough:
            self.recover()
        self._create()
        return compact(self.path, thorough)

    def files(self, partition: Path | None = None) -> list[Path]:
        files = layout.parquet_files(self.path, layout.read_manifest(self.path))
        return [path for path in files if partition in (None, path.parent)]

    @contextmanager
    def sole_sweep(self) -> Iterator[None]:
        # The short wait lets `sweep status` finish asking whether the lock is held.
        with sole_owner(lock := self.path / layout.SWEEP_LOCK, wait=0.5) as claim:
            if claim is None:
                raise StoreError(
                    f"another sweep is running in {self.path}. Wait for it, or give this one its own --out."
                    + owner_advice(lock)
                )
            self._claim = claim
            try:
                yield
            finally:
                self._claim = None

    def _check_claim(self) -> None:
        if self._claim:
            self._claim.check()

    def _create(self) -> None:
        if self._created:
            return
        try:
            if not (self.path / layout.MANIFEST).exists():
                layout.write_manifest(self.path, layout.StoreManifest(), replace=False)
            if not (lock := self.path / layout.READ_LOCK).exists():
                write_atomically(lock, b"", replace=False)
        except OSError as error:
            raise write_failed(self.path, error) from None
        self._created = True

    def _journal_path(self, run_id: str) -> Path:
        return self.path / layout.JOURNALS / (layout.safe_name(run_id) + layout.JOURNAL_SUFFIX)

    def _partition(self, run: Run) -> Path:
        assert isinstance(run[0], RunStarted)
        return layout.partition(self.path, run[0].sweep_id, run[0].model_family)

    def _may_be_stored(self, run: Run) -> bool:
        """Its journal was found finished, or another process has recovered it meanwhile."""
        journal = self._journalled.get(run[0].run_id)
        return journal is not None and (is_finished(journal.recorded) or not journal.path.exists())

    def _without_stored(self, runs: Sequence[Run], doubtful: Sequence[Run]) -> list[Run]:
        stored: set[str] = set()
        with shared_lock(self.path / layout.READ_LOCK):
            for partition in set(map(self._partition, doubtful)):
                for path in self.files(partition):
                    check_file(path)
                    stored.update(run_checksums(path))
        return [run for run in runs if run[0].run_id not in stored]

    def _write(self, runs: Sequence[Run], compacted: bool = False) -> list[pa.Table]:
        tables = []
        partitions: dict[Path, list[Run]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run[0].run_id):
            partitions[self._partition(run)].append(run)
        for folder, members in partitions.items():
            for start in range(0, len(members), SEGMENT_RUNS):
                batch = members[start : start + SEGMENT_RUNS]
                tables.append(to_table(batch))
                is_segment = compacted or len(batch) == SEGMENT_RUNS
                write_events(folder, "segment" if is_segment else "runs", tables[-1], len(batch))
        return tables

    def _forget(self, runs: Sequence[Run]) -> None:
        if (self.path / layout.WORK).exists():
            remove_folders([self.work_folder(run[0].run_id) for run in runs])
        for run in runs:
            self._journalled.pop(run[0].run_id, None)
            self._journal_path(run[0].run_id).unlink(missing_ok=True)
