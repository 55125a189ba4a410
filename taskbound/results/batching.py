"""A store's runs in batches, each small enough to be scored and written out in a few hundred megabytes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from taskbound_store.batches import EVENT_BYTES, batches
from taskbound_store.oracles import Session
from taskbound_store.parquet import file_runs
from taskbound_store.snapshot import snapshot

BATCH_BYTES = 48 << 20
BATCH_RUNS = 2000

_TEXTS = (
    "text",
    "original_text",
    "reasoning",
    "provider_state_json",
    "args_json",
    "content",
    "data_json",
    "answer",
)
_SIZES = f"""
SELECT run_id, sum({EVENT_BYTES} + {" + ".join(f"coalesce(strlen({name}), 0)" for name in _TEXTS)}) AS size
FROM events GROUP BY run_id ORDER BY min(wall_time) FILTER (type = 'run_started'), run_id
"""


class Batches:
    """Of the runs that a session sees."""

    def __init__(self, session: Session) -> None:
        self._sizes: dict[str, int] = {row["run_id"]: row["size"] for row in session.rows(_SIZES)}
        self.oldest_first = list(self._sizes)

    def of(self, run_ids: Iterable[str]) -> Iterator[list[str]]:
        return batches(((one, self._sizes.get(one, 0)) for one in run_ids), BATCH_BYTES, BATCH_RUNS)

    def as_stored(self, results: Path) -> Iterator[list[str]]:
        """File by file. Runs of one age may lie in many files, as when shards ran side by side."""
        with snapshot(results) as steady:
            places = {run_id: place for place, file in enumerate(steady.files) for run_id in file_runs(file)}
        return self.of(sorted(self._sizes, key=lambda run_id: (places.get(run_id, 0), run_id)))
