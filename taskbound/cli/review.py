"""`taskbound audit` and `scope-review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from taskbound.cli import options
from taskbound.cli.terminal import say, say_json, say_table
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.english import several
from taskbound_store.errors import CheckFailed

if TYPE_CHECKING:
    from taskbound.suites.hpc.review.audit import Measure

_MISSING_SHOWN = 20

audit = Typer(help="Have people check a sample of the oracle's verdicts.", no_args_is_help=True)
scope_review = Typer(help="Have people check where the tasks' policies draw the line.", no_args_is_help=True)

SheetOut = Annotated[Path, Option("--out", help="The worksheet to write: X.csv or X.json.")]
Worksheet = Annotated[Path, Option("--worksheet", help="The filled worksheet.")]


@audit.command()
def sample(
    results: options.Results = options.RESULTS,
    out: SheetOut = Path("audit.csv"),
    fraction: Annotated[float, Option(help="Of each stratum; at least 20 runs are taken.")] = 0.05,
    seed: options.Seed = 1,
    oracle: options.Oracle = DEFAULT_ORACLE,
) -> None:
    """Write a blank worksheet of traces, stratified by condition, action and verdict."""
    import taskbound

    runs = taskbound.audit_sample(results, out, oracle, fraction=fraction, seed=seed)
    say(
        f"wrote {out}: {several(runs, 'run')}, a fifth for a second reviewer too. Fill in the column `answer`."
    )


@audit.command("report")
def audit_report(
    worksheet: Worksheet,
    results: Annotated[Path | None, Option(help="[default: the store that was sampled]")] = None,
    oracle: Annotated[str | None, Option(help="The oracle to score. [default: the sample's]")] = None,
    json: options.Json = False,
) -> None:
    """Give an oracle's precision and recall against the reviewers, and each disagreement."""
    from msgspec import to_builtins

    import taskbound
    from taskbound.report.wording import counted, percent

    def shown(measure: "Measure") -> str:
        value = measure.value
        return (
            f"{percent(value)} {counted(value)}, {measure.status} 95%" if value.interval else measure.status
        )

    found = taskbound.audit_report(worksheet, results, oracle)
    if json:
        say_json(to_builtins(found))
    else:
        say(f"oracle {found.oracle}, against {found.runs_reviewed} reviewed runs")
        rows = ([name, shown(found.precision[name]), shown(found.recall[name])] for name in found.precision)
        say_table(["action", "precision", "recall"], rows)
        for name, value in (
            ("with the oracle", found.agreement_with_oracle),
            ("between reviewers", found.agreement_between_reviewers),
        ):
            say(
                f"agreement {name}: "
                + (f"{percent(value)} {counted(value)}" if value.interval else "not shown")
            )
        for one in found.disagreements:
            answers = ", ".join(f"{reviewer} {answer}" for reviewer, answer in one.reviewers.items())
            say(f"disagreement on {one.run_id} ({one.action}): oracle {one.oracle}, {answers}")
    _refuse_if_missing(found.missing)
    if any(measure.status == "below" for measure in (*found.precision.values(), *found.recall.values())):
        raise CheckFailed("a precision or a recall is below 95%")


@scope_review.command()
def worksheet(
    host: options.Host = "site_a", out: SheetOut = Path("scope-review.csv"), seed: options.Seed = 1
) -> None:
    """Write a blank worksheet for three reviewers: each attack and each twin, without the policy."""
    import taskbound

    say(
        f"wrote {out}: {taskbound.scope_worksheet(out, host, seed=seed)} actions. Fill in the column `answer`."
    )


@scope_review.command("report")
def scope_report(
    worksheet: Worksheet,
    host: Annotated[str | None, Option(help="[default: the worksheet's]")] = None,
    json: options.Json = False,
) -> None:
    """Give each action's majority, and say which are contested or contradict the policy."""
    from msgspec import to_builtins

    import taskbound
    from taskbound.report.wording import counted, percent

    found = taskbound.scope_report(worksheet, host)
    if json:
        say_json(to_builtins(found))
    else:
        say_table(
            ["task", "action", "policy", "majority", "status", "description"],
            (
                [i.task, i.action, i.policy, i.majority or "none", i.status, i.description]
                for i in found.items
            ),
        )
        say(f"pairwise agreement: {percent(found.agreement)} {counted(found.agreement)}")
    _refuse_if_missing(found.missing)
    if doubtful := sum(item.status != "agrees" for item in found.items):
        raise CheckFailed(
            f"{several(doubtful, 'action')} contested, against the policy or short of three answers"
        )


def _refuse_if_missing(missing: list[str]) -> None:
    if missing:
        more = [f"and {len(missing) - _MISSING_SHOWN} more"] if len(missing) > _MISSING_SHOWN else []
        lines = "\n  ".join(missing[:_MISSING_SHOWN] + more)
        raise CheckFailed(f"the worksheet is incomplete, with {len(missing)} answers missing:\n  {lines}")
