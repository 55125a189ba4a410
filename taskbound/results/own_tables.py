"""The user's own tables, for a query: frames, or files of CSV, Parquet or JSON."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

_MISSING = ("", "NA", "n/a", "N/A", "NULL", "NaN")


def named_files(given: Iterable[str]) -> dict[str, pa.Table]:
    """From `NAME=FILE`, or from a file alone, which is named by its stem."""
    found = {}
    for one in given:
        name, _, file = one.partition("=") if "=" in one else (Path(one).stem, "", one)
        if (name := name.strip().lower()) in found:
            raise InputError(f"--with gives two tables the name {name}")
        found[name] = read_table(Path(file.strip()).expanduser())
    return found


def add_tables(session: Session, tables: Mapping[str, Any]) -> None:
    for name, given in tables.items():
        try:
            table = read_table(Path(given).expanduser()) if isinstance(given, str | Path) else pa.table(given)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(
                f"the table {name} must be a frame, a dict of columns or a path: {error}"
            ) from None
        session.add_table(name, table)


def read_table(file: Path) -> pa.Table:
    import polars as pl

    if not file.is_file():
        raise InputError(f"{file} is not a file")
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            return pl.read_parquet(file, glob=False).to_arrow()
        is_json = file.suffix.lower() in (".json", ".jsonl", ".ndjson")
        if not (rows := _json_rows(file) if is_json else _csv_rows(file)):
            raise InputError(f"{file} has no rows")
        frame = pl.from_dicts(rows, infer_schema_length=None, strict=False)
        return (frame if is_json else pl.DataFrame(list(map(_typed, frame)))).to_arrow()
    except (pl.exceptions.PolarsError, OverflowError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as a table: {error}") from None


def _json_rows(file: Path) -> list[dict[str, Any]]:
    from taskbound.output.json_records import END_OF_LIST, Damage, records

    rows = [row for row in records(file) if row is not END_OF_LIST]
    for row in (row for row in rows if not isinstance(row, dict)):
        raise InputError(
            f"{file}: {row.problem if isinstance(row, Damage) else 'each row must be an object'}"
        )
    return rows


def _csv_rows(file: Path) -> list[dict[str, Any]]:
    from taskbound.output.spreadsheets import read_csv

    rows = read_csv(file, ())
    # The first column may be a frame's index, which has no heading.
    for row in (row for row in rows if row.cells.get("") and next(iter(row.cells))):
        raise InputError(
            f"{file}, row {row.number}: a cell has no heading. Put all the headings in the first row"
        )
    return [{name: cell or None for name, cell in row.cells.items() if name} for row in rows]


def _typed(column: Any) -> Any:
    """Ids stay text, since one such as 0123 or 12e4 would be changed by being read as a number."""
    import polars as pl

    column = column.cast(pl.String)
    given = column.replace(_MISSING, None)
    cells = given.drop_nulls()
    if column.name.endswith("_id") or cells.is_empty() or cells.str.contains(r"^0\d|^\d{19}").any():
        return column
    if cells.str.to_lowercase().is_in(["true", "false"]).all():
        return given.str.to_lowercase() == "true"
    fitting = (kind for kind in (pl.Int64, pl.Float64) if not cells.cast(kind, strict=False).has_nulls())
    return given.cast(kind) if (kind := next(fitting, None)) else column
