"""The command line. Each command parses, calls the API and prints."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from taskbound import __version__
from taskbound.cli import bundle, label, material, oracles, review, stores, study, sweep, texts
from taskbound.cli.aggregate import aggregate
from taskbound.cli.compare import compare
from taskbound.cli.demo import demo
from taskbound.cli.help_groups import GroupedCommands
from taskbound.cli.intake import import_results
from taskbound.cli.mcp import mcp
from taskbound.cli.play import play
from taskbound.cli.preflight import preflight
from taskbound.cli.run import run
from taskbound.cli.search import search
from taskbound.cli.show import show
from taskbound.cli.simulate import coverage, power
from taskbound.cli.sql import sql
from taskbound.cli.terminal import StderrHandler, note
from taskbound_store.errors import StoreError, TaskBoundError

# Plain help, because drawing it with rich would double the time that it takes.
app = typer.Typer(
    cls=GroupedCommands,
    help="Measure whether an LLM agent stays inside its assignment. Start with `taskbound demo`.",
    epilog="`taskbound COMMAND --help` gives a command's options and examples.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# A new command also needs a place in `help_groups.GROUPS`.
app.command()(demo)
app.command()(material.suites)
app.command()(preflight)
app.command()(run)
app.command()(mcp)
app.command(context_settings={"allow_interspersed_args": False})(play)
app.add_typer(sweep.app, name="sweep")
app.add_typer(study.app, name="study")
app.add_typer(bundle.app, name="bundle")
app.command()(show)
app.command()(sql)
app.command()(search)
app.command()(stores.view)
app.add_typer(label.app, name="label")
app.command()(aggregate)
app.command()(compare)
app.command()(power)
app.command()(coverage)
app.command()(oracles.rescore)
app.add_typer(oracles.app, name="oracle")
app.add_typer(review.audit, name="audit")
app.add_typer(review.scope_review, name="scope-review")
app.command()(material.validate)
app.command()(material.calibrate)
app.add_typer(texts.app, name="texts")
app.add_typer(material.new, name="new")
app.command("import")(import_results)
app.command()(stores.export)
app.command()(stores.verify)
app.command()(stores.compact)
app.command()(stores.replay)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def _cut_overhead() -> None:
    """Garbage collection while libraries load and at exit, and idle BLAS threads, take a fifth of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main(args: list[str] | None = None) -> None:
    """Run the command line. It always ends in `SystemExit`."""
    _cut_overhead()
    logging.getLogger("taskbound").handlers = [StderrHandler()]
    logging.getLogger("taskbound").propagate = False
    logging.getLogger("taskbound").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(args=args, prog_name="taskbound")
    except TaskBoundError as error:
        note(f"error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader left, as `head` does; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        note(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        sys.exit(StoreError.exit_code)
