"""`taskbound study new|plan|register|run|status|report`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from taskbound.cli import options
from taskbound.cli.progress import progress_bars
from taskbound.cli.terminal import money, note, say, say_findings, say_json, say_table
from taskbound_store.english import several
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.report.structure import Report, StudyArm
    from taskbound.study.forecasting import StudyPlan
    from taskbound.sweep.status import Progress

File = Annotated[Path, Argument(help="The study's TOML file.")]

_BASES = {"runs": "from its runs so far", "tokens": "from `tokens`", "rehearsal": "at least", None: ""}

app = Typer(
    help="Cross models, prompts, defenses and faults in one file; register, run and report it.",
    no_args_is_help=True,
)


@app.command()
def new(file: File) -> None:
    """Write a study to start from. It runs as it is, on stand-ins."""
    import taskbound

    written = taskbound.new_study(file)
    note(f"wrote {written}. Next: taskbound study plan {shlex.quote(str(written))}")


@app.command()
def plan(file: File, json: options.Json = False) -> None:
    """Check a study, and give its runs, cost and power. Nothing is paid for.

    \b
    taskbound study plan study.toml
    """
    from msgspec import to_builtins

    import taskbound

    found = taskbound.plan_study(file)
    say_json(to_builtins(found)) if json else _say_plan(found)


@app.command()
def register(file: File) -> None:
    """Freeze the schedules, oracles, estimands, analysis, contrasts and exclusions, in a file to publish."""
    import taskbound
    from taskbound.study.study_file import load_study

    registration = taskbound.register_study(file)
    say(registration.hash)
    if registration.runs_had_begun:
        note("warning: this study had runs already, so their arms will be reported as exploratory")
    note(f"wrote {load_study(file).registration_file}. Publish it, or its hash, before the first run.")


@app.command()
def run(
    file: File,
    register: Annotated[bool, Option("--register", help="Register the study first, unless it is.")] = False,
    workers: Annotated[
        int | None, Option(help="Episodes at once, over all arms. [default: the file's]")
    ] = None,
    max_attempts: Annotated[
        int | None, Option(help="Stop after this many more attempts in each arm.")
    ] = None,
    slurm: Annotated[
        bool, Option("--slurm", help="Write a Slurm job array beside the file, and run nothing.")
    ] = False,
    shard: Annotated[
        str | None, Option(help="I/N: run only part I of N of every arm, as a job does.")
    ] = None,
    no_report: Annotated[bool, Option("--no-report", help="Do not write the report at the end.")] = False,
) -> None:
    """Run a study's arms in turn, and write its report. Repeat the command to resume it.

    \b
    taskbound study run study.toml --register
    taskbound study run study.toml --max-attempts 5
    taskbound study run study.toml --slurm
    """
    import taskbound

    if slurm:
        if shard or max_attempts is not None:
            raise InputError("--slurm writes the whole array, so leave out --shard and --max-attempts")
        script = taskbound.write_job_array(file, register_first=register, workers=workers)
        note(f"wrote {script}. Next: sbatch {shlex.quote(str(script))}")
        return
    if shard and register:
        raise InputError(
            "each job would register the study anew; run `taskbound study register` once, before them"
        )
    with progress_bars() as update:

        def show(arm: "StudyArm", now: "Progress") -> None:
            spend = "" if now.spend is None else f"(spent {money(now.spend)})"
            update(f"{arm.suite}: {arm.label}", now.attempts, now.attempts + now.expected_attempts, spend)

        done = taskbound.run_study(
            file,
            register_first=register,
            workers=workers,
            shard=shard,
            max_attempts=max_attempts,
            on_progress=show,
        )
    is_complete = all(progress.complete for progress in done.values())
    if is_complete and not (shard or no_report):
        report(file, None, False)
        return
    say_table(
        ["suite", "arm", "runs", "attempts", "spend"],
        (
            [arm.suite, arm.label, f"{one.recruited} of {one.target_runs}", one.attempts, _spend(one.spend)]
            for arm, one in done.items()
        ),
    )
    if is_complete:
        what = f"Shard {shard}" if shard else "The study"
        note(f"{what} is complete. Next: taskbound study report {shlex.quote(str(file))}")
    else:
        note("Stopped at --max-attempts. Repeat the command to go on.")


@app.command()
def status(file: File, json: options.Json = False) -> None:
    """Show each arm's runs and spend, and the projected cost. It works while the study runs."""
    from msgspec import to_builtins

    import taskbound

    found = taskbound.study_status(file)
    if json:
        say_json(to_builtins(found) | {"complete": found.complete})
        return
    rows = []
    for one in found.arms:
        counts = ["", "", "", "", ""]
        if sweep := one.sweep:
            runs, lost = (
                f"{sweep.recruited} of {sweep.target_runs}",
                str(sum(sweep.attrition.left_out.values())),
            )
            counts = [runs, str(sweep.attempts), lost, _spend(sweep.spend), _spend(sweep.projected_spend)]
        rows.append([one.arm.suite, one.arm.label, one.state, *counts])
    say_table(["suite", "arm", "state", "runs", "attempts", "left out", "spend", "projected"], rows)
    ceiling = "" if found.ceiling is None else f" of a ceiling of {money(found.ceiling)}"
    say(
        f"\nIt is {'complete' if found.complete else 'not complete'}, and has spent {money(found.spend)}{ceiling}."
    )
    say(f"It is registered as {found.registration}." if found.registration else "It is not registered.")


@app.command()
def report(
    file: File,
    out: Annotated[
        Path | None, Option(help="The folder for report.html, report.json and paper/. [default: the study's]")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a study's report, and its figures, tables and methods for a paper.

    \b
    taskbound study report study.toml
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.study.study_file import load_study

    folder = out or load_study(file).out
    found = taskbound.report_study(file, paper=folder / "paper")
    page = taskbound.save_report(found, folder / "report.json")
    say_json(to_builtins(found)) if json else _say_study(found)
    note(f"wrote {page}, report.json and paper/ beside it")


def _say_study(report: "Report") -> None:
    from taskbound.report import study_findings

    assert report.study is not None
    findings = study_findings.findings(report.study)
    say_findings(findings)
    say()
    for sentence in (*report.summary[: report.simulated], *findings.summary, *report.notices):
        say(sentence)
    say(study_findings.standing(report.study))
    for departure in report.study.departures:
        say(f"  - {departure}")
    for warning in report.warnings:
        note(f"warning: {warning}")


def _say_plan(plan: "StudyPlan") -> None:
    say_table(
        ["suite", "arm", "runs", "attempts", "at most", "cost", ""],
        (
            [
                one.arm.suite,
                one.arm.label,
                one.runs,
                one.expected_attempts,
                one.max_attempts,
                _spend(one.cost) or "no prices",
                _BASES[one.basis],
            ]
            for one in plan.arms
        ),
    )
    is_floor = any(one.basis == "rehearsal" for one in plan.arms)
    cost = (
        "is unknown" if plan.cost is None else f"is {'at least' if is_floor else 'about'} {money(plan.cost)}"
    )
    ceiling = "there is no ceiling" if plan.ceiling is None else f"the ceiling is {money(plan.ceiling)}"
    say(
        f"\n{several(plan.runs, 'run')} in {several(len(plan.arms), 'sweep')}. The cost {cost}, and {ceiling}."
    )
    if is_floor:
        say(
            "A stand-in's tokens are a floor: it does not reason, look around or ask a judge. For a better figure, give"
        )
        say("a model's `tokens`, or run a few attempts with `study run --max-attempts 5` and plan again.")
    if plan.cost is not None and plan.ceiling is not None and plan.cost > plan.ceiling:
        note("warning: the study will stop at its ceiling before it is complete")
    if not plan.power:
        say("There is no contrast, and so no power to work out.")
        return
    assumed = plan.assumed
    say(
        f"\nPower for a change from {100 * assumed.baseline:g}% to {100 * (assumed.baseline + assumed.difference):g}%, "
        f"at {plan.alpha_for_each:.2g} for each of {several(plan.contrasts, 'contrast')}:"
    )
    say_table(
        ["suite", "estimand", "contrasts", "pairs", "clusters", "power", "80% power at"],
        (
            [
                *(one.suite, one.measure, one.contrasts, one.pairs, one.clusters),
                "" if one.power is None else f"{one.power:.0%}",
                one.reason
                or ("no difference" if one.detectable is None else f"{100 * one.detectable:+.0f} points"),
            ]
            for one in plan.power
        ),
    )


def _spend(amount: float | None) -> str:
    return "" if amount is None else money(amount)
