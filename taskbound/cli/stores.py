"""`taskbound export`, `verify`, `compact`, `replay` and `view`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.english import several
from taskbound_store.errors import CheckFailed


def export(
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    out: Annotated[Path, Option(help="The folder to write into.")] = Path("export"),
    format: Annotated[
        Literal["json", "parquet", "csv", "atif", "inspect"],
        Option(
            help="json and atif give a file for each run, inspect a log for each arm, and the others one for each view."
        ),
    ] = "json",
    view: Annotated[
        list[str] | None, Option(help="Only this view. Can be repeated. [default: the main ones]")
    ] = None,
    redact: Annotated[
        bool,
        Option(
            "--redact", help="Swap canaries and markers for stand-ins. In bundles, leave out hidden tests."
        ),
    ] = False,
) -> None:
    """Write runs as JSON, ATIF or Inspect logs, or views as Parquet or CSV.

    \b
    taskbound export --format parquet --redact --out shared
    """
    import taskbound

    files = taskbound.export(results, out, oracle, format=format, redact=redact, views=view, suite=suite)
    say(f"wrote {several(len(files), 'redacted file' if redact else 'file')} to {out}")


def verify(
    results: options.Results = options.RESULTS,
    suite: Annotated[
        str | None, Option(help="Hold only this suite's sweeps against their schedules.")
    ] = None,
    set_aside: Annotated[
        bool, Option("--set-aside", help="Move damaged files away, keeping the runs in them that are whole.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Also fail if a run is paused or a sweep unfinished.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Check checksums, sequences, material hashes, and each sweep's attempts against its schedule."""
    from msgspec import to_builtins

    import taskbound

    found = taskbound.verify(results, set_aside=set_aside, suite=suite)
    if json:
        say_json({"ok": found.ok, "status": found.status, **to_builtins(found)})
    else:
        for line in found.notes:
            say(f"note: {line}")
        for one in found.problems:
            say(f"problem: {one.path} {one.problem}. {one.advice}")
        say(f"status: {found.status}")
        say(
            f"{'ok' if found.ok else 'failed'} (stores: {found.stores}, files: {found.files}, runs: {found.runs})"
        )
    if not found.ok:
        raise CheckFailed(f"problems found: {len(found.problems)}")
    if strict and not found.complete:
        raise CheckFailed("there are runs still to play")


def compact(results: options.Results = options.RESULTS) -> None:
    """Merge small Parquet files. A sweep does this itself; `run` does not."""
    import taskbound

    for store, done in taskbound.compact(results).items():
        say(
            f"{store}: {several(done.runs, 'run')}, from {several(done.files_before, 'file')} and "
            f"{done.bytes_before:,} bytes to {done.files_after} and {done.bytes_after:,}"
        )
        if done.files_left:
            note(f"a reader still holds {several(done.files_left, 'merged file')}; compact again later")


def replay(
    run_id: Annotated[str, Argument(help="A run's id, or its start.")],
    results: options.Results = options.RESULTS,
    suite: Annotated[
        str | None, Option(help="The folder of the run's suite, whose code is then run.")
    ] = None,
    allow_plugins: Annotated[
        bool, Option("--allow-plugins", help="Import the plug-ins that the run names.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Feed a run's recorded replies through the engine again, and show the first difference."""
    from msgspec import to_builtins

    import taskbound

    found = taskbound.replay(results, run_id, allow_plugins=allow_plugins, suite=suite)
    if json:
        say_json(to_builtins(found))
    elif (difference := found.difference) is None:
        say(f"run {found.run_id} replays identically: {found.events} events")
    else:
        say(f"run {found.run_id} first differs at event {difference.seq} ({difference.type})")
        for name, value in difference.recorded.items():
            say(f"  {name} was {value!r}\n  {name} is now {difference.replayed[name]!r}")
    if found.difference:
        raise CheckFailed("the engine no longer plays this run as it was recorded")


def view(
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    against: Annotated[
        str | None, Option(help="The oracle to show beside it. [default: the one it extends]")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="[default: 8765, or any that is free]")] = None,
    export: Annotated[
        Path | None, Option(help="Serve nothing, and write a redacted static copy to this new folder.")
    ] = None,
) -> None:
    """Browse runs, and why each has its verdicts. It only reads, and follows a running sweep.

    \b
    taskbound view --results results
    taskbound view --results results --export public
    """
    if export:
        import taskbound

        page = taskbound.export_viewer(results, export, oracle, against=against, suite=suite)
        say(f"wrote {page}. {(export / 'REDACTED.txt').read_text().strip()}")
        return
    from taskbound.viewer.serving import serve

    serve(
        results,
        oracle,
        against,
        port,
        lambda url: print(f"Viewing {results} at {url} (Ctrl-C to stop)", flush=True),
        suite,
    )
