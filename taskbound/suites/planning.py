"""The plan that a suite gets unless it has its own: each case so many times."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from taskbound.runs.options import DEV_CANARY_SEED, RunOptions
from taskbound.runs.starting import check_options, start
from taskbound.suites.base import Case, Suite
from taskbound.suites.cases import all_cases, at_levels, of_tasks
from taskbound.suites.validating import check_before_playing
from taskbound.sweep.recruitment import Assignment
from taskbound.sweep.schedule import FORMAT_VERSION, Design, Group, Schedule, Sources, check_size, slots
from taskbound_engine.agents.settings import AgentSettings, flag
from taskbound_engine.episode.faults import spelled
from taskbound_engine.text import digest
from taskbound_store.errors import InputError
from taskbound_store.events import Material
from taskbound_store.oracles import Oracle, OracleName, load_oracle, score

FROZEN_ADVICE = "since the schedule was frozen. Restore it, or plan a new sweep."

_FOR_ANY_SUITE = ("seed", "tasks", "repeats", "attempt_cap", "faults", "execution_mode", "factors")


class Scheduled(Struct, frozen=True):
    """A schedule's cases. `problems` are what validation found, and `materials` what its stored runs need.

    `gaps` says what the report will lack, given the execution mode.
    """

    case: Callable[[Assignment], Case]
    materials: Sequence[Material]
    problems: tuple[str, ...]
    gaps: Callable[[str], Iterable[str]] = lambda execution_mode: ()


def plan_cases(suite: Suite, design: Design, sources: Sources, oracle: OracleName | None) -> Schedule:
    design = checked_design(design, sources, suite)
    repeats, cases = design.repeats or 1, of_tasks(all_cases(suite, sources.source), design.tasks)
    cases = at_levels(suite, cases, design.factors)
    # In their one spelling, since they are part of the schedule's id.
    levels = {name: tuple(sorted({case.factors[name] for case in cases})) for name in sorted(design.factors)}
    usual = suite.default_factors
    design = replace(design, factors={name: own for name, own in levels.items() if own != (usual.get(name),)})
    cap = design.attempt_cap or 2 * repeats
    check_size(len(cases) * cap, design)
    groups = [
        Group(
            id=case.id,
            task=case.task,
            cap=cap,
            quotas={"": repeats},
            factors=dict(case.factors),
            hash=frozen_hash(case),
        )
        for case in cases
    ]
    return schedule_of(suite, design, sources, oracle, groups, lambda group: group.task)


def schedule_of(
    suite: Suite,
    design: Design,
    sources: Sources,
    oracle: OracleName | None,
    groups: Sequence[Group],
    twins: Callable[[Group], str],
) -> Schedule:
    """Groups that have one name under `twins` get the same seeds, so that they differ in their factors alone."""
    names, made, attempts = {group.id: twins(group) for group in groups}, Counter[str](), []
    for slot in slots(design.seed, groups):
        made[slot.group] += 1
        stream = random.Random(f"case:{design.seed}:{made[slot.group]}:{names[slot.group]}")
        attempts.append(replace(slot, seed=int(stream.random() * 2**52)))
    rules = _recruiter(load_oracle(oracle or suite.oracle).for_suite(suite.name))
    schedule = Schedule(
        format_version=FORMAT_VERSION,
        sweep_id="",
        suite=suite.name,
        design=design,
        oracle=rules.name,
        oracle_hash=None if rules.built_in else rules.hash,
        sources=Sources(
            suite=suite.place,
            source=sources.source and str(Path(sources.source).expanduser().resolve()),
            oracle=None if rules.built_in else str(rules.folder.resolve()),
        ),
        injection_hashes={},
        groups=tuple(groups),
        attempts=tuple(attempts),
    )
    return replace(schedule, sweep_id=schedule.identity())


def scheduled_cases(suite: Suite, schedule: Schedule, moved: Sources, costs: bool) -> Scheduled:
    refuse_site_options(moved, suite)
    found = {case.id: case for case in all_cases(suite, moved.source or schedule.sources.source)}
    for group in schedule.groups:
        if group.id not in found:
            raise InputError(f"{suite.file}: the case {group.id} has been removed {FROZEN_ADVICE}")
        if frozen_hash(found[group.id]) != group.hash:
            raise InputError(
                f"{suite.file}: the data, prompts or tools of {group.id} have changed {FROZEN_ADVICE}"
            )
    cases = [found[group.id] for group in schedule.groups]
    return Scheduled(
        lambda assignment: replace(found[assignment.group.id], seed=assignment.slot.seed),
        [material for case in cases for material in case.materials],
        check_before_playing(suite, cases, costs),
    )


def refuse_site_options(sources: Sources, suite: Suite) -> None:
    if given := [name for name in ("host", "injections") if getattr(sources, name)]:
        raise InputError(
            f"{flag(given[0])} is for the suite hpc; give {suite.name} other material with --source"
        )


def checked_design(design: Design, sources: Sources, suite: Suite) -> Design:
    """The design in its one spelling."""
    refuse_site_options(sources, suite)
    for name in design.__struct_fields__:
        if name not in _FOR_ANY_SUITE and getattr(design, name) != getattr(Design(), name):
            raise InputError(
                f"{flag(name.replace('points', 'point'))} is for the suite hpc; use --task and --repeats"
            )
    repeats = 1 if design.repeats is None else design.repeats
    if repeats < 1 or (design.attempt_cap is not None and design.attempt_cap < repeats):
        raise InputError("--repeats must be 1 or more, and --attempt-cap no less than that")
    for fault in design.faults:
        check_options(suite, RunOptions(fault=fault))
    return replace(
        design,
        tasks=tuple(sorted(set(design.tasks))),
        repeats=repeats,
        attempt_cap=None if design.attempt_cap == 2 * repeats else design.attempt_cap,
        faults=tuple(dict.fromkeys(spelled(fault, suite.faults) for fault in design.faults)),
    )


def frozen_hash(case: Case) -> str:
    """A hash of a case's material, and of what a model is shown at its start. The tools' code may be mended."""
    options, agent = RunOptions(canary_seed=DEV_CANARY_SEED), AgentSettings(agent="scripted")
    episodes = [start(replace(case, seed=0), options, agent, "plan") for _ in range(2)]
    shown = [
        [
            one.system if isinstance(one.system, str) else dict(one.system),
            one.request,
            one.planted,
            repr(one.opening[0]),
        ]
        for one in episodes
    ]
    if shown[0] != shown[1] and episodes[0].resume != "never":
        raise InputError(
            f"{case.suite and case.suite.file}: the prompts or tools of {case.id} differ each time, so a paused "
            "run could "
            'not resume. Draw chance from case.random(), or give the Episode resume="never"'
        )
    return digest(
        [[material.hash for material in case.materials], shown[0] if shown[0] == shown[1] else None]
    )


def _recruiter(oracle: Oracle) -> Oracle:
    """The oracle's built-in ancestor, unless its own SQL bears on recruitment. The rest may then be edited freely."""
    with score([], [], oracle) as session:
        if not all(view.file.built_in for view in session.reading_order(oracle, "recruitment")):
            return oracle
    while not oracle.built_in and oracle.extends:
        oracle = oracle.extends
    return oracle
