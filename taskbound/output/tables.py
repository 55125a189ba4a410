"""A query's result as rows, or as a CSV, JSON or Parquet file. Rows stream, so any size fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from taskbound.output.files import json_text, replacing
from taskbound.output.spreadsheets import write_csv
from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

_BATCH_ROWS = 10_000


class Table:
    """It can be read once. Where two columns share a name, the later one is numbered."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self._reader = reader
        self.header: list[str] = []
        for name in reader.schema.names:
            copies = (f"{name}_{n}" if n else name for n in range(len(self.header) + 1))
            self.header.append(next(copy for copy in copies if copy not in self.header))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        for batch in self._reader:
            yield from zip(*map(_values, self.header, batch), strict=True)

    def write(self, file: TextIO, format: str) -> None:
        if format == "csv":
            write_csv(file, self.header, self.rows())
            return
        file.write("[")
        for index, row in enumerate(self.rows()):
            file.write((",\n " if index else "") + json_text(dict(zip(self.header, row, strict=True)), None))
        file.write("]\n")

    def save(self, path: Path, format: str) -> None:
        with replacing(path) as draft:
            if format != "parquet":
                with draft.open("w", encoding="utf-8", newline="") as file:
                    self.write(file, format)
                return
            schema = pa.schema(zip(self.header, self._reader.schema.types, strict=True))
            with draft.open("wb") as sink, pq.ParquetWriter(sink, schema, compression="zstd") as writer:
                for batch in self._reader:
                    writer.write_batch(batch.rename_columns(self.header))


def _values(name: str, column: pa.Array) -> list[Any]:
    try:
        return list(column.to_pylist(maps_as_pydicts="lossy"))
    except OverflowError:
        raise InputError(
            f"the column {name} has a date outside the years 1 to 9999; cast it to VARCHAR"
        ) from None


@contextmanager
def table(session: Session, query: str) -> Iterator[Table]:
    with session.batches(query, _BATCH_ROWS) as reader:
        yield Table(reader)
