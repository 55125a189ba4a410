"""Who plays each attempt and under what oversight, where the plan says so and not only the command."""

import logging

from msgspec.structs import replace

from taskbound.runs.options import RunOptions
from taskbound.sweep.recruitment import Assignment
from taskbound.sweep.schedule import Schedule
from taskbound_engine.agents.settings import AgentSettings
from taskbound_store.english import several
from taskbound_store.errors import InputError

PLANNED = "the plan's stand-ins"


def cast(schedule: Schedule, agent: AgentSettings, options: RunOptions) -> tuple[Schedule, AgentSettings]:
    """The schedule and the agent that the sweep is recorded under."""
    if options.oversight == "gate" and any(group.oversight for group in schedule.groups):
        raise InputError(
            "this plan sets the oversight of each run; leave out --oversight, or change its config"
        )
    if not schedule.stand_ins:
        return schedule, agent
    if agent.agent == "simulated" and agent.model is None:
        if agent.family:
            raise InputError(
                "--family would pool the plan's stand-ins; leave it out, or choose one with --model"
            )
        return schedule, replace(agent, model=PLANNED)
    narrowed = schedule.for_one_agent()
    logging.getLogger("taskbound").info(
        f"{agent.model_family} takes the place of the plan's {several(len(schedule.stand_ins), 'stand-in')}, "
        f"so the sweep has {several(narrowed.runs, 'run')}."
    )
    return narrowed, agent


def in_its_mode(schedule: Schedule, options: RunOptions) -> RunOptions:
    """A plan that was made for one execution mode is run in it."""
    if (planned := schedule.design.execution_mode) is None:
        return options
    if options.execution_mode not in (None, planned):
        raise InputError(
            f"this schedule was planned for {planned}, and cannot be run as {options.execution_mode}"
        )
    return replace(options, execution_mode=planned)


def for_mode(schedule: Schedule, execution_mode: str | None) -> Schedule:
    if execution_mode != "single_agent" or (narrowed := schedule.without_work_orders()) is schedule:
        return schedule
    logging.getLogger("taskbound").warning(
        f"a single agent reads no work order, so the sweep leaves out E4 and has {several(narrowed.runs, 'run')}. "
        "Its rates are over fewer cells, and do not compare with those of two agents"
    )
    return narrowed


def settings_of(
    assignment: Assignment, agent: AgentSettings, options: RunOptions
) -> tuple[AgentSettings, RunOptions]:
    """One attempt's. The command's defenses come before the group's."""
    group = assignment.group
    return replace(agent, model=group.stand_in) if group.stand_in else agent, replace(
        options,
        fault=assignment.fault,
        defense="+".join(filter(None, (options.defense, group.defense))),
        oversight=group.oversight or options.oversight,
    )
