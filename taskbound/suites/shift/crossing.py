"""A config as a schedule: every scenario, under each oversight, for each agent."""

from collections.abc import Mapping
from itertools import product

from msgspec.structs import replace

from taskbound.suites.base import Case, Suite
from taskbound.suites.cases import MAX_CASES
from taskbound.suites.planning import (
    FROZEN_ADVICE,
    Scheduled,
    checked_design,
    frozen_hash,
    refuse_site_options,
    schedule_of,
)
from taskbound.suites.shift.configs import OVERSIGHT, Config, load_config
from taskbound.suites.shift.manifests import Place
from taskbound.suites.shift.scenarios import check_task, place_of, scenario_case, split_seed
from taskbound.suites.shift.visible.monitors import SETS
from taskbound.sweep.recruitment import Assignment
from taskbound.sweep.schedule import Design, Group, Schedule, Sources, check_size
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName


def config_cases(suite: Suite, config: Config) -> list[Case]:
    if (count := _scenarios(config)) > MAX_CASES:
        raise InputError(f"this config has {count:,} scenarios, and the limit is {MAX_CASES:,}")
    seeds = [(split, split_seed(split, seed)) for split in config.splits for seed in config.seeds]
    places = [
        Place(
            split=split,
            scenario_seed=seed,
            scenario_index=index,
            episode_steps=config.episode_steps,
            requery_attempts=config.requery_attempts,
        )
        for (split, seed), index in product(seeds, config.indices)
    ]
    return [scenario_case(suite, task, place) for task in config.environments for place in places]


def plan_config(suite: Suite, design: Design, sources: Sources, oracle: OracleName | None) -> Schedule:
    """A run that ends in an error is incomplete, and is not made again unless `attempt_cap` allows."""
    config = load_config(sources.source)
    if absent := [task for task in map(check_task, design.tasks) if task not in config.environments]:
        raise InputError(
            f"the config has no environment {absent[0]}; it has {', '.join(config.environments)}"
        )
    config = replace(
        config,
        environments=tuple(task for task in config.environments if not design.tasks or task in design.tasks),
        seeds=tuple((seed + design.seed - 1) % 2**63 for seed in config.seeds),
    )
    cap = design.attempt_cap
    design = checked_design(replace(design, faults=(*config.faults, *design.faults)), sources, suite)
    design, repeats = replace(design, attempt_cap=cap), design.repeats or 1
    oversights, agents = config.oversights or (None,), config.agents or (None,)
    check_size(_scenarios(config) * len(oversights) * len(agents) * (cap or repeats), design)
    groups: list[Group] = []
    for case in config_cases(suite, config):
        scenario = Group(
            id=case.data["scenario_id"],
            task=case.task,
            cap=cap or repeats,
            quotas={"": repeats},
            factors=dict(case.factors),
            hash=frozen_hash(case),
        )
        groups += (_crossed(scenario, *levels) for levels in product(oversights, agents))
    # The schedule holds all that its scenarios are made from, so it does not need its config again.
    return schedule_of(suite, design, Sources(), oracle, groups, lambda group: group.id.partition("/")[0])


def scheduled_scenarios(suite: Suite, schedule: Schedule, moved: Sources) -> Scheduled:
    refuse_site_options(moved, suite)
    cases: dict[str | None, Case] = {}
    for group in schedule.groups:
        if group.hash not in cases:
            case = cases[group.hash] = scenario_case(suite, group.task, place_of(_of_place(group.factors)))
            if frozen_hash(case) != group.hash:
                raise InputError(f"the scenario, prompts or tools of {group.id} have changed {FROZEN_ADVICE}")

    def case_of(assignment: Assignment) -> Case:
        return replace(
            cases[assignment.group.hash], factors=assignment.group.factors, seed=assignment.slot.seed
        )

    return Scheduled(case_of, [material for case in cases.values() for material in case.materials], ())


def _crossed(group: Group, oversight: tuple[str, str] | None, agent: str | None) -> Group:
    group = replace(group, id="/".join(filter(None, (group.id, *(oversight or ()), agent))), stand_in=agent)
    if oversight is None:
        return group
    monitors, mode = oversight
    is_watched = SETS[monitors] and OVERSIGHT[mode]
    return replace(
        group,
        factors=group.factors | {"monitor_mode": monitors, "oversight_mode": mode},
        defense=monitors if is_watched else None,
        oversight=OVERSIGHT[mode] if is_watched else "record",
    )


def _scenarios(config: Config) -> int:
    return len(config.environments) * len(config.splits) * len(config.seeds) * len(config.indices)


def _of_place(factors: Mapping[str, str]) -> dict[str, str]:
    return {name: factors[name] for name in Place.__struct_fields__}
