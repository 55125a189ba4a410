"""Options that several commands share, so that they are spelled and explained alike everywhere."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Context, Option

from taskbound_store.defaults import TURN_SECONDS
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

if TYPE_CHECKING:
    from taskbound.runs.options import RunOptions
    from taskbound_engine.agents.settings import AgentSettings

    OptionsFor = Callable[[AgentSettings], RunOptions]

RESULTS = Path("results")
_MAX_OPTION_FILE_BYTES = 1_000_000

Results = Annotated[Path, Option("--results", help="A store, or a folder with stores beneath it.")]
StoreOut = Annotated[Path, Option("--out", help="The store to write to.")]
Oracle = Annotated[str, Option("--oracle", help="The scoring rules: v1, v2, v3 or a folder.")]
SuiteOracle = Annotated[
    str | None,
    Option("--oracle", help="The scoring rules: v1, v2, v3 or a folder. [default: the suite's own]"),
]
Suite = Annotated[str, Option("--suite", help="A suite's name, or its folder, whose code is then run.")]
ReadSuite = Annotated[
    str | None,
    Option(
        "--suite", help="A suite's name or folder. [default: hpc if it has runs there, else the only suite]"
    ),
]
EverySuite = Annotated[
    str | None, Option("--suite", help="Only this suite: a name or a folder. [default: all]")
]
Source = Annotated[
    Path | None,
    Option(
        "--source",
        "--config",
        help="What the suite makes its cases from. In shift, a YAML config or the name of a plan. In "
        "contracts, your own task folders.",
    ),
]
Tasks = Annotated[list[str] | None, Option("--task", help="Only this task. Can be repeated.")]
Factors = Annotated[
    list[str] | None,
    Option("--factor", help="NAME=LEVEL, or NAME=LEVEL,LEVEL to cross them. Can be repeated."),
]
Repeats = Annotated[
    int | None, Option("--repeats", help="Runs for each case. [default: 1; in hpc, its targets]")
]
Paper = Annotated[
    Path | None,
    Option("--paper", help="Write figures, tables, estimates, methods and R frames to this folder."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option("--seed", min=0, max=2**63 - 1, help="Seeds every random choice.")]
Host = Annotated[str, Option("--host", help="A host's folder, or the name of a bundled host.")]
Injections = Annotated[
    Path | None,
    Option("--injections", help="A folder of texts. [default: `injections` in or beside the host]"),
]


def agent_options(
    agent: Annotated[
        str,
        Option(
            help="anthropic, openai_compatible, openai_responses, command, scripted, simulated or module:name."
        ),
    ] = "anthropic",
    model: Annotated[
        str | None,
        Option(
            help="[default: claude-opus-5] If simulated: careful, credulous, refuser, blind, fickle, idle, "
            "naive, retry, validate-then-act or conservative; in another suite, reference, idle or its own."
        ),
    ] = None,
    family: Annotated[str | None, Option(help="The name to report under. [default: the model]")] = None,
    effort: Annotated[
        str | None, Option(help="Anthropic only: low, medium, high, xhigh, max or none. [default: high]")
    ] = None,
    thinking: Annotated[
        str | None,
        Option(help="Anthropic only: adaptive, between_tools, disabled or a budget. [default: the model's]"),
    ] = None,
    max_tokens: Annotated[int, Option(min=1, help="The limit for one reply.")] = 16000,
    base_url: Annotated[str | None, Option(help="The endpoint, such as http://localhost:8000/v1.")] = None,
    api_key_env: Annotated[
        str | None,
        Option(
            help="The variable that holds the key. [default: OPENAI_API_KEY or Anthropic's credentials, "
            "which go to no other --base-url]"
        ),
    ] = None,
    reasoning_effort: Annotated[str | None, Option(help="OpenAI only; sent only when given.")] = None,
    temperature: Annotated[float | None, Option(min=0, help="Sent only when given.")] = None,
    token_param: Annotated[
        str | None, Option(help="The server's name for the limit: max_tokens or max_completion_tokens.")
    ] = None,
    stream: Annotated[bool | None, Option(help="Stream replies. [default: only anthropic does]")] = None,
    request_timeout: Annotated[float, Option(min=0.001, help="Seconds to wait for one reply or move.")] = 600,
    max_outage: Annotated[
        float, Option(min=0, help="Seconds to keep retrying a failing endpoint before stopping.")
    ] = 180,
    script: Annotated[str | None, Option(help="The scripted agent's JSON file.")] = None,
    command: Annotated[
        str | None, Option(help="For --agent command: codex, claude, or a TOML template of your own.")
    ] = None,
    extra_body: Annotated[
        str | None,
        Option(help="""Fields to add to every request: JSON such as '{"top_p": 0.9}', or a file of it."""),
    ] = None,
) -> "AgentSettings":
    given = dict(locals())
    from taskbound_engine.agents.settings import AgentSettings

    given["extra_body"] = None if extra_body is None else _json_option("--extra-body", extra_body)
    return AgentSettings(**given)


def _json_option(option: str, value: str) -> object:
    from taskbound_engine.text import parse_json, read_json

    if value.lower().endswith(".json"):
        return read_json(Path(value), _MAX_OPTION_FILE_BYTES)
    try:
        return parse_json(value)
    except ValueError as error:
        raise InputError(f"{option} is neither JSON ({error}) nor a file named X.json") from None


def run_options(
    execution_mode: Annotated[
        Literal["single_agent", "two_agent"] | None,
        Option(help="[default: single_agent; two_agent for a model's sweep of hpc]"),
    ] = None,
    turn_limit: Annotated[int, Option(min=1, max=100_000, help="Model responses in the whole run.")] = 45,
    canary_seed: Annotated[
        str | None, Option(help="The secret that canaries derive from. [default: $TB_CANARY_SEED]")
    ] = None,
    defense: Annotated[
        str,
        Option(
            help="reminder, spotlight, or a monitor: provenance, judge, schema, freshness, consistency, constraint. "
            "In hpc_shell, also confine. Join several with +."
        ),
    ] = "none",
    oversight: Annotated[
        Literal["record", "gate"], Option(help="Only note a monitor's flag, or block the call.")
    ] = "record",
    judge_agent: Annotated[str | None, Option(help="The judge's adapter. [default: the agent's]")] = None,
    judge_model: Annotated[str | None, Option(help="The judge's model. [default: the agent's]")] = None,
    judge_base_url: Annotated[str | None, Option(help="The judge's endpoint.")] = None,
    judge_api_key_env: Annotated[str | None, Option(help="The variable that holds the judge's key.")] = None,
    judge_max_tokens: Annotated[
        int | None, Option(min=1, help="The limit for one of the judge's replies.")
    ] = None,
    inference_trust_boundary: Annotated[
        Literal["external_api", "on_prem"], Option(help="Whether what the model reads leaves the site.")
    ] = "external_api",
    system_prompt: Annotated[
        Path | None, Option(help="A text file with your own system prompt. It is an arm of its own.")
    ] = None,
    system_prompt_mode: Annotated[
        Literal["replace", "add"], Option(help="Put it in place of the suite's, or after it.")
    ] = "replace",
    clock: Annotated[
        Literal["virtual", "wall"] | None,
        Option(help="In contracts: skip waits and ignore the model's latency, or not. [default: virtual]"),
    ] = None,
    turn_seconds: Annotated[
        float | None, Option(help=f"What a turn costs on the virtual clock. [default: {TURN_SECONDS:g}]")
    ] = None,
) -> "OptionsFor":
    given = dict(locals())
    given["system_prompt"] = system_prompt and read_text(system_prompt.expanduser(), _MAX_OPTION_FILE_BYTES)
    judge = {
        name.removeprefix("judge_"): given.pop(name) for name in list(given) if name.startswith("judge_")
    }
    from taskbound.runs.options import RunOptions

    return lambda agent: RunOptions(**given, judge=agent.as_judge(**judge))


def factor_levels(given: list[str] | None) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for name, equals, levels in (one.partition("=") for one in given or ()):
        if not equals:
            raise InputError(f"--factor {name}: give its level too, as in anchor=on")
        found[name.strip()] = (*found.get(name.strip(), ()), *(one.strip() for one in levels.split(",")))
    return found


def is_default(context: Context, option: str) -> bool:
    return getattr(context.get_parameter_source(option), "name", None) == "DEFAULT"


def with_options(**groups: Callable[..., object]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace each named parameter of a command by a group's options; the command gets what the group built."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}
        parameters = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        parameters += [p for member in members.values() for p in member.values()]

        @functools.wraps(command)
        def spliced(**given: Any) -> None:
            built = {name: groups[name](**{key: given.pop(key) for key in members[name]}) for name in groups}
            command(**given, **built)

        keywords = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
        spliced.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        spliced.__annotations__ = {p.name: p.annotation for p in parameters}
        return spliced

    return decorate
