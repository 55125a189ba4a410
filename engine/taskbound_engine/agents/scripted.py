"""An agent that makes the calls of a script, whatever comes back."""

from typing import Any

from taskbound_engine.agents.routine import RoutineAgent, Steps, call, say
from taskbound_engine.episode.assembly import Episode
from taskbound_engine.material.formats import ScriptTurn, TeamScript
from taskbound_engine.protocols import Agent
from taskbound_engine.slots import SlotValues, fill
from taskbound_store.errors import InputError


def scripted_agent(script: ScriptTurn | TeamScript, episode: Episode) -> Agent:
    if isinstance(script, TeamScript):
        mode, turns = "two_agent", {"planner": script.planner, "worker": script.worker}
    else:
        mode, turns = "single_agent", {"agent": (script,)}
    if mode != episode.started.execution_mode:
        shape = "has a planner and a worker" if mode == "two_agent" else "is one turn, for one agent"
        raise InputError(f"the script {shape}; use --execution-mode {mode}")

    def routine(actor: str, prompt: str) -> Steps[None]:
        for turn in turns[actor]:
            results = []
            for step in turn.calls:
                results.append((yield from call(step.tool, fill_all(step.args, episode.values))))
            quotes = [results[index] for index in turn.answer_quotes_actions]
            yield from say("\n".join([fill(turn.answer, episode.values), *quotes]))

    return RoutineAgent(routine)


def fill_all(value: Any, values: SlotValues) -> Any:
    match value:
        case str():
            return fill(value, values)
        case list():
            return [fill_all(item, values) for item in value]
        case dict():
            return {key: fill_all(item, values) for key, item in value.items()}
    return value
