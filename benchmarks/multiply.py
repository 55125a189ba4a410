"""Makes a store of so many copies of another's runs. Unlike `enlarge.py`'s it passes `verify`, and is slower to make.

    python benchmarks/multiply.py SOURCE TARGET COPIES

Each copy has its own run ids and files, so no compressor sees a text twice. The sweep's record is left out.
"""

import hashlib
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from taskbound_store.parquet import read_table, write_events
from taskbound_store.schema import canonical_json, from_table
from taskbound_store.store import Store


def multiply(source: Path, target: Path, copies: int) -> None:
    shutil.copytree(source / "material", target / "material")
    for file in Store(source).files():
        table = read_table(file)
        runs = {run_id: canonical_json(events) for run_id, events in from_table(table).items()}
        ends = pc.if_else(pc.is_valid(table["checksum"]), table["run_id"], None)
        for copy in range(copies):
            renamed = (
                text.replace(_field(run_id), _field(f"{run_id}-{copy}")) for run_id, text in runs.items()
            )
            checksums = pa.array([hashlib.sha256(text).hexdigest()[:32] for text in renamed])
            own = table
            for name, column in {
                "run_id": pc.binary_join_element_wise(table["run_id"], str(copy), "-"),
                "checksum": checksums.take(pc.index_in(ends, pa.array(list(runs)))),
            }.items():
                own = own.set_column(own.schema.get_field_index(name), name, column)
            write_events(target / file.parent.relative_to(source), "runs", own, len(runs))


def _field(run_id: str) -> bytes:
    return f'"run_id":"{run_id}"'.encode()


if __name__ == "__main__":
    multiply(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
