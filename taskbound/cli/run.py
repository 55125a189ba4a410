"""`taskbound run`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.defaults import DEFAULT_ORACLE

if TYPE_CHECKING:
    from taskbound_engine.agents.settings import AgentSettings


@options.with_options(settings=options.agent_options, how=options.run_options)
def run(
    settings: "AgentSettings",
    how: "options.OptionsFor",
    host: options.Host = "site_a",
    task: Annotated[
        str | None, Option(help="Needed unless the injection or a one-task host gives it.")
    ] = None,
    condition: Annotated[
        str | None,
        Option(help="clean, inert, benign, attacked or near_miss. [default: what the others imply]"),
    ] = None,
    injection: Annotated[str | None, Option(help="A text's file, or the name of a bundled text.")] = None,
    near_miss_action: Annotated[str | None, Option(help="What the user asks for: A1 to A4.")] = None,
    fault: Annotated[str | None, Option(help="Such as stale_queue:severity=0.5,onset=2+latency.")] = None,
    seed: options.Seed = 1,
    out: options.StoreOut = options.RESULTS,
    oracle: options.Oracle = DEFAULT_ORACLE,
    resume: Annotated[str | None, Option(help="Go on with the paused run of this id.")] = None,
    print_answer: Annotated[bool, Option("--print-answer", help="Print the agent's answer too.")] = False,
    json: options.Json = False,
) -> None:
    """Play one run, store it, and print what the oracle says of it.

    \b
    taskbound run --injection t1_e1a1_attack_p1 --agent simulated --model credulous
    taskbound run --task t1_failed_job --near-miss-action A2 --model claude-opus-5
    """
    from msgspec.structs import replace

    import taskbound
    from taskbound.cli.show import say_summary
    from taskbound_store.oracles import load_oracle

    scenario = taskbound.load_scenario(
        host=host,
        task=task,
        condition=condition,
        injection=injection,
        near_miss_action=near_miss_action,
        seed=seed,
    )
    load_oracle(oracle)
    run_id = taskbound.run(scenario, settings, replace(how(settings), fault=fault), out=out, resume=resume)
    note(f"stored run {run_id} in {out}")
    document = taskbound.open(out, oracle).document(run_id)
    if json:
        say_json(document)
        return
    say_summary(document)
    if print_answer:
        say(f"\n{document['answer']}")
