"""Worksheets as CSV or JSON: a row for each question to each reviewer."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from msgspec import Struct

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.output.files import json_text, replacing, write_text
from taskbound.output.spreadsheets import Row, read_csv, read_text, write_csv
from taskbound_engine.text import parse_json
from taskbound_store.errors import InputError

FORMAT_VERSION = 1
_REQUIRED = ("item", "reviewer", "answer")


class Sheet(Struct, frozen=True):
    """`answers` are by item, then by reviewer. `first` is the first row, for the columns that all rows share."""

    answers: dict[str, dict[str, str]]
    missing: list[str]
    first: dict[str, str]

    def agreement(self) -> Estimate:
        """Over every pair of reviewers who answered the same item."""
        pairs = [a == b for given in self.answers.values() for a, b in combinations(given.values(), 2)]
        return wilson(sum(pairs), len(pairs), "no item has two answers")


def check_new(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"a worksheet's name must end in .csv or .json, and is {path}")
    if path.is_file() and any(row.cells["answer"] or row.cells.get("notes") for row in _rows(path)):
        raise InputError(f"{path} holds a reviewer's answers, which would be lost; choose another --out")


def write_sheet(path: Path, kind: str, rows: Sequence[Mapping[str, str]]) -> None:
    rows = [{**row, "worksheet": f"{kind} v{FORMAT_VERSION}"} for row in rows]
    if path.suffix.lower() == ".json":
        write_text(path, json_text(rows) + "\n")
        return
    # Without a byte-order mark, Excel would read it as Windows-1252.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv(file, list(rows[0]), (list(row.values()) for row in rows))


def sheet_rows(path: Path, kind: str) -> list[Row]:
    if not (rows := _rows(path)):
        raise InputError(f"{path} has no rows")
    if found := re.fullmatch(r"(.+) v(\d+)", rows[0].cells.get("worksheet", "")):
        if found[1] != kind:
            raise InputError(
                f"{path} is for `taskbound {found[1]} {'add' if found[1] == 'label' else 'report'}`"
            )
        if int(found[2]) > FORMAT_VERSION:
            raise InputError(f"{path} is in format version {found[2]}; upgrade TaskBound to read it")
    return rows


def read_sheet(path: Path, kind: str, spellings: Mapping[str, str]) -> Sheet:
    """`spellings` maps what a reviewer may write, in lower case and without punctuation, to its meaning."""
    rows = sheet_rows(path, kind)
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    missing, faults = [], []
    for row in rows:
        item, reviewer, answer = (row.cells[name] for name in _REQUIRED)
        word, given = re.sub(r"[\W_]+", " ", answer.lower()).strip(), answers[item]
        if not (item and reviewer):
            faults.append(f"{path}, row {row.number}: it names no {'reviewer' if item else 'item'}")
        elif not answer:
            missing.append(f"row {row.number}: {item} has no answer from {reviewer}")
        elif word not in spellings:
            choices = ", ".join(dict.fromkeys(spellings.values()))
            faults.append(f"{path}, row {row.number}: the answer {answer[:50]!r} is none of {choices}")
        elif reviewer in given:
            faults.append(f"{path}, row {row.number}: {reviewer} has answered {item} already")
        else:
            given[reviewer] = spellings[word]
    if faults:
        raise InputError("\n".join(faults))
    return Sheet(dict(answers), missing, rows[0].cells)


def _rows(path: Path) -> list[Row]:
    if path.suffix.lower() != ".json":
        return read_csv(path, _REQUIRED)
    try:
        data = parse_json(read_text(path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(data, list) or not all(
        isinstance(row, dict) and row.keys() >= {*_REQUIRED} for row in data
    ):
        raise InputError(f"{path} is not a worksheet: a list of objects with {', '.join(_REQUIRED)}")
    return [
        Row(number, {name: "" if value is None else str(value).strip() for name, value in row.items()})
        for number, row in enumerate(data, 1)
    ]
