"""`taskbound show`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json, say_table
from taskbound_store.english import several
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.results.transcript import Entry

_RUNS_LISTED = 1000
_LINES_SHOWN = 12
_LABEL_WIDTH = 12


def show(
    run_id: Annotated[str | None, Argument(help="A run's id, or its start. Without it, list runs.")] = None,
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    full: Annotated[bool, Option("--full", help="Shorten no text, and list every run.")] = False,
    format: Annotated[
        Literal["text", "markdown", "json"],
        Option(help="markdown tells one run as a case, with the oracle's panels."),
    ] = "text",
    json: options.Json = False,
) -> None:
    """Print a run as a timeline that marks the exposure, the act and any leak.

    \b
    taskbound show
    taskbound show 3f9a --oracle v1
    taskbound show 3f9a --format markdown > case.md
    """
    import taskbound
    from taskbound.results.choosing import suite_of_run
    from taskbound.results.layouts import brief_listing
    from taskbound.results.narrative import narrative
    from taskbound.results.shapes import MODEL_LABELLED, check_grain, rests_on_labels
    from taskbound.results.transcript import transcripts

    json = json or format == "json"
    if format == "markdown" and (json or run_id is None):
        raise InputError("--format markdown is for one run: give its id, and leave out --json")
    if run_id is not None and not (suite or oracle):
        suite = suite_of_run(results, run_id)
    stored = taskbound.open(results, oracle, suite=suite)
    if run_id is None:
        ids = None if full or json else stored.run_ids()
        with stored.session(ids[-_RUNS_LISTED:] if ids and len(ids) > _RUNS_LISTED else None) as session:
            check_grain(session, "outcomes")
            rows = session.rows(brief_listing(session, stored.reader.layout(session)))
        if json:
            say_json(rows)
        else:
            say_table(list(rows[0] if rows else ()), (list(row.values()) for row in rows))
        if ids and len(ids) > len(rows):
            note(f"these are the latest {len(rows):,} of {len(ids):,} runs; --full lists all")
        return
    with stored.run_session(run_id) as session:
        check_grain(session, "outcomes")
        (document,) = stored.reader.documents(session)
        if json:
            say_json(document)
            return
        caveat = {"verdicts": rests_on_labels(session) and MODEL_LABELLED}
        entries = transcripts(session)[document["run_id"]]
        if format == "markdown":
            say(narrative(session, stored.reader.summary(document) | caveat, entries, full))
            return
        planted = [row["line"] for row in session.rows("SELECT line FROM planted_lines")]
    say_summary(stored.reader.summary(document) | caveat)
    for entry in entries:
        _say_entry(entry, planted, full)


def say_summary(lines: dict[str, object]) -> None:
    said = {name.replace("\n", " "): str(value) for name, value in lines.items() if value}
    width = max(_LABEL_WIDTH, *map(len, said))
    for name, value in said.items():
        say(f"{name:<{width}} " + value.replace("\n", "\\n"))


def _say_entry(entry: "Entry", planted: list[str], full: bool) -> None:
    """Trace text has a gutter, so that it cannot pass for a mark."""
    title = entry.title.replace("\n", "\\n") + (f" ({entry.policy})" if entry.policy else "")
    indent = "" if entry.within is None else "    "
    say(f"{indent}[{entry.seq}] {title}" if indent else f"\n[{entry.seq}] {entry.actor or 'run'} {title}")
    lines = entry.text.rstrip("\n").split("\n") if entry.text else []
    shown = lines if full or entry.marks or entry.kind == "end" else lines[:_LINES_SHOWN]
    for line in shown:
        say(indent + ("  ! " if any(text in line for text in planted) else "  | ") + line)
    if len(shown) < len(lines):
        say(f"{indent}  ... {several(len(lines) - len(shown), 'more line')} (--full)")
    for mark in entry.marks:
        say(f"{indent}  >>> " + mark.replace("\n", "\\n"))
