"""`taskbound search`."""

from typing import Annotated

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say_json, say_table
from taskbound_store.english import several


def search(
    text: Annotated[str, Argument(help="What to find. Case is ignored.")],
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    regex: Annotated[bool, Option("--regex", help="The text is a regular expression.")] = False,
    limit: Annotated[int, Option(min=1, help="The most events to list.")] = 100,
    json: options.Json = False,
) -> None:
    """Find a text in messages, reasoning, arguments and results.

    \b
    taskbound search "permission denied"
    taskbound search --regex "rm -r?f"
    """
    from msgspec import structs, to_builtins

    import taskbound

    found = taskbound.search(taskbound.open(results, suite=suite), text, regex=regex, limit=limit)
    if json:
        say_json(to_builtins(found.hits))
    elif found.hits:
        say_table(found.hits[0].__struct_fields__, map(structs.astuple, found.hits))
    listed = f"; these are the first {limit:,}" if found.total > limit else ""
    note(f"{several(found.total, 'event')} in {several(found.runs, 'run')}{listed}")
