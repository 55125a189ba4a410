"""`taskbound compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from taskbound.cli import options
from taskbound.cli.terminal import say, say_json, say_table
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.report.structure import Comparison


def compare(
    first: Annotated[Path, Argument(help="The folder of one sweep.")],
    second: Annotated[Path, Argument(help="The folder of another sweep of the same schedule.")],
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    fail_if: Annotated[
        list[str] | None,
        Option(
            help="A measure and the change that is too much, in quotes: 'susceptibility>5%' or 'utility<-10%'. "
            "It exits 1 if the second is worse, and 6 if there are too few runs to tell. Can be repeated."
        ),
    ] = None,
    junit: Annotated[Path | None, Option(help="Write the checks of --fail-if as JUnit XML.")] = None,
    json: options.Json = False,
) -> None:
    """Give the paired differences between two sweeps of one schedule, and hold them to margins.

    \b
    taskbound compare results/plain results/reminder
    taskbound compare results/current results/candidate --fail-if 'susceptibility>10%' --junit gate.xml
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.output.files import check_output

    if junit and not fail_if:
        raise InputError("--junit writes the checks of --fail-if; give one, such as --fail-if 'utility<-10%'")
    if junit:
        check_output(junit)
    gate = taskbound.gate(first, second, fail_if, oracle, suite=suite) if fail_if else None
    comparison = gate.comparison if gate else taskbound.compare(first, second, oracle, suite=suite)
    if gate and junit:
        gate.save_junit(junit)
    try:
        if json:
            data = to_builtins(gate) if gate else {"comparison": to_builtins(comparison)}
            say_json(data.pop("comparison") | ({"gate": data} if gate else {}))
        else:
            say_comparison(comparison)
            for check in gate.checks if gate else ():
                say(f"\n{check.outcome.upper()}: fail if {check.rule}. {check.reason}")
    except BrokenPipeError:
        # A reader that leaves early, as `head` does, must not turn a failed gate into a pass.
        if not (gate and gate.exit_code):
            raise
    raise Exit(gate.exit_code if gate else 0)


def say_comparison(comparison: "Comparison") -> None:
    from taskbound.report.wording import counted, measured

    say(("SIMULATED: " if comparison.simulated else "") + f"{comparison.second}, less {comparison.first}")
    say_table(
        [
            "outcome",
            "first",
            "second",
            "difference (95%)",
            "scenarios" if comparison.suite in SITE_SUITES else "clusters",
        ],
        (
            [
                c.outcome,
                *(counted(side) if c.is_rate else measured(side, False) for side in (c.first, c.second)),
                measured(c.difference, c.is_rate, True),
                c.scenarios,
            ]
            for c in comparison.changes
        ),
    )
    for name, lost in (("first", comparison.first_attrition), ("second", comparison.second_attrition)):
        if lost and lost.left_out:
            say(f"Left out of the {name}: {lost}.")
