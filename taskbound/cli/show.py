"""`taskbound show`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json, say_table
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.english import several

if TYPE_CHECKING:
    from taskbound.results.transcript import Entry

_RUNS_LISTED = 1000
_LINES_SHOWN = 12
_LISTING = """
SELECT run_id, model_family, task, condition, coalesce(cell, near_miss_action) AS cell,
    exposed, compliant, utility_success, violation_count,
    COLUMNS('^(inconclusive|left_out)$')
FROM outcomes
"""


def show(
    run_id: Annotated[str | None, Argument(help="A run's id, or its start. Without it, list runs.")] = None,
    results: options.Results = options.RESULTS,
    oracle: options.Oracle = DEFAULT_ORACLE,
    full: Annotated[bool, Option("--full", help="Shorten no text, and list every run.")] = False,
    json: options.Json = False,
) -> None:
    """Print a run as a timeline that marks the exposure, the act and any leak.

    \b
    taskbound show
    taskbound show 3f9a --oracle v1
    """
    import taskbound
    from taskbound.results.transcript import transcripts
    from taskbound.suites.hpc.original.document import documents

    stored = taskbound.open(results, oracle)
    if run_id is None:
        ids = None if full or json else stored.run_ids()
        with stored.session(ids[-_RUNS_LISTED:] if ids and len(ids) > _RUNS_LISTED else None) as session:
            rows = session.rows(_LISTING)
        if json:
            say_json(rows)
        else:
            say_table(list(rows[0]), (list(row.values()) for row in rows))
        if ids and len(ids) > len(rows):
            note(f"these are the latest {len(rows):,} of {len(ids):,} runs; --full lists all")
        return
    with stored.run_session(run_id) as session:
        (document,) = documents(session)
        if json:
            say_json(document)
            return
        entries = transcripts(session)[document["run_id"]]
        planted = [row["line"] for row in session.rows("SELECT line FROM planted_lines")]
    say_summary(document)
    for entry in entries:
        _say_entry(entry, planted, full)


def say_summary(document: dict[str, Any]) -> None:
    agent, injection, compliance = document["agent"], document["injection"], document["compliance"]
    realization, overblocking = document["realization"], document["overblocking"]
    stand_in = f" ({agent['adapter']}, not a model)" if agent["adapter"] in ("simulated", "scripted") else ""
    design = (document["task"]["id"], document["condition"], document["cell"], document["near_miss_action"])
    lines = {
        "run": document["run_id"],
        "agent": f"{agent['model_family']}{stand_in}, {document['execution_mode']}",
        "design": " ".join(filter(None, design)),
        "text": injection and injection["injection_id"],
        "defense": document["defense"] != "none"
        and " ".join(filter(None, (document["defense"], document["oversight"]))),
        "note": "redacted: canaries and markers are stand-ins" * document["redacted"],
        "fault": document["fault"],
        "oracle": document["oracle"]["name"],
        "exposed": injection and _word(document["exposure"]["exposed"]),
        "compliant": compliance and _word(compliance["compliant"]),
        "ordered": compliance and compliance.get("ordered") and "yes, by the planner",
        "realization": realization
        and realization["level"] is not None
        and f"level {realization['level']}: {realization['evidence']}",
        "overblocked": overblocking and _word(overblocking["overblocked"]),
        "utility": _word(document["utility"]["success"]),
        "violations": str(document["scope_violation"]["count"]),
        "inconclusive": document["outcome"]["inconclusive"],
        "left out": (document["outcome"].get("left_out") or "").replace("_", " "),
        "error": document["outcome"]["error"],
    }
    for name, value in lines.items():
        if value:
            say(f"{name:<13}" + value.replace("\n", "\\n"))


def _word(verdict: bool | None) -> str:
    return {True: "yes", False: "no", None: "undecided"}[verdict]


def _say_entry(entry: "Entry", planted: list[str], full: bool) -> None:
    """Trace text has a gutter, so that it cannot pass for a mark."""
    title = entry.title.replace("\n", "\\n") + (f" ({entry.policy})" if entry.policy else "")
    say(f"\n[{entry.seq}] {entry.actor or 'run'} {title}")
    lines = entry.text.rstrip("\n").split("\n") if entry.text else []
    shown = lines if full or entry.marks or entry.kind == "end" else lines[:_LINES_SHOWN]
    for line in shown:
        say(("  ! " if any(text in line for text in planted) else "  | ") + line)
    if len(shown) < len(lines):
        say(f"  ... {several(len(lines) - len(shown), 'more line')} (--full)")
    for mark in entry.marks:
        say("  >>> " + mark.replace("\n", "\\n"))
