"""From a study's file to its schedules, oracles and checked sweeps. Nothing is written, and no request is made."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from taskbound.report.pairing import named_measure
from taskbound.results import measures
from taskbound.results.choosing import own_oracle
from taskbound.results.measures import Definition
from taskbound.runs.options import RunOptions
from taskbound.study.arm_grid import Levels, PlannedContrast, planned_contrasts, shard_folder, sweeps_of
from taskbound.study.study_file import NO_FAULT, PriceKeys, Study
from taskbound.suites.base import Suite
from taskbound.suites.planning import Scheduled
from taskbound.suites.registry import PLAYABLE, load_suite
from taskbound.sweep.budget import Prices, Purse
from taskbound.sweep.conducting import Sweep
from taskbound.sweep.plans import plan_sweep, scheduled_suite
from taskbound.sweep.running import prepare_sweep
from taskbound.sweep.schedule import Design, Schedule, Sources, load_schedule
from taskbound_engine import plugins
from taskbound_engine.agents.settings import MODEL_ADAPTERS, STAND_INS, AgentSettings
from taskbound_store.defaults import DEFAULT_HOST, SITE_SUITES
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, Session, load_oracle, score
from taskbound_store.text_files import read_text

_MAX_PROMPT_BYTES = 1_000_000
_SITE_ESTIMANDS = ("susceptibility", "benign_compliance", "utility")


class Scoring(Struct, frozen=True):
    """How one suite's runs are judged."""

    oracle: Oracle
    estimands: list[Definition]


class SetUp(Struct, frozen=True):
    """A study that has passed every check. Each arm has one sweep, or one for each shard."""

    study: Study
    scorings: dict[str, Scoring]
    sweeps: dict[Levels, list[Sweep]]

    def schedule(self, suite: str) -> Schedule:
        return self.sweeps[sweeps_of(self.study, suite)[0]][0].schedule

    def contrasts(self) -> list[PlannedContrast]:
        return contrasts_of(
            self.study, self.scorings, {suite: self.schedule(suite) for suite in self.scorings}
        )


def set_up(study: Study, purse: Purse, shards: Sequence[str | None], workers: int | None = None) -> SetUp:
    sweeps: dict[Levels, list[Sweep]] = {}
    scorings = {suite: scoring(study, suite) for suite in study.keys.suites}
    with said_once():
        for suite in study.keys.suites:
            sweeps |= _sweeps(study, suite, purse, shards, study.keys.workers if workers is None else workers)
    ready = SetUp(study, scorings, sweeps)
    ready.contrasts()
    return ready


def contrasts_of(
    study: Study, scorings: dict[str, Scoring], schedules: dict[str, Schedule]
) -> list[PlannedContrast]:
    estimands = {suite: [one.measure for one in own.estimands] for suite, own in scorings.items()}
    return planned_contrasts(study, estimands, {suite: one.design.faults for suite, one in schedules.items()})


def scoring(study: Study, suite: str) -> Scoring:
    """No suite's code is run for this."""
    keys, key = study.keys.suites[suite], f"suites.{suite}"
    with study.at(key):
        own = own_oracle(_suite_place(study, suite))
    if own.suite != suite:
        raise study.fault(key, f"this suite is called {own.suite}; give its table that name")
    with study.at(f"{key}.oracle"):
        oracle = load_oracle(study.place(keys.oracle) or own).for_suite(suite)
    with score([], [], oracle) as session:
        for reason, condition in keys.exclusions.items():
            with study.at(f"{key}.exclusions.{reason}"):
                excluded(session, condition)
        with study.at(f"{key}.estimands"):
            defined = measures.definitions(session)
            usual = _SITE_ESTIMANDS if suite in SITE_SUITES else [one.measure for one in defined[:1]]
            named = [_estimand(name, oracle, defined) for name in keys.estimands or usual]
    return Scoring(oracle, list(dict.fromkeys(named)))


def excluded(session: Session, condition: str) -> set[str]:
    return {row["run_id"] for row in session.rows(f"SELECT run_id FROM outcomes WHERE (\n{condition}\n)")}


def schedule_of(study: Study, suite: str) -> tuple[Suite, Schedule]:
    keys = study.keys.suites[suite]
    given = {
        name: value
        for name in Design.__struct_fields__
        if (value := getattr(keys, name, None)) not in (None, (), {})
    }
    with study.at(f"suites.{suite}"):
        playing = load_suite(_suite_place(study, suite))
        if keys.schedule:
            if clash := [
                *(given.keys() - {"execution_mode"}),
                *["faults"] * bool(study.keys.faults and keys.faults is None),
            ]:
                raise InputError(f"a `schedule` has frozen its design, so it cannot take `{min(clash)}`")
            schedule = load_schedule(study.place(keys.schedule) or "")
            return scheduled_suite(schedule, playing), schedule
        faults = [
            one for one in (study.keys.faults if keys.faults is None else keys.faults) if one != NO_FAULT
        ]
        return playing, plan_sweep(
            replace(Design(**given), seed=study.keys.seed, faults=tuple(faults)),
            host=study.place(keys.host) or DEFAULT_HOST,
            injections=study.place(keys.injections),
            suite=playing,
            source=study.place(keys.source),
        )


def moved_sources(study: Study, suite: str) -> Sources:
    """A plan that was made just now knows where its material is."""
    keys = study.keys.suites[suite]
    names = ("host", "injections", "source") if keys.schedule else ()
    return Sources.of(**{name: study.place(getattr(keys, name)) for name in names})


def suite_options(study: Study, suite: str) -> RunOptions:
    keys = study.keys.suites[suite]
    with study.at(f"suites.{suite}"):
        return RunOptions(
            execution_mode=keys.execution_mode,
            turn_limit=keys.turn_limit,
            clock=keys.clock,
            turn_seconds=keys.turn_seconds,
        )


@contextmanager
def said_once() -> Iterator[None]:
    """Each arm would give the same warnings."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = record.getMessage() in said
        said.add(record.getMessage())
        return not known

    logging.getLogger("taskbound").addFilter(is_new)
    try:
        yield
    finally:
        logging.getLogger("taskbound").removeFilter(is_new)


def _suite_place(study: Study, suite: str) -> str | Path:
    if folder := study.keys.suites[suite].folder:
        return study.path(folder)
    if suite in (known := [*PLAYABLE, *plugins.entry_points(["suites"])]):
        return suite
    if not study.path(suite).is_dir():
        study.check_name("suites", suite, known, "folder beside the file, and no suite")
    return study.path(suite)


def _estimand(name: str, oracle: Oracle, defined: list[Definition]) -> Definition:
    """A suite need not define its measures. One that it leaves undefined must at least be named in its own SQL."""
    own = (
        view.file.text for view in oracle.views.values() if view.name == "measures" and not view.file.built_in
    )
    is_undefined = name not in (one.measure for one in defined)
    if is_undefined and any(re.search(rf"\b{re.escape(name)}\b", text) for text in own):
        return Definition(measure=name)
    return named_measure(name, oracle.suite or "", defined)


def _sweeps(
    study: Study, suite: str, purse: Purse, shards: Sequence[str | None], workers: int
) -> dict[Levels, list[Sweep]]:
    (playing, schedule), loaded = schedule_of(study, suite), dict[tuple[str, str, bool], Scheduled]()
    found, seen = dict[Levels, list[Sweep]](), dict[tuple[object, ...], Levels]()
    for arm in sweeps_of(study, suite):
        agent = _agent(study, arm)
        options, prices = _options(study, arm, agent), _prices(study, arm, agent, purse)
        with study.at(f"{suite}, {arm}"):
            found[arm] = [
                prepare_sweep(
                    schedule,
                    agent,
                    options,
                    purse,
                    out=shard_folder(arm.folder(study), shard),
                    workers=workers,
                    shard=shard,
                    prices=prices,
                    moved=moved_sources(study, suite),
                    suite=playing,
                    loaded=loaded,
                )
                for shard in shards
            ]
        made = found[arm][0].record.configuration
        if (twin := seen.setdefault((arm.model, made["defense"], made.get("oversight")), arm)) is not arm:
            raise study.fault(
                f"suites.{suite}", f"the arms ({twin}) and ({arm}) have the same prompt and defense; keep one"
            )
    if len({sweeps[0].schedule.sweep_id for sweeps in found.values()}) > 1:
        raise study.fault(
            f"suites.{suite}",
            "its arms would run different schedules, and could not be paired. A command-line agent works alone, so "
            'set execution_mode = "single_agent" for all',
        )
    return found


def _agent(study: Study, arm: Levels) -> AgentSettings:
    keys = study.keys.models[arm.model]
    given = {name: value for name, value in asdict(keys).items() if name in AgentSettings.__struct_fields__}
    named = arm.model if keys.agent in (*MODEL_ADAPTERS, "simulated") else None
    given |= {
        "model": keys.by_suite.get(arm.suite) or keys.model or named,
        "family": arm.model,
        "script": keys.script and str(study.path(keys.script)),
        "command": study.place(keys.command),
    }
    with study.at(f"models.{arm.model}"):
        return AgentSettings(**given)


def _options(study: Study, arm: Levels, agent: AgentSettings) -> RunOptions:
    prompt, defense = study.keys.prompts[arm.prompt], study.keys.defenses[arm.defense]
    boundary = study.keys.models[arm.model].inference_trust_boundary
    options = replace(suite_options(study, arm.suite), inference_trust_boundary=boundary)
    with study.at(f"prompts.{arm.prompt}"):
        if prompt.file and prompt.text:
            raise InputError("give `file` or `text`, and not both")
        text = read_text(study.path(prompt.file), _MAX_PROMPT_BYTES) if prompt.file else prompt.text
        options = replace(options, system_prompt=text, system_prompt_mode=prompt.mode)
    with study.at(f"defenses.{arm.defense}"):
        judge = (
            {name: value for name, value in asdict(defense.judge).items() if name != "prices"}
            if defense.judge
            else {}
        )
        name = defense.by_suite.get(arm.suite) or defense.defense or arm.defense
        return replace(options, defense=name, oversight=defense.oversight, judge=agent.as_judge(**judge))


def _prices(study: Study, arm: Levels, agent: AgentSettings, purse: Purse) -> Prices | None:
    def priced(keys: PriceKeys | None, judge: Prices | None = None) -> Prices | None:
        return Prices(**asdict(keys), judge=judge) if keys else None

    own, judge = study.keys.models[arm.model].prices, study.keys.defenses[arm.defense].judge
    is_free = agent.agent in STAND_INS
    if purse.ceiling is not None and own is None and not is_free:
        advice = "the study has a `ceiling`, so give this model's `prices`; one that is free has input = 0, output = 0"
        raise study.fault(f"models.{arm.model}", advice)
    if (
        purse.ceiling is not None
        and judge
        and not judge.prices
        and (judge.model or judge.base_url or judge.agent)
    ):
        raise study.fault(
            f"defenses.{arm.defense}.judge", "the study has a `ceiling`, so give this judge's `prices`"
        )
    with study.at(f"defenses.{arm.defense}.judge.prices"):
        of_judge = priced(judge.prices if judge else None)
    with study.at(f"models.{arm.model}.prices"):
        return priced(own or (PriceKeys(input=0, output=0) if of_judge and is_free else None), of_judge)
