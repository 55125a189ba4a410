"""A store's runs in batches, each small enough to be scored and written out in a few hundred megabytes."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from taskbound_store.batches import batches
from taskbound_store.parquet import run_sizes
from taskbound_store.snapshot import snapshot

BATCH_BYTES = 32 << 20
BATCH_RUNS = 2000


class Batches:
    """Of these runs of a suite. Only the files that hold one of them are read."""

    def __init__(self, results: Path, suite: str, run_ids: Collection[str]) -> None:
        self._given, self._sizes = run_ids, dict[str, int]()
        with snapshot(results) as steady:
            steady.keep_suite(suite)
            steady.keep_runs(run_ids)
            for file in steady.files:
                self._sizes.update(sorted(run_sizes(file).items()))

    def as_given(self) -> Iterator[list[str]]:
        return self._of(self._given)

    def as_stored(self) -> Iterator[list[str]]:
        """File by file. Runs of one age may lie in many files, as when shards ran side by side."""
        wanted = set(self._given)
        return self._of(run_id for run_id in self._sizes if run_id in wanted)

    def _of(self, run_ids: Iterable[str]) -> Iterator[list[str]]:
        return batches(((one, self._sizes.get(one, 0)) for one in run_ids), BATCH_BYTES, BATCH_RUNS)
