"""One Parquet file of events. Its name holds a digest of its bytes, so that any damage shows."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from taskbound_store.batches import EVENT_BYTES, batches
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.disk import write_atomically
from taskbound_store.errors import StoreError
from taskbound_store.events import FORMAT_VERSION, AnyEvent, ModelResponse
from taskbound_store.layout import Damaged, NewerFormat
from taskbound_store.schema import EVENT_SCHEMA, EVENT_TYPES, from_table

SEGMENT_RUNS = 2000
BATCH_BYTES = 24 << 20

# Below this many runs, a row group for each type costs more in metadata than it saves in reading.
_RUNS_WORTH_GROUPING = 100
_DIGEST = re.compile(r"(?:runs|segment)-([0-9a-f]{32})")
_DELTAS = {"wall_time": "DELTA_BINARY_PACKED"}
# These never repeat, so a dictionary of them would only be one more copy in memory.
_DISTINCT = ("reasoning",)
_GROUP_BYTES = 16 << 20
_ROWS_AT_ONCE = 2048


class Conflict(StoreError):
    advice = "Give --results only one of the two stores, or move the file that you do not want elsewhere."

    def __init__(self, run_id: str, original: Path, path: Path) -> None:
        self.path, self.problem = (
            path,
            f"holds a copy of run {run_id} that conflicts with the one in {original}",
        )
        super().__init__(f"{path} {self.problem}, and one attempt cannot count twice. {self.advice}")


def write_events(folder: Path, kind: Literal["runs", "segment"], table: pa.Table, runs: int) -> Path:
    """The table's rows come type by type."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        compression_level=9 if kind == "segment" else 3,
        use_dictionary=[name for name in table.schema.names if name not in (*_DELTAS, *_DISTINCT)],
        column_encoding=_DELTAS,
        write_statistics=["type", "run_id", "format_version"],
        dictionary_pagesize_limit=4 << 20,
        data_page_size=4 << 20,
        store_schema=False,
    ) as writer:
        start = 0
        for count in _group_sizes(table) if runs >= _RUNS_WORTH_GROUPING else [len(table)]:
            writer.write_table(table.slice(start, count))
            start += count
    data = memoryview(sink.getvalue())
    path = folder / f"{kind}-{hashlib.sha256(data).hexdigest()[:32]}.parquet"
    write_atomically(path, data)
    return path


def check_file(path: Path) -> pa.Schema:
    """The file's schema, if it is whole and in a format that we read."""
    try:
        status = path.stat()
        return _check_file(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except FileNotFoundError:
        raise Damaged(path, "is missing") from None
    except OSError as error:
        raise StoreError(f"cannot read {path}: {error.strerror}") from None


def file_suites(path: Path) -> frozenset[str]:
    """The suites that have a run in a file which `check_file` has passed."""
    status = path.stat()
    return _file_suites(path, status.st_size, status.st_mtime_ns)


def file_runs(path: Path) -> Sequence[str]:
    """The ids of the runs that end in a file."""
    status = path.stat()
    return _file_runs(path, status.st_size, status.st_mtime_ns)


def read_table(
    path: Path, *, columns: Sequence[str] | None = None, event_type: str | None = None
) -> pa.Table:
    """With `event_type`, row groups of other types are passed over; a mixed one comes whole."""
    with pa.OSFile(str(path)) as source, pq.ParquetFile(source) as file:
        groups = [
            group
            for group, (low, high) in enumerate(_ranges(file.metadata, "type"))
            if event_type is None or low is None or low <= event_type <= high
        ]
        return file.read_row_groups(groups, columns=columns, use_threads=False)


def column_names(path: Path) -> list[str]:
    with _streamed(path) as file:
        return list(file.schema_arrow.names)


def read_runs(path: Path, wanted: Collection[str] | None = None) -> dict[str, list[AnyEvent]]:
    """With `wanted`, no more than those runs is held in memory, however large the file."""
    if wanted is None:
        return from_table(read_table(path))
    runs: dict[str, list[AnyEvent]] = {}
    with _streamed(path) as file:
        ranges = zip(_ranges(file.metadata, "run_id"), _ranges(file.metadata, "type"), strict=True)
        for group, ((low, high), (kind, last_kind)) in enumerate(ranges):
            if low is not None and not any(low <= run_id <= high or not run_id for run_id in wanted):
                continue
            own = EVENT_TYPES.get(kind) if kind == last_kind else None
            columns = own and ["type", *own.__struct_fields__]
            parts = file.iter_batches(_ROWS_AT_ONCE, [group], columns, use_threads=False)
            if kept := [rows_of(part, wanted) for part in parts]:
                for run_id, events in from_table(pa.Table.from_batches(kept)).items():
                    runs.setdefault(run_id, []).extend(events)
    return {run_id: sorted(events, key=attrgetter("seq")) for run_id, events in runs.items()}


def run_sizes(path: Path) -> Counter[str]:
    """The size of each run in a file, as `batches` counts it. Every column is decoded and validated."""
    sizes = Counter[str]()
    with _streamed(path) as file:
        for part in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            part.validate(full=True)
            sizes.update(_part_sizes(part))
    return sizes


def run_batches(path: Path) -> Iterator[dict[str, list[AnyEvent]]]:
    """Every run of a file, some megabytes at a time."""
    for run_ids in batches(sorted(run_sizes(path).items()), BATCH_BYTES):
        yield read_runs(path, run_ids)


def rows_of(table: pa.Table, run_ids: Collection[str]) -> pa.Table:
    import pyarrow.compute as pc

    return table.filter(pc.is_in(_run_ids(table), pa.array(list(run_ids), pa.string())))


def run_checksums(path: Path) -> dict[str, str]:
    """The runs in a file, and the checksum of each."""
    table = read_table(path, columns=["run_id", "checksum"], event_type="run_finished")
    pairs = zip(table["run_id"].to_pylist(), table["checksum"].to_pylist(), strict=True)
    return {run_id: checksum for run_id, checksum in pairs if checksum is not None}


def spare_copies(files: Mapping[Path, Mapping[str, str]]) -> dict[Path, set[str]]:
    """Given each file's checksums, the runs that an earlier file has too. A differing copy is refused."""
    first: dict[str, Path] = {}
    spare: dict[Path, set[str]] = {}
    unsure: dict[tuple[Path, Path], list[str]] = {}
    for path, checksums in files.items():
        for run_id, checksum in checksums.items():
            if (original := first.setdefault(run_id, path)) is not path:
                spare.setdefault(path, set()).add(run_id)
                if files[original][run_id] != checksum:
                    unsure.setdefault((original, path), []).append(run_id)
    for (original, path), run_ids in unsure.items():
        ours, theirs = read_runs(original, run_ids), read_runs(path, run_ids)
        for run_id in run_ids:
            if _untimed(ours[run_id]) != _untimed(theirs[run_id]):
                raise Conflict(run_id, original, path)
    return spare


@contextmanager
def _streamed(path: Path) -> Iterator[pq.ParquetFile]:
    with (
        pa.OSFile(str(path)) as source,
        pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False) as file,
    ):
        yield file


def _run_ids(rows: pa.Table | pa.RecordBatch) -> pa.Array:
    """An event that has lost its id gets the field's default, so that it is not passed over."""
    return rows["run_id"].fill_null("") if rows["run_id"].null_count else rows["run_id"]


def _part_sizes(rows: pa.RecordBatch) -> Counter[str]:
    import numpy as np
    import pyarrow.compute as pc

    lengths = np.full(len(rows), EVENT_BYTES)
    for column in rows.columns:
        if column.type == pa.string() and column.null_count < len(rows):
            lengths += pc.binary_length(column).fill_null(0).to_numpy()
    sizes = Counter[str]()
    for run_id, length in zip(_run_ids(rows).to_pylist(), lengths.tolist(), strict=True):
        sizes[run_id] += length
    return sizes


def _untimed(events: Sequence[AnyEvent]) -> list[AnyEvent]:
    return [
        replace(event, wall_time=None, latency_ms=None)
        if isinstance(event, ModelResponse)
        else replace(event, wall_time=None)
        for event in events
    ]


@lru_cache(maxsize=1 << 16)
def _check_file(path: Path, *stamp: int) -> pa.Schema:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        try:
            metadata = pq.read_metadata(file)
            schema = _schema(metadata).to_arrow_schema()
            known = {"run_id", "seq", "type", "format_version", "checksum"} <= set(schema.names)
            versions = [high for _, high in _ranges(metadata, "format_version")] if known else []
            if None in versions:
                versions = read_table(path, columns=["format_version"])[0].drop_null().to_pylist()
        except (pa.ArrowException, OSError, ValueError, TypeError):
            raise Damaged(path, "is damaged (it is not a whole Parquet file)") from None
    if (version := max(versions, default=0)) > FORMAT_VERSION:
        raise NewerFormat(path, version)
    if (named := _DIGEST.search(path.name)) and named[1] != digest:
        raise Damaged(path, "is damaged (its bytes do not match the digest in its name)")
    if not known:
        raise Damaged(path, "is not a file of TaskBound events")
    return EVENT_SCHEMA if schema.equals(EVENT_SCHEMA) else schema


@lru_cache(maxsize=1 << 16)
def _file_suites(path: Path, *stamp: int) -> frozenset[str]:
    if "suite" not in check_file(path).names:
        return frozenset([DEFAULT_SUITE])
    suites = read_table(path, columns=["suite"], event_type="run_finished")["suite"].to_pylist()
    return frozenset(name or DEFAULT_SUITE for name in set(suites))


@lru_cache(maxsize=1 << 16)
def _file_runs(path: Path, *stamp: int) -> tuple[str, ...]:
    ends = read_table(path, columns=["run_id", "type"], event_type="run_finished")
    pairs = zip(ends["run_id"].to_pylist(), ends["type"].to_pylist(), strict=True)
    return tuple(run_id for run_id, kind in pairs if kind == "run_finished")


def _schema(metadata: pq.FileMetaData) -> pq.ParquetSchema:
    """`metadata.schema` would make a cycle, which keeps megabytes of footer until the collector comes."""
    return pq.ParquetSchema(metadata)


def _ranges(metadata: pq.FileMetaData, column: str) -> list[tuple[pa.Scalar, pa.Scalar]]:
    """A column's least and greatest value in each row group; None where the writer did not say."""
    index = next(i for i, one in enumerate(_schema(metadata)) if one.path == column)
    found = (metadata.row_group(group).column(index).statistics for group in range(metadata.num_row_groups))
    return [(s.min, s.max) if s is not None and s.has_min_max else (None, None) for s in found]


def _group_sizes(table: pa.Table) -> list[int]:
    """A group for each type, and several for much reasoning, so that reading a few runs passes over the most."""
    sizes: list[int] = []
    for rows in table["type"].value_counts().field("counts").to_pylist():
        own = table.slice(sum(sizes), rows)
        parts = min(
            rows, 1 + sum(own[name].nbytes for name in _DISTINCT if name in own.schema.names) // _GROUP_BYTES
        )
        sizes += [(rows + part) // parts for part in range(parts)]
    return sizes
