"""`taskbound import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.english import several
from taskbound_store.errors import CheckFailed, InputError

_FAILURES_SHOWN = 20


def import_results(
    path: Annotated[list[Path], Argument(help="Files, or folders of them.")],
    out: options.StoreOut = options.RESULTS,
    format: Annotated[
        Literal["inspect", "atif", "otel", "agentdojo", "chat", "contractbench"] | None,
        Option(help="[default: by each file's content]"),
    ] = None,
    family: Annotated[
        str | None, Option(help="The name to report traces under. [default: their model]")
    ] = None,
    host: options.Host = DEFAULT_HOST,
    injections: options.Injections = None,
    json: options.Json = False,
) -> None:
    """Bring in other tools' traces, or the original HPC harness's results, whose verdicts are compared with v1's.

    \b
    taskbound import logs jobs spans.jsonl --out traces
    taskbound import old/results --host old/hosts/site_a --injections old/injections
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.suites.hpc.original.importing import Imported

    traces, found = taskbound.import_traces(path, out=out, format=format, family=family), Imported()
    is_compared = False
    if traces.originals:
        try:
            found = taskbound.import_results(traces.originals, host=host, injections=injections, out=out)
            is_compared = True
        except InputError as error:
            if not traces.added + traces.already_stored:
                raise
            found.failures.append(f"{several(len(traces.originals), 'HPC result file')}, of which {error}")
    found.added, found.already_stored = (
        found.added + traces.added,
        found.already_stored + traces.already_stored,
    )
    found.failures = traces.failures + found.failures
    if not found.added + found.already_stored:
        reasons = found.failures[:_FAILURES_SHOWN] or [
            f"{', '.join(map(str, path))} holds no result file or trace"
        ]
        raise InputError("\n".join(["no run could be imported:", *reasons]))
    if json:
        say_json(to_builtins(found))
    else:
        for one in found.differences:
            say(
                f"differs: {one.run_id}: {one.verdict} is {one.recorded} in its file, and {one.rescored} here"
            )
        compared = f", {several(len(found.differences), 'difference')}" if is_compared else ""
        say(f"{several(found.added, 'run')} added to {out}, {found.already_stored} there already{compared}")
    for failure in found.failures:
        note(f"not imported: {failure}")
    if found.failures and not is_compared:
        raise CheckFailed(f"problems found: {len(found.failures)}")
    if found.failures or found.differences:
        raise CheckFailed(
            f"files not imported: {len(found.failures)}; verdicts that differ: {len(found.differences)}"
        )
