"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taskbound.cli.terminal import note
from taskbound.output.plain import plain

_SECONDS_BETWEEN_LINES = 10

Update = Callable[[int, int, str], None]


@contextmanager
def progress_bar(label: str) -> Iterator[Update]:
    """Gives a function of how many are done, of how many, and a remark."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def write_line(done: int, total: int, remark: str) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
                note(f"{label}: {done} of {total} {remark}".rstrip())
                last = time.monotonic()

        yield write_line
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    name, remarks = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[remark]}")
    )
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), remarks)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(plain(label), total=None, remark="")
        yield lambda done, total, remark: bar.update(task, completed=done, total=total, remark=remark)
