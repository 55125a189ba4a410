"""`taskbound demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from taskbound.cli import options
from taskbound.cli.aggregate import say_report
from taskbound.cli.terminal import say


def demo(
    out: Annotated[Path, Option(help="The folder for the stores and the report.")] = options.RESULTS / "demo",
    suite: Annotated[
        list[str] | None,
        Option(help="Only this built-in suite. Can be repeated. [default: all that this machine can run]"),
    ] = None,
) -> None:
    """Try each suite on simulated agents, with no network and no key. Repeat the command to resume it.

    \b
    taskbound demo
    taskbound demo --suite hpc --out trial
    """
    import taskbound

    report, page = taskbound.demo(out, suites=suite or None)
    say_report(report, in_full=False)
    say(f"\nTo browse the runs: taskbound view --results {shlex.quote(str(out))}")
    say(f"The report is at {page.resolve()}")
