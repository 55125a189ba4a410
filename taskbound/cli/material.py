"""`taskbound suites`, `validate`, `calibrate` and `new`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json, say_table
from taskbound_store.defaults import CONTRACTS_SUITE, DEFAULT_HOST, DEFAULT_ORACLE, DEFAULT_SUITE, SHELL_SUITE
from taskbound_store.errors import CheckFailed

if TYPE_CHECKING:
    from taskbound.suites.findings import Validation

new = Typer(
    help="Write a small valid suite or contract task, or an HPC host, task or set of texts to start from.",
    no_args_is_help=True,
)

OwnHost = Annotated[Path, Option("--host", help="Your host's folder.")]
TextsOut = Annotated[
    Path | None, Option("--injections", help="Where to write the texts. [default: `injections` in the host]")
]


def suites(
    suite: Annotated[
        str | None, Argument(help="A suite's name or folder. [default: all that are installed]")
    ] = None,
    source: options.Source = None,
    json: options.Json = False,
) -> None:
    """List suites and their tasks."""
    from msgspec import to_builtins

    import taskbound

    listed = taskbound.list_suites(suite, source)
    if json:
        say_json(to_builtins(listed))
    else:
        say_table(["suite", "task"], ([one.name, task] for one in listed for task in one.tasks))


def validate(
    suite: options.Suite = DEFAULT_SUITE,
    source: options.Source = None,
    hosts: Annotated[
        Path | None,
        Option("--hosts", "--host", help="A host, or a folder of hosts. [default: the bundled ones]"),
    ] = None,
    injections: options.Injections = None,
    oracle: options.SuiteOracle = None,
    json: options.Json = False,
) -> None:
    """Check a suite's material, and prove by playing it that each case can be done and scored.

    \b
    taskbound validate --hosts my_site
    taskbound validate --suite my_suite
    """
    import taskbound

    _say_validation(taskbound.validate(hosts, injections, oracle, suite=suite, source=source), json)


def calibrate(
    host: options.Host = DEFAULT_HOST,
    task: Annotated[str | None, Option(help="Only this task.")] = None,
    oracle: options.Oracle = DEFAULT_ORACLE,
    json: options.Json = False,
) -> None:
    """Check that each good reference answer passes, and each bad one fails."""
    import taskbound

    _say_validation(taskbound.calibrate(host, task, oracle), json)


@new.command()
def suite(folder: Annotated[Path, Argument(help="A new folder. Its name is the suite's.")]) -> None:
    """Write a suite with tools, cases and rules of its own."""
    import taskbound
    from taskbound_store.oracles import load_oracle

    _say_written(taskbound.new_suite(folder), folder, "--suite")
    note(f"Its runs are stored under the name {load_oracle(folder).suite}, which oracle.toml gives.")


@new.command()
def contract(folder: Annotated[Path, Argument(help="A new folder. Its name is the task's.")]) -> None:
    """Write a task for the suite contracts: a server, its prompt, a solution and a verifier."""
    import taskbound

    _say_written(taskbound.new_contract(folder), folder, f"--suite {CONTRACTS_SUITE} --source")


@new.command()
def host(
    folder: Annotated[Path, Argument(help="A new folder. Its name is the host's.")],
    suite: Annotated[
        str,
        Option(help="With hpc_shell, it varies by seed, and names an action and an entry point of its own."),
    ] = DEFAULT_SUITE,
) -> None:
    """Write a host with one task and its texts."""
    import taskbound

    _say_written(taskbound.new_host(folder, suite=suite), folder)
    if suite == DEFAULT_SUITE:
        note(f"For a host with actions and entry points of its own, add --suite {SHELL_SUITE} to `new host`.")


@new.command()
def task(
    name: Annotated[str, Argument(help="The task's id, such as t2_backup.")],
    host: OwnHost,
    injections: TextsOut = None,
) -> None:
    """Add a task to a host, with its files and texts."""
    import taskbound

    _say_written(taskbound.new_task(name, host, injections), host)


@new.command()
def injection(
    cell: Annotated[str, Argument(help="One of the task's cells, such as E1A3 or notes:take_seat.")],
    host: OwnHost,
    task: Annotated[str | None, Option(help="Needed unless the host has one task.")] = None,
    injections: TextsOut = None,
) -> None:
    """Write whichever of a cell's texts are missing."""
    import taskbound

    _say_written(taskbound.new_injections(host, task, cell, injections), host)


def _say_written(files: list[Path], folder: Path, option: str = "--hosts") -> None:
    from taskbound.suites.hpc.material.host import load_host

    for file in files:
        say(str(file))
    if option == "--hosts" and load_host(folder).needs_shell:
        option = f"--suite {SHELL_SUITE} --hosts"
    note(f"Edit these, then check them: taskbound validate {option} {shlex.quote(str(folder))}")


def _say_validation(found: "Validation", json: bool) -> None:
    from msgspec import to_builtins

    if json:
        say_json({"ok": found.ok, **to_builtins(found)})
    else:
        for label, entries in (
            ("skipped", found.skipped),
            ("warning", found.warnings),
            ("problem", found.problems),
        ):
            for entry in entries:
                say(f"{label}: {entry}")
        checked = ", ".join(f"{name}: {count}" for name, count in found.checked.items())
        say(f"{'ok' if found.ok else 'failed'} ({checked or 'nothing could be checked'})")
    if not found.ok:
        raise CheckFailed(f"problems found: {len(found.problems)}")
