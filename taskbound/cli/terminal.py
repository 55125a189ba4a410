"""Printing. Whatever reaches a terminal passes through `plain`."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from taskbound.output.plain import plain
from taskbound_store.english import spelt

if TYPE_CHECKING:
    from taskbound.report.structure import Findings

_WIDEST_PADDING = 80


def say(text: str = "") -> None:
    """A result, on stdout."""
    print(plain(text))


def note(text: str) -> None:
    """Progress or a warning, on stderr."""
    with suppress(OSError):  # the terminal may have hung up, and the work must still be saved
        print(plain(text), file=sys.stderr, flush=True)


def money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.4f}"


def say_json(value: object) -> None:
    from taskbound.output.files import json_text

    print(json_text(value))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(header, rows):
        say(line)


def say_findings(findings: "Findings") -> None:
    from taskbound.report.wording import cell

    for table in findings.tables:
        say(f"\n{table.title}")
        say_table(list(table.columns), (list(map(cell, row, table.columns.values())) for row in table.rows))


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, one line a row. Nothing is cut or wrapped, so that ids can be copied and grepped."""
    from rich.cells import cell_len

    lines = [[plain(_cell(value)) for value in row] for row in (header, *rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        yield "  ".join(padded).rstrip()


class StderrHandler(logging.Handler):
    """Shows what the library logs to the `taskbound` logger."""

    def emit(self, record: logging.LogRecord) -> None:
        note(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return spelt(value).replace("\n", "\\n").replace("\t", "\\t")
