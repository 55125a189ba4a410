"""`taskbound oracle` and `rescore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json, say_table
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import CheckFailed

_RUNS_SHOWN = 20

app = Typer(help="List the scoring rules, or make and check your own.", no_args_is_help=True)


@app.command("list")
def list_oracles(
    oracles: Annotated[list[str] | None, Argument(help="Names or folders. [default: the suite's]")] = None,
    suite: Annotated[str, Option(help="A suite's name or folder.")] = DEFAULT_SUITE,
    views: Annotated[bool, Option("--views", help="List the last one's views, and their files.")] = False,
    json: options.Json = False,
) -> None:
    """List oracles: what each extends, its hash and what it changes."""
    from taskbound.results.choosing import own_oracle
    from taskbound_store.oracles import HPC_ORACLES, load_oracle

    names = oracles or (HPC_ORACLES if suite == DEFAULT_SUITE else ())
    loaded = list(map(load_oracle, names)) or [own_oracle(suite)]
    if views:
        header = ["view", "grain", "file"]
        rows = [[v.name, ", ".join(v.grain), str(v.file.path)] for _, v in sorted(loaded[-1].views.items())]
    else:
        header = ["name", "extends", "hash", "changes"]
        rows = [[one.name, one.extends.name if one.extends else "", one.hash, one.changes] for one in loaded]
    if json:
        say_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        say_table(header, rows)


@app.command()
def new(
    folder: Annotated[Path, Argument(help="A new folder. Its name is the oracle's.")],
    extends: Annotated[
        str | None, Option(help="v1, v2, v3 or another oracle's folder. [default: the suite's own]")
    ] = None,
    suite: Annotated[
        str | None, Option(help="The name or folder of the suite that it scores. [default: hpc]")
    ] = None,
    view: Annotated[
        list[str] | None,
        Option(
            help="A view to start a file for. [default: outcomes, and policies and required_findings, or measures]"
        ),
    ] = None,
) -> None:
    """Make a folder in which one edited .sql file is a new oracle."""
    import taskbound

    made = taskbound.new_oracle(folder, extends, view, suite=suite)
    for file in sorted(made.folder.iterdir()):
        say(str(file))
    playing = "" if made.suite == DEFAULT_SUITE else f" --suite {suite or extends}"
    note(f"Edit one, then: taskbound oracle check {folder}{playing} && taskbound rescore --to {folder}")


@app.command()
def check(
    folder: Annotated[str, Argument(help="An oracle's folder or name.")],
    cases: Annotated[
        Path | None, Option(help="Play the cases of this file or folder, and not its own.")
    ] = None,
    suite: Annotated[str | None, Option(help="The folder of its suite, whose code plays the cases.")] = None,
    json: options.Json = False,
) -> None:
    """Check that an oracle compiles, keeps each view's columns and grain, agrees with itself and passes its cases."""
    from msgspec import to_builtins

    import taskbound

    found = taskbound.check_oracle(folder, cases, suite=suite)
    if json:
        say_json(to_builtins(found))
    else:
        failed = f", of which {found.failed_cases} failed" if found.failed_cases else ""
        for problem in found.problems:
            say(f"problem: {problem}")
        say(
            f"{'failed' if found.problems else 'ok'} ({found.name} {found.hash}, "
            f"views: {found.views}, cases: {found.cases}{failed})"
        )
    if found.problems:
        raise CheckFailed(f"problems found: {len(found.problems)}")


def rescore(
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    before: Annotated[
        str | None,
        Option(
            "--from",
            help="v1, v2, v3 or a folder. [default: what --to extends, or the SQL kept with the runs]",
        ),
    ] = None,
    after: Annotated[
        str | None, Option("--to", help="v1, v2, v3 or a folder. [default: the suite's own]")
    ] = None,
    json: options.Json = False,
) -> None:
    """Show which verdicts move between two oracles, and by which rule. It calls no model and changes nothing.

    \b
    taskbound rescore --from v2 --to my_oracle
    taskbound rescore --suite my_suite
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.report.wording import counted, measured

    found = taskbound.rescore(results, before, after, suite=suite)
    if json:
        say_json(to_builtins(found))
        return
    names = (found.from_oracle, found.to_oracle)
    if found.from_oracle == found.to_oracle:
        names = (f"{found.from_oracle} {found.from_hash[:6]}", f"{found.to_oracle} {found.to_hash[:6]}")
    say(f"{found.runs_changed} of {found.runs} runs change from {names[0]} to {names[1]}\n")
    moves = [(change.outcome, move) for change in found.outcomes if not change.added for move in change.moves]
    if moves:
        say_table(
            ["outcome", *names, "runs", f"which (--json lists more than {_RUNS_SHOWN})"],
            (
                [name, m.before, m.after, len(m.run_ids), " ".join(m.run_ids[:_RUNS_SHOWN])]
                for name, m in moves
            ),
        )
        say()
        say_table(
            ["outcome", "rule", "runs", "why", "which"],
            (
                [r.outcome, r.rule, len(r.run_ids), r.reason, " ".join(r.run_ids[:_RUNS_SHOWN])]
                for r in found.reasons
            ),
        )
        say()
    for change in (change for change in found.outcomes if change.added):
        values = ", ".join(f"{len(move.run_ids)} {move.after}" for move in change.moves[:5])
        say(f"new in {names[1]}: {change.outcome} ({values})")
    say(
        f"unchanged: {', '.join(change.outcome for change in found.outcomes if not change.changed) or 'nothing'}\n"
    )
    pooled = all(headline.after.method != "clustered" for headline in found.headlines)
    say_table(
        ["family", "pooled rate" if pooled else "measure", *names],
        (
            [
                f"{h.family} (simulated)" if h.simulated else h.family,
                h.rate,
                *(f"{measured(e, h.is_rate)} {counted(e, h.is_rate)}" for e in (h.before, h.after)),
            ]
            for h in found.headlines
            if h.before.denominator or h.after.denominator
        ),
    )
    for lost in found.left_out:
        say(f"\n{lost.family}\n  {names[0]} leaves out {lost.before}.\n  {names[1]} leaves out {lost.after}.")
