"""Opens DuckDB, and returns the memory that reading has freed."""

import os
import re

import duckdb
import pyarrow as pa

Settings = dict[str, str | bool | int | float | list[str]]


def connect(settings: Settings | None = None) -> duckdb.DuckDBPyConnection:
    # To Slurm a memory of 0 means the whole node, as an unset one does to DuckDB, which would take 0 at its word.
    for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        if re.fullmatch(r"\s*0+[A-Za-z]*\s*", os.environ.get(name, "")):
            os.environ.pop(name, None)
    return duckdb.connect(config=settings or {})


def release_memory() -> None:
    """Allocators keep what one large step has freed, and the next step's would come on top of that."""
    pa.system_memory_pool().release_unused()
    pa.default_memory_pool().release_unused()
