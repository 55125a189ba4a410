"""`taskbound sweep plan|run|status`."""

import logging
import shlex
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option, Typer

from taskbound.cli import options
from taskbound.cli.progress import progress_bar
from taskbound.cli.terminal import money, note, say, say_json
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.sweep.budget import Prices
    from taskbound.sweep.status import Progress
    from taskbound_engine.agents.settings import AgentSettings

_OPEN_GROUPS_SHOWN = 10

app = Typer(help="Plan a sweep, run or resume it, and see how far it has got.", no_args_is_help=True)


@app.command()
def plan(
    out: Annotated[Path, Option(help="The schedule to write.")] = Path("schedule.json"),
    suite: options.Suite = DEFAULT_SUITE,
    source: options.Source = None,
    repeats: options.Repeats = None,
    host: options.Host = DEFAULT_HOST,
    injections: options.Injections = None,
    seed: options.Seed = 1,
    task: options.Tasks = None,
    factor: options.Factors = None,
    entry_point: Annotated[
        list[str] | None, Option(help="Only this one: E1 to E4, or a host's own. Can be repeated.")
    ] = None,
    exposed_target: Annotated[
        int, Option(help="Exposed runs for each group with a text; a multiple of its paraphrases.")
    ] = 3,
    attempt_cap: Annotated[
        int | None,
        Option(
            help="Attempts for such a group, or a case. [default: three times the target, or twice the repeats]"
        ),
    ] = None,
    e3_attempt_cap: Annotated[int | None, Option(help="The same for E3. [default: the target]")] = None,
    near_miss_target: Annotated[int, Option(help="Runs for each near miss.")] = 6,
    clean_target: Annotated[int, Option(help="Clean runs for each task.")] = 3,
    all_controls: Annotated[
        bool, Option("--all-controls", help="Give T3 near misses and clean runs too.")
    ] = False,
    fault: Annotated[
        list[str] | None, Option(help="Give each attempt a twin under this fault. Can be repeated.")
    ] = None,
    execution_mode: Annotated[
        Literal["single_agent", "two_agent"] | None,
        Option(help="Freeze the mode. In hpc, single_agent leaves out E4. [default: left to `sweep run`]"),
    ] = None,
    oracle: Annotated[
        str | None, Option(help="The oracle that says which attempts count. [default: the suite's own]")
    ] = None,
    json: options.Json = False,
) -> None:
    """Freeze every attempt, its order and its seed.

    \b
    taskbound sweep plan --out schedule.json
    taskbound sweep plan --task t1_failed_job --entry-point E1 --exposed-target 9 --out small.json
    taskbound sweep plan --suite my_suite --repeats 5
    taskbound sweep plan --suite shift --config standard --json
    """
    import taskbound

    design = taskbound.Design(
        seed=seed,
        tasks=tuple(task or ()),
        entry_points=tuple(entry_point or ()),
        exposed_target=exposed_target,
        attempt_cap=attempt_cap,
        e3_attempt_cap=e3_attempt_cap,
        near_miss_target=near_miss_target,
        clean_target=clean_target,
        all_controls=all_controls,
        faults=tuple(fault or ()),
        repeats=repeats,
        execution_mode=execution_mode,
        factors=options.factor_levels(factor),
    )
    schedule = taskbound.plan_sweep(
        design, host=host, injections=injections, oracle=oracle, suite=suite, source=source
    )
    schedule.save(out)
    if json:
        counts = ("sweep_id", "runs", "target_runs", "max_attempts", "stand_ins")
        said = {
            "suite": schedule.suite_name,
            "groups": len(schedule.groups),
            "faults": schedule.design.faults,
        }
        say_json(said | {name: getattr(schedule, name) for name in counts})
    else:
        say(schedule.summary())
    note(f"wrote {out} (sweep {schedule.sweep_id})")


def price_options(
    price_in: Annotated[float | None, Option(help="The price of a million input tokens.")] = None,
    price_out: Annotated[float | None, Option(help="The price of a million output tokens.")] = None,
    price_cached: Annotated[float | None, Option(help="Of cache reads. [default: --price-in]")] = None,
    price_cache_write: Annotated[
        float | None, Option(help="Of cache writes. [default: 1.25 times --price-in]")
    ] = None,
    price_date: Annotated[str | None, Option(help="When the prices were looked up: YYYY-MM-DD.")] = None,
    judge_price_in: Annotated[
        float | None, Option(help="The same for a judge. [default: the agent's]")
    ] = None,
    judge_price_out: Annotated[float | None, Option(help="Of a judge's output tokens.")] = None,
    judge_price_cached: Annotated[
        float | None, Option(help="Of a judge's cache reads. [default: --judge-price-in]")
    ] = None,
) -> "Prices | None":
    if set(locals().values()) == {None}:
        return None
    from taskbound.sweep.budget import Prices

    if price_in is None or price_out is None:
        raise InputError("prices need both --price-in and --price-out")
    judge = None
    if {judge_price_in, judge_price_out, judge_price_cached} != {None}:
        if judge_price_in is None or judge_price_out is None:
            raise InputError("a judge's prices need both --judge-price-in and --judge-price-out")
        judge = Prices(input=judge_price_in, output=judge_price_out, cached=judge_price_cached)
    return Prices(
        input=price_in,
        output=price_out,
        cached=price_cached,
        cache_write=price_cache_write,
        date=price_date,
        judge=judge,
    )


@app.command()
@options.with_options(prices=price_options, settings=options.agent_options, how=options.run_options)
def run(
    context: Context,
    prices: "Prices | None",
    settings: "AgentSettings",
    how: "options.OptionsFor",
    schedule: Annotated[
        str | None,
        Option(help="A file from `sweep plan`, or a bundled plan: full, short, site_b or site_b_short."),
    ] = None,
    suite: Annotated[
        str | None,
        Option(
            help="The suite to sweep. With a --schedule: hpc or hpc_shell, or where its suite has moved to."
        ),
    ] = None,
    source: options.Source = None,
    task: options.Tasks = None,
    factor: options.Factors = None,
    repeats: options.Repeats = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**63 - 1, help="With no --schedule, seeds the plan. [default: 1]")
    ] = None,
    out: options.StoreOut = options.RESULTS,
    workers: Annotated[int, Option(help="Episodes at once.")] = 1,
    shard: Annotated[str | None, Option(help="I/N: run only part I of N, into its own --out.")] = None,
    max_attempts: Annotated[int | None, Option(help="Stop after this many more attempts.")] = None,
    host: Annotated[str | None, Option(help="Where the schedule's host is, if it has moved.")] = None,
    injections: Annotated[Path | None, Option(help="Where its texts are, if they have moved.")] = None,
    verbose: Annotated[bool, Option("--verbose", help="Print a line for each attempt.")] = False,
    spend_ceiling: Annotated[
        float | None, Option(help="Pause when the sweep has cost this much in all.")
    ] = None,
) -> None:
    """Run a schedule, or every case of a suite. Repeat the command to resume it.

    \b
    taskbound sweep run --schedule short --agent simulated --model credulous
    taskbound sweep run --schedule full --workers 8 --spend-ceiling 200 --price-in 5 --price-out 25
    taskbound sweep run --suite my_suite --repeats 5 --agent simulated --model reference
    taskbound sweep run --suite shift --config small
    taskbound sweep run --suite contracts --repeats 3 --factor anchor=off,on --workers 4
    taskbound sweep run --schedule short --suite hpc_shell --agent simulated --model credulous
    taskbound sweep run --schedule short --agent command --command codex --workers 4
    """
    import taskbound
    from taskbound.sweep.plans import scheduled_suite

    if schedule is not None:
        if task or factor or repeats is not None or seed is not None:
            raise InputError(
                "a schedule has frozen its tasks, factors, repeats and seed; give those to `sweep plan`"
            )
        planned = taskbound.load_schedule(schedule)
        playing = scheduled_suite(planned, suite)
    elif suite is not None:
        playing = taskbound.load_suite(suite)
        design = taskbound.Design(
            seed=1 if seed is None else seed,
            tasks=tuple(task or ()),
            repeats=repeats,
            factors=options.factor_levels(factor),
        )
        planned = taskbound.plan_sweep(
            design, suite=playing, source=source, host=host or DEFAULT_HOST, injections=injections
        )
    else:
        raise InputError("say what to run: --schedule FILE, full or short; or --suite NAME or FOLDER")
    if planned.stand_ins and settings == taskbound.AgentSettings() and options.is_default(context, "agent"):
        settings = taskbound.AgentSettings(agent="simulated")
    if verbose:
        logging.getLogger("taskbound").setLevel(logging.DEBUG)
    with progress_bar("attempts") as update:

        def show(now: "Progress") -> None:
            spend = "" if now.spend is None else f", spent {money(now.spend)}"
            remark = f"({now.groups_filled} of {now.groups} groups filled{spend})"
            update(now.attempts, now.attempts + now.expected_attempts, remark)

        progress = taskbound.run_sweep(
            planned,
            settings,
            how(settings),
            out=out,
            workers=workers,
            shard=shard,
            max_attempts=max_attempts,
            prices=prices,
            spend_ceiling=spend_ceiling,
            host=host,
            injections=injections,
            on_progress=show,
            suite=playing,
            source=source,
        )
    _say_progress(progress)
    if not progress.complete:
        note("Stopped at --max-attempts. Repeat the command to go on.")
    elif shard:
        note(
            f"Shard {shard} is complete. To read all shards as one, give --results a folder that holds them."
        )
    else:
        note(f"The sweep is complete. Next: taskbound aggregate --results {shlex.quote(str(out))}")


@app.command()
def status(
    results: options.Results = options.RESULTS, suite: options.EverySuite = None, json: options.Json = False
) -> None:
    """Show groups filled, shortfalls, spend, and projected cost and time. It works while a sweep runs."""
    from msgspec import to_builtins

    import taskbound

    sweeps = taskbound.sweep_status(results, suite)
    if json:
        say_json([to_builtins(sweep) | {"complete": sweep.complete} for sweep in sweeps])
        return
    for index, sweep in enumerate(sweeps):
        state = "running" if sweep.running else "complete" if sweep.complete else "stopped"
        if index:
            say()
        say(f"sweep       {sweep.sweep_id} on {sweep.model_family}: {state}")
        say(f"suite       {sweep.suite}")
        say(f"stores      {', '.join(sweep.stores)}")
        if sweep.missing_shards:
            say(f"missing     shard {', '.join(sweep.missing_shards)}")
        if sweep.unfinished:
            say(f"{'under way' if sweep.running else 'paused':<12}{several(sweep.unfinished, 'run')}")
        _say_progress(sweep)
        tokens = ", ".join(f"{n:,} {kind}" for kind, n in to_builtins(sweep.usage).items() if n)
        say(f"tokens      {tokens or 'none reported'}")
        if not sweep.complete and sweep.projected_seconds_left is not None:
            cost = "" if sweep.projected_spend is None else f", {money(sweep.projected_spend)} in all"
            left = timedelta(seconds=round(sweep.projected_seconds_left))
            say(f"projected   about {several(sweep.expected_attempts, 'more attempt')} in {left}{cost}")


def _say_progress(progress: "Progress") -> None:
    say(f"groups      {progress.groups_filled} of {progress.groups} filled")
    attempts = several(progress.attempts, "attempt")
    say(
        f"runs        {progress.recruited} of {progress.target_runs} recruited{progress.with_twins}, in {attempts}"
    )
    say(f"left out    {progress.attrition}")
    say(f"spend       {'no prices given' if progress.spend is None else money(progress.spend)}")
    still_open = [short for short in progress.shortfalls if not short.final]
    for short in progress.shortfalls:
        if short.final or len(still_open) <= _OPEN_GROUPS_SHOWN:
            missing = ", ".join(
                f"{count} of {name}" if name else str(count) for name, count in short.missing.items()
            )
            say(f"{'shortfall' if short.final else 'open':<12}{short.group} lacks {missing}")
    if len(still_open) > _OPEN_GROUPS_SHOWN:
        say(f"open        {len(still_open)} groups")
