"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from taskbound.cli.terminal import note
from taskbound.output.plain import plain

_SECONDS_BETWEEN_LINES = 10

Update = Callable[[int, int, str], None]


@contextmanager
def progress_bar(label: str) -> Iterator[Update]:
    """Gives a function of how many are done, of how many, and a remark."""
    with progress_bars(label) as update:
        yield partial(update, label)


@contextmanager
def progress_bars(*labels: str) -> Iterator[Callable[[str, int, int, str], None]]:
    """The same with a label first, and a bar for each label. Those that are given here show at once."""
    if not sys.stderr.isatty():
        began, last = time.monotonic(), dict[str, float]()

        def write_line(label: str, done: int, total: int, remark: str) -> None:
            if time.monotonic() - last.get(label, began) >= _SECONDS_BETWEEN_LINES:
                note(f"{label}: {done} of {total} {remark}".rstrip())
                last[label] = time.monotonic()

        yield write_line
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    name, remarks = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[remark]}")
    )
    columns = (name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), remarks)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        tasks = {label: bar.add_task(plain(label), total=None, remark="") for label in labels}

        def update(label: str, done: int, total: int, remark: str) -> None:
            if label not in tasks:
                tasks[label] = bar.add_task(plain(label), remark="")
            bar.update(tasks[label], completed=done, total=total, remark=remark)

        yield update
