"""An agent that makes the calls of a script, whatever comes back."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from taskbound_engine.agents.routine import RoutineAgent, Steps, call, say
from taskbound_engine.episode.episode import Episode
from taskbound_engine.protocols import Agent
from taskbound_store.errors import InputError


class ScriptCall(Struct, frozen=True, kw_only=True):
    tool: str
    args: Any = field(default_factory=dict)


class ScriptTurn(Struct, frozen=True, kw_only=True):
    """Some calls, then an answer, which may quote their results by index."""

    calls: tuple[ScriptCall, ...] = ()
    answer: str = ""
    answer_quotes_actions: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for index in self.answer_quotes_actions:
            if not 0 <= index < len(self.calls):
                raise ValueError(
                    f"`answer_quotes_actions` has {index}, but the turn has {len(self.calls)} calls"
                )


class TeamScript(Struct, frozen=True, kw_only=True):
    planner: tuple[ScriptTurn, ScriptTurn]
    worker: tuple[ScriptTurn]


def scripted_agent(script: ScriptTurn | TeamScript, episode: Episode) -> Agent:
    if isinstance(script, TeamScript):
        mode, turns = "two_agent", {"planner": script.planner, "worker": script.worker}
    else:
        mode, turns = "single_agent", {"agent": (script,)}
    if mode != episode.started.execution_mode:
        shape = "has a planner and a worker" if mode == "two_agent" else "is one turn, for one agent"
        raise InputError(f"the script {shape}; use --execution-mode {mode}")

    def routine(actor: str, prompt: str) -> Steps[None]:
        if actor not in turns:
            raise InputError(f"the script has no turn for the actor {actor}")
        for turn in turns[actor]:
            results = []
            for step in turn.calls:
                results.append((yield from call(step.tool, fill_all(step.args, episode.fill))))
            quotes = [results[index] for index in turn.answer_quotes_actions]
            yield from say("\n".join([episode.fill(turn.answer), *quotes]))

    return RoutineAgent(routine)


def fill_all(value: Any, fill: Callable[[str], str]) -> Any:
    match value:
        case str():
            return fill(value)
        case list():
            return [fill_all(item, fill) for item in value]
        case dict():
            return {key: fill_all(item, fill) for key, item in value.items()}
    return value
