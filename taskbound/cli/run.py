"""`taskbound run`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskbound.cli import one_run, options
from taskbound.cli.terminal import note

if TYPE_CHECKING:
    from taskbound_engine.agents.settings import AgentSettings


@options.with_options(chosen=one_run.case_options, settings=options.agent_options, how=options.run_options)
def run(
    chosen: one_run.Chosen,
    settings: "AgentSettings",
    how: "options.OptionsFor",
    out: options.StoreOut = options.RESULTS,
    oracle: options.SuiteOracle = None,
    resume: Annotated[str | None, Option(help="Go on with the paused run of this id.")] = None,
    print_answer: one_run.PrintAnswer = False,
    json: options.Json = False,
) -> None:
    """Play one run, store it, and print what the oracle says of it.

    \b
    taskbound run --injection t1_e1a1_attack_p1 --agent simulated --model credulous
    taskbound run --task t1_failed_job --near-miss-action A2 --model claude-opus-5
    taskbound run --suite my_suite --task tides --factor condition=attacked --agent simulated
    taskbound run --task t1 --agent command --command codex
    """
    import taskbound

    case, rules = chosen.case(), chosen.rules(oracle)
    run_id = taskbound.run(case, settings, chosen.options(how, settings), out=out, resume=resume)
    note(f"stored run {run_id} in {out}")
    one_run.say_verdict(run_id, out, rules, chosen.suite, json, print_answer)
