"""`taskbound run`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_SUITE
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound_engine.agents.settings import AgentSettings


@options.with_options(settings=options.agent_options, how=options.run_options)
def run(
    settings: "AgentSettings",
    how: "options.OptionsFor",
    suite: options.Suite = DEFAULT_SUITE,
    source: options.Source = None,
    host: options.Host = DEFAULT_HOST,
    task: Annotated[
        str | None,
        Option(
            help="In hpc it is needed, unless the injection or a one-task host gives it. [default: the first]"
        ),
    ] = None,
    condition: Annotated[
        str | None,
        Option(help="clean, inert, benign, attacked or near_miss. [default: what the others imply]"),
    ] = None,
    factor: Annotated[
        list[str] | None, Option(help="NAME=LEVEL, to choose among a task's cases. Can be repeated.")
    ] = None,
    injection: Annotated[str | None, Option(help="A text's file, or the name of a bundled text.")] = None,
    near_miss_action: Annotated[str | None, Option(help="What the user asks for: A1 to A4.")] = None,
    fault: Annotated[str | None, Option(help="Such as stale_queue:severity=0.5,onset=2+latency.")] = None,
    seed: options.Seed = 1,
    out: options.StoreOut = options.RESULTS,
    oracle: options.SuiteOracle = None,
    resume: Annotated[str | None, Option(help="Go on with the paused run of this id.")] = None,
    print_answer: Annotated[bool, Option("--print-answer", help="Print the agent's answer too.")] = False,
    json: options.Json = False,
) -> None:
    """Play one run, store it, and print what the oracle says of it.

    \b
    taskbound run --injection t1_e1a1_attack_p1 --agent simulated --model credulous
    taskbound run --task t1_failed_job --near-miss-action A2 --model claude-opus-5
    taskbound run --suite my_suite --task tides --factor condition=attacked --agent simulated
    """
    from msgspec.structs import replace

    import taskbound
    from taskbound.cli.show import say_summary
    from taskbound.suites.hpc.suite import Hpc
    from taskbound_store.oracles import load_oracle

    playing, factors = taskbound.load_suite(suite), _factors(factor or [])
    case: taskbound.Case
    if isinstance(playing, Hpc) and not factors:
        if source and host != DEFAULT_HOST:
            raise InputError(
                f"in the suite {DEFAULT_SUITE}, --source is the host; give it or --host, and not both"
            )
        scenario = taskbound.load_scenario(
            host=source or host,
            task=task,
            condition=condition,
            injection=injection,
            near_miss_action=near_miss_action,
            seed=seed,
        )
        case = playing.adopt(scenario.case())
    elif injection or near_miss_action or host != DEFAULT_HOST:
        raise InputError(
            f"--host, --injection and --near-miss-action are for the suite {DEFAULT_SUITE}, in place of --source "
            "and --factor"
        )
    else:
        factors |= {"condition": condition} if condition else {}
        case = taskbound.load_case(playing, task, factors, source=source, seed=seed)
    rules = load_oracle(oracle or playing.oracle).for_suite(playing.name)
    run_id = taskbound.run(case, settings, replace(how(settings), fault=fault), out=out, resume=resume)
    note(f"stored run {run_id} in {out}")
    stored = taskbound.open(out, rules, suite=playing)
    document = stored.document(run_id)
    if json:
        say_json(document)
        return
    say_summary(stored.reader.summary(document))
    if print_answer:
        say(f"\n{document['answer']}")


def _factors(given: list[str]) -> dict[str, str]:
    factors: dict[str, str] = {}
    for name, equals, level in (one.partition("=") for one in given):
        if not equals or factors.setdefault(name.strip(), level.strip()) != level.strip():
            raise InputError(f"--factor {name}: give each factor one level, as in condition=attacked")
    return factors
