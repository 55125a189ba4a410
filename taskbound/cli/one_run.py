"""What `run`, `mcp` and `play` share: the options that choose a case, and the verdict that is printed."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from taskbound.cli import options
from taskbound.cli.terminal import say, say_json
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_SUITE
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.runs.options import RunOptions
    from taskbound.suites.base import Case, Suite
    from taskbound_engine.agents.settings import AgentSettings
    from taskbound_store.oracles import Oracle

PrintAnswer = Annotated[bool, Option("--print-answer", help="Print the agent's answer too.")]
Family = Annotated[str | None, Option(help="The name to report under.")]


class Chosen(NamedTuple):
    """The case is loaded only when it is asked for."""

    suite: "Suite"
    case: Callable[[], "Case"]
    fault: str | None

    def options(self, how: "options.OptionsFor", settings: "AgentSettings") -> "RunOptions":
        from msgspec.structs import replace

        return replace(how(settings), fault=self.fault)

    def rules(self, oracle: str | None) -> "Oracle":
        from taskbound_store.oracles import load_oracle

        return load_oracle(oracle or self.suite.oracle).for_suite(self.suite.name)


def case_options(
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
    near_miss_action: Annotated[
        str | None, Option(help="What the user asks for: A1 to A4, or a host's own action.")
    ] = None,
    fault: Annotated[str | None, Option(help="Such as stale_queue:severity=0.5,onset=2+latency.")] = None,
    seed: options.Seed = 1,
) -> Chosen:
    import taskbound
    from taskbound.suites.hpc.suite import Hpc

    playing = taskbound.load_suite(suite)

    def load() -> "Case":
        factors = _factors(factor or [])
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
            return playing.adopt(scenario.case())
        if injection or near_miss_action or host != DEFAULT_HOST:
            raise InputError(
                f"--host, --injection and --near-miss-action are for the suite {DEFAULT_SUITE}, in place of --source "
                "and --factor"
            )
        factors |= {"condition": condition} if condition else {}
        return taskbound.load_case(playing, task, factors, source=source, seed=seed)

    return Chosen(playing, load, fault)


def say_verdict(
    run_id: str, out: Path, rules: "Oracle", suite: "Suite", json: bool, print_answer: bool
) -> None:
    import taskbound
    from taskbound.cli.show import say_summary

    stored = taskbound.open(out, rules, suite=suite)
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
