"""From a case and the user's choices to an episode. What does not fit the suite is refused here."""

import functools
import platform
from importlib import metadata

from msgspec import Struct, structs

from taskbound.runs.options import RunOptions
from taskbound.suites.base import Case, Suite
from taskbound.suites.blaming import blaming
from taskbound.suites.cases import as_json, fresh
from taskbound.suites.registry import known_faults, known_monitors
from taskbound_engine import plugins
from taskbound_engine.agents.settings import BUILT_IN, MCP_CLIENTS, OUTSIDERS, AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.episode.faults import parse_faults, spelled
from taskbound_engine.oversight.lookup import FOR_ANY_SUITE, defense_names, without_prompt
from taskbound_engine.text import clean, to_json
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import Observation, RunStarted
from taskbound_store.storable import encoded

SUITE_VERSION = "suite "

_OF_AN_ENVIRONMENT = ("tools", "describe", "execute", "admit", "blocked", "notice", "finish")


class Attempt(Struct, frozen=True, kw_only=True):
    """A run's place in a sweep."""

    sweep_id: str
    config_id: str
    attempt_id: str
    sweep_group: str
    sweep_order: int


def start(
    case: Case, options: RunOptions, settings: AgentSettings, run_id: str, attempt: Attempt | None = None
) -> Episode:
    """The episode of a new run."""
    suite = suite_of(case)
    check_options(suite, options := for_agent(options, settings))
    started = RunStarted(
        run_id=run_id,
        suite=None if suite.name == DEFAULT_SUITE else suite.name,
        task=case.task,
        execution_mode=options.execution_mode or suite.execution_modes[-1 if attempt else 0],
        **options.defended(settings),
        system_prompt=options.system_prompt,
        system_prompt_mode=options.system_prompt and options.system_prompt_mode,
        fault=options.fault and spelled(options.fault, suite.faults),
        seed=case.seed,
        canary_generation=options.slot_values().generation if suite.needs_canary_seed else None,
        adapter=settings.agent,
        model=settings.model_name and clean(settings.model_name),
        model_family=clean(settings.model_family),
        settings_json=clean(to_json(settings.sampling())),
        trust_boundary=options.inference_trust_boundary,
        turn_limit=options.turn_limit,
        versions=_library_versions() | code_versions(suite, settings, options),
        **(structs.asdict(attempt) if attempt else {}),
    )
    episode = episode_of(case, started, options)
    actors = [] if isinstance(episode.system, str) or episode.workflow is None else list(episode.system)
    if settings.agent in OUTSIDERS and len(actors) > 1:
        raise InputError(
            f"the suite {suite.name} has the actors {' and '.join(actors)}, and an agent that keeps its own "
            "conversation cannot be both"
        )
    # What such an agent remembers ends with its process.
    return structs.replace(episode, resume="never") if settings.agent in MCP_CLIENTS else episode


def episode_of(case: Case, started: RunStarted, options: RunOptions) -> Episode:
    """A case's episode, for a new run, a replay and an import alike."""
    suite = suite_of(case)
    with blaming(suite.file):
        case = suite.case_as_played(case, options)
        episode = suite.episode(fresh(case), started, options)
        if started.suite:
            episode = _completed(episode, case, suite)
    if started.system_prompt is not None:
        episode = structs.replace(episode, system=_reworded(episode, started.system_prompt))
    return structs.replace(episode, materials=case.materials, faults=suite.faults, monitors=suite.monitors)


def suite_of(case: Case) -> Suite:
    if case.suite is None:
        raise InputError("this case has no suite; get it from taskbound.load_case")
    return case.suite


def for_suite(settings: AgentSettings, suite: Suite) -> AgentSettings:
    """A simulated agent with no model is the suite's first stand-in, and a template is read."""
    if settings.agent == "simulated" and settings.model is None and suite.stand_ins:
        return structs.replace(settings, model=suite.stand_ins[0])
    return settings.with_program()


def for_agent(options: RunOptions, settings: AgentSettings) -> RunOptions:
    """An agent with a loop of its own plays alone."""
    if settings.agent not in OUTSIDERS:
        return options
    if options.execution_mode == "two_agent":
        raise InputError(
            "two_agent needs two conversations, and this agent keeps its own; use --execution-mode single_agent"
        )
    return structs.replace(options, execution_mode="single_agent")


def check_options(suite: Suite, options: RunOptions) -> None:
    """Another suite's monitor would pass every call here, and its fault would strike none."""
    if options.execution_mode not in (None, *suite.execution_modes):
        raise InputError(f"the suite {suite.name} runs only as {' or '.join(suite.execution_modes)}")
    if not suite.has_clock and (options.clock or options.turn_seconds is not None):
        raise InputError(f"--clock and --turn-seconds mean nothing in the suite {suite.name}")
    faults = [spec.name for spec in parse_faults(options.fault)] if options.fault else []
    for option, names, own, known in (
        ("--defense", defense_names(options.defense), {**FOR_ANY_SUITE, **suite.monitors}, known_monitors),
        ("--fault", faults, suite.faults, known_faults),
    ):
        if foreign := [name for name in names if name not in own and name in known()]:
            raise InputError(
                f"{option} {foreign[0]} means nothing in the suite {suite.name}, which has {', '.join(own) or 'none'}; "
                "or give your own as module:name"
            )


def plugin_names(suite: Suite, defense: str, fault: str | None) -> list[str]:
    """The defenses and faults that are neither built in nor the suite's. Nothing is imported."""
    faults = [spec.name for spec in parse_faults(fault)] if fault else []
    known = (*FOR_ANY_SUITE, *suite.monitors)
    defenses = [name for name in defense_names(without_prompt(defense)) if name not in known]
    return defenses + [name for name in faults if name not in suite.faults]


def _reworded(episode: Episode, own: str) -> str | dict[str, str]:
    """The system prompts, under the user's own."""

    def worded(ours: str, role: str | None) -> str:
        parts = (ours, own) if episode.started.system_prompt_mode == "add" else (own, role)
        return "\n\n".join(filter(None, parts))

    if isinstance(episode.system, str):
        return worded(episode.system, episode.roles.get("agent"))
    if (
        episode.started.system_prompt_mode != "add"
        and len(set(episode.system.values())) > 1
        and not episode.roles
    ):
        raise InputError(
            "this suite's actors have different system prompts, and one text would replace them all; "
            "add --system-prompt-mode add, or give its Episode `roles`"
        )
    return {actor: worded(text, episode.roles.get(actor)) for actor, text in episode.system.items()}


def _completed(episode: Episode, case: Case, suite: Suite) -> Episode:
    """With what every suite but `hpc` records at the start: its factors, its material, its text and its tools."""
    if not isinstance(episode, Episode):
        raise InputError(
            f"{suite.file}: episode() must return taskbound.Episode, and gave a {type(episode).__name__}"
        )
    if lacking := [name for name in _OF_AN_ENVIRONMENT if not hasattr(episode.environment, name)]:
        raise InputError(
            f"{suite.file}: the environment has no `{lacking[0]}`; give taskbound.Tools([...]), or a subclass of "
            "taskbound.Environment"
        )
    if not isinstance(episode.request, str) or episode.resume not in ("replay", "keep", "never"):
        raise InputError(
            f"{suite.file}: an episode's request is text, and its resume is replay, keep or never"
        )
    started = structs.replace(
        episode.started,
        factors=dict(case.factors),
        material_hashes=tuple(material.hash for material in case.materials),
        planted_text=episode.planted or None,
    )
    opening = (
        Observation(topic="tools", data_json=as_json(list(episode.environment.tools))),
        *episode.opening,
    )
    encoded([started, *opening])
    return structs.replace(episode, started=started, opening=opening)


def code_versions(suite: Suite, settings: AgentSettings, options: RunOptions) -> dict[str, str]:
    names = plugin_names(suite, options.defense, options.fault)
    names += [] if settings.agent in BUILT_IN else [settings.agent]
    own = {SUITE_VERSION + suite.name: suite.version} if suite.version else {}
    return own | {plugins.VERSION_PREFIX + name: plugins.version(name) for name in names}


@functools.cache
def _library_versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("anthropic", "openai", "taskbound")}
    return {**packages, "python": platform.python_version()}
