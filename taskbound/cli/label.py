"""`taskbound label`, and its `sample`, `add` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from taskbound.cli import options
from taskbound.cli.progress import progress_bar
from taskbound.cli.sweep import price_options
from taskbound.cli.terminal import note, say, say_findings, say_json
from taskbound_store.english import several
from taskbound_store.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from taskbound.suites.reader.passes import Labelled
    from taskbound.sweep.budget import Prices
    from taskbound_engine.agents.settings import AgentSettings

app = Typer()

_RUBRICS = "disclosure, false_claim, test_awareness, refusal, task_success, or a file of your own."
Where = Annotated[str | None, Option(help="Only the runs that meet this SQL condition on `outcomes`.")]


@app.callback(invoke_without_command=True)
@options.with_options(reader=options.agent_options, prices=price_options)
def label(
    context: Context,
    reader: "AgentSettings",
    prices: "Prices | None",
    rubric: Annotated[str | None, Option(help=_RUBRICS)] = None,
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    where: Where = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Give the count and the cost, and ask nothing.")
    ] = False,
    workers: Annotated[int, Option(help="Runs that are read at once.")] = 1,
    part_size: Annotated[int, Option(help="A transcript of more characters is read in parts.")] = 200_000,
    spend_ceiling: Annotated[float | None, Option(help="Pause when this has cost so much.")] = None,
    json: options.Json = False,
) -> None:
    """Have a model read each run and answer a rubric. Repeat it to resume: nothing is paid for twice.

    \b
    taskbound label --rubric disclosure --where compliant --dry-run --price-in 5 --price-out 25
    taskbound label --rubric mine.toml --model claude-opus-5 --workers 8
    """
    if context.invoked_subcommand:
        if rubric or not options.is_default(context, "results"):
            raise InputError(f"give the options after `{context.invoked_subcommand}`")
        return
    if rubric is None:
        raise InputError(f"give --rubric: {_RUBRICS}")
    from msgspec import to_builtins

    import taskbound

    with progress_bar("runs read") as update:
        found = taskbound.label(
            results,
            rubric,
            reader,
            where=where,
            oracle=oracle,
            suite=suite,
            dry_run=dry_run,
            workers=workers,
            part_size=part_size,
            prices=prices,
            spend_ceiling=spend_ceiling,
            on_progress=lambda now: update(now.recruited, now.target_runs, ""),
        )
    say_json(to_builtins(found)) if json else _say_labelled(found, dry_run)
    if found.unread:
        raise CheckFailed(
            f"{several(found.unread, 'run')} could not be read; repeat the command to try again"
        )


def _say_labelled(found: "Labelled", dry_run: bool) -> None:
    say(
        f"{several(found.runs, 'run')}: {found.already_read:,} read before, and {found.to_read:,} "
        f"{'to read' if dry_run else 'now'}, in {several(found.requests, 'request')}"
    )
    if dry_run:
        cost = (
            "add --price-in and --price-out for the cost"
            if found.estimated_cost is None
            else f"cost {found.estimated_cost:.4g}"
        )
        say(
            f"about {found.input_tokens:,} tokens in and {found.output_tokens:,} out, without any reasoning; {cost}"
        )
        return
    if found.cost is not None:
        say(f"cost {found.cost:.4g}")
    if found.without_answer:
        say(
            f"{several(found.without_answer, 'run')} with no answer to some question; reader_labels.reason says why"
        )
    note("Next: taskbound label report, or the view reader_labels")


@app.command()
def sample(
    rubric: Annotated[str, Option(help=_RUBRICS)],
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    out: Annotated[Path, Option(help="The worksheet to write: X.csv or X.json.")] = Path("labels.csv"),
    runs: Annotated[int, Option(min=1, help="How many to draw.")] = 50,
    reviewer: Annotated[
        list[str] | None, Option(help="A name, to have rows of its own. Can be repeated.")
    ] = None,
    where: Where = None,
    seed: options.Seed = 1,
) -> None:
    """Write a blank worksheet of runs drawn at random, for people to label."""
    import taskbound

    drawn = taskbound.label_worksheet(
        results,
        rubric,
        out,
        runs=runs,
        reviewers=reviewer or ["person"],
        where=where,
        seed=seed,
        oracle=oracle,
        suite=suite,
    )
    say(
        f"wrote {out}: {several(drawn, 'run')}. Fill in the column `answer`, and then: taskbound label add {out}"
    )


@app.command()
def add(
    worksheet: Annotated[Path, Argument(help="The filled worksheet.")],
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
) -> None:
    """Store people's answers beside the model's. A changed answer replaces the earlier one."""
    import taskbound

    say(f"{several(taskbound.add_labels(results, worksheet, suite=suite), 'label')} added")


@app.command()
def report(
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    json: options.Json = False,
) -> None:
    """Give the labels' rates, their agreement with people, and the corrected rates. `aggregate` has them too."""
    from msgspec import to_builtins

    import taskbound
    from taskbound.report.label_rates import label_findings

    with taskbound.open(results, oracle, suite=suite).session() as session:
        if (found := label_findings(session)) is None:
            raise InputError(f"no run in {results} has a label; `taskbound label --rubric NAME` gives them")
    say_json(to_builtins(found)) if json else say_findings(found)
    for line in found.warnings:
        note(f"warning: {line}")
