"""Makes a store of any size from a played one, since playing a million runs takes hours.

    python benchmarks/enlarge.py SOURCE TARGET RUNS

Each copy gets its own ids and answers. Its checksums are stale, so the store is for timing only.
"""

import shutil
import sys
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from taskbound_store.parquet import read_table, rows_of, run_checksums, write_events
from taskbound_store.store import Store


def enlarge(source: Path, target: Path, runs: int) -> None:
    shutil.copytree(source / "material", target / "material")
    for copy in count():
        for file in Store(source).files():
            ids = sorted(run_checksums(file))[:runs]
            table = rows_of(read_table(file), ids)
            for name in ("run_id", "attempt_id", "answer"):
                own = pc.binary_join_element_wise(table[name], pa.scalar(f"{copy:03d}"), "-")
                table = table.set_column(table.schema.get_field_index(name), name, own)
            write_events(target / file.parent.relative_to(source), "segment", table, len(ids))
            if not (runs := runs - len(ids)):
                return


if __name__ == "__main__":
    enlarge(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
