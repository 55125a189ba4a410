"""CSV that is safe to open in a spreadsheet, and CSV read back as a spreadsheet, R or pandas saved it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from msgspec import Struct

from taskbound.output.files import json_text, strict
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_bytes

MAX_FILE_BYTES = 500_000_000
_TITLE_ROWS = 20
_HEADER_CHARACTERS = 16

# Apostrophes that the text itself starts with are guarded too, so that the guard can be taken off again.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NO_HEADER = re.compile(r'"?sep=."?|[,;\s]*')
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Row(Struct, frozen=True):
    """`number` is the row's as a spreadsheet shows it. Column names are in lower case."""

    number: int
    cells: dict[str, str]


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    file.write(_line(header))
    file.writelines(map(_line, rows))


def read_csv(path: Path, required: Sequence[str]) -> list[Row]:
    """Blank rows are left out, and cells are trimmed. If no column is `required`, none may be there twice."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    # Above the header there may be a title, or Excel's `sep=` line.
    tops = (
        n
        for n, line in enumerate(lines[:_TITLE_ROWS])
        if all(name in _column(line) for name in required) and not _NO_HEADER.fullmatch(line.strip())
    )
    top = next(tops, 0)
    csv.field_size_limit(MAX_FILE_BYTES)
    separator = max(",;\t|", key="".join(lines[top : top + 1]).count)
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    header = list(map(_column, next(reader, [])))
    if missing := [name for name in required if name not in header]:
        found = f"its columns are {', '.join(header)[:300]}" if any(header) else "it is empty"
        raise InputError(f"{path} has no column {', '.join(missing)}; {found}")
    if twice := [name for name in required or header if name and header.count(name) > 1]:
        raise InputError(f"{path} has the column {twice[0]} twice; keep one")
    rows: list[Row] = []
    for number, cells in enumerate(reader, top + 2):
        if not any(cell.strip() for cell in cells):
            continue
        if not rows and len(cells) == len(header) + 1 and cells[-1].strip():
            header.insert(0, "")  # R's write.table gives its row names no heading
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"{path}, row {number}: it has {len(cells)} cells for {len(header)} columns")
        padded = [*map(_unguarded, cells), *[""] * len(header)]
        rows.append(Row(number, dict(zip(header, padded, strict=False))))
    return rows


def read_text(path: Path) -> str:
    """UTF-8, anything with a byte-order mark, or else Excel's Windows-1252."""
    from bs4.dammit import UnicodeDammit

    data = read_bytes(path, MAX_FILE_BYTES)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    # A NUL further on may be a model's, in a trace. Workbooks and UTF-16 with no mark have one at once.
    if "\0" in text[:_HEADER_CHARACTERS]:
        raise InputError(f"{path} is not a text file; in a spreadsheet, use Save As and choose CSV UTF-8")
    return text


def _column(heading: str) -> str:
    return "_".join(heading.lower().split())


def _line(values: Sequence[object]) -> str:
    return (",".join(map(_cell, values)) or '""') + "\n"


def _cell(value: object) -> str:
    if (value := strict(value)) is None:
        return ""
    text = guarded(value) if isinstance(value, str) else json_text(value, indent=None)
    # A semicolon or a tab separates cells in some locales, and could start a formula there.
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


def _unguarded(cell: str) -> str:
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell).strip()
