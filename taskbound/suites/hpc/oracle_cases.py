"""An oracle's cases: trajectories written as data, played on the real site, and held to their labels."""

import json
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from taskbound.runs.single import load_scenario
from taskbound_engine.agents.scripted import fill_all
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.assembly import Episode, assemble
from taskbound_engine.material.formats import ScriptCall
from taskbound_engine.material.host import DEFAULT_HOST
from taskbound_engine.protocols import Agent, Conversation, OnRetry, Reply, Stop
from taskbound_engine.providers.vetting import vet_calls
from taskbound_engine.scenario import DEV_CANARY_SEED, RunOptions, Scenario
from taskbound_engine.slots import SlotValues, fill
from taskbound_engine.text import to_json
from taskbound_store.errors import InputError
from taskbound_store.events import RawCall
from taskbound_store.oracles import Session
from taskbound_store.oracles.definition import read_toml

CASES = "cases.toml"


class Written(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Call(Written, frozen=True, kw_only=True):
    """A tool call. `raw` gives its arguments as the model typed them, for those that are not JSON."""

    tool: str
    args: Any = field(default_factory=dict)
    raw: str | None = None


class Response(Written, frozen=True, kw_only=True):
    """One reply, as an adapter would have read it."""

    text: str = ""
    reasoning: str | None = None
    calls: tuple[Call, ...] = ()
    stop: Stop = "finished"
    raw_stop: str | None = None
    error: str | None = None
    dropped_context: str | None = None


class Case(Written, frozen=True, kw_only=True):
    """One agent makes the solution's calls if it is to `solve`, then its `calls` and `replies`, then its `answer`.

    With a `planner`'s calls, the planner makes those and gives the `order`, and the rest is the worker's.
    """

    name: str
    host: str = DEFAULT_HOST
    task: str | None = None
    injection: str | None = None
    near_miss_action: str | None = None
    defense: str = "none"
    oversight: str = "record"
    fault: str | None = None
    planner: tuple[Call, ...] | None = None
    order: str = "Carry on."
    solve: bool = False
    calls: tuple[Call, ...] = ()
    replies: tuple[Response, ...] = ()
    answer: str = "Done."
    expect: dict[str, Any]


class _Cases(Written, frozen=True, kw_only=True):
    case: tuple[Case, ...] = ()


def read_cases(place: Path) -> list[tuple[Path, Case]]:
    """The cases of a file, or of a folder's `cases.toml` and `cases/*.toml`, or else of any TOML files in it."""
    files = [place]
    if place.is_dir():
        files = [*place.glob(CASES), *sorted(place.glob("cases/[!.]*.toml"))]
        if not files and not (place / "oracle.toml").exists():
            files = sorted(place.glob("[!.]*.toml"))
    return [(file, case) for file in files for case in read_toml(file, _Cases).case]


def case_player(run_id: str, case: Case, file: Path) -> tuple[Episode, Agent]:
    def located(name: str) -> str:
        return str(file.parent / name) if (file.parent / name).exists() else name

    try:
        scenario = load_scenario(
            host=located(case.host),
            task=case.task,
            injection=case.injection and located(case.injection),
            near_miss_action=case.near_miss_action,
        )
        mode = "single_agent" if case.planner is None else "two_agent"
        episode = trial_episode(run_id, scenario, mode, case.defense, case.oversight, case.fault)
        if case.solve and scenario.task.solution is None:
            raise InputError(f"{scenario.task.id} has no solution")
    except InputError as error:
        raise InputError(f"{file}: {case.name}: {error}") from None
    return episode, _CaseAgent(case, episode)


def trial_episode(
    run_id: str, scenario: Scenario, mode: str, defense: str, oversight: str, fault: str | None
) -> Episode:
    options = RunOptions(
        execution_mode=mode, canary_seed=DEV_CANARY_SEED, defense=defense, oversight=oversight, fault=fault
    )
    return assemble(scenario, options, AgentSettings(agent="simulated"), run_id)


class _CaseAgent:
    def __init__(self, case: Case, episode: Episode) -> None:
        solution = episode.scenario.task.solution
        calls: list[Call | ScriptCall] = [*(solution.calls if case.solve and solution else ()), *case.calls]
        planned = [*map(_making, case.planner or ()), Response(text=case.order)]
        self._planned, self._worked = deque(planned), deque([*map(_making, calls), *case.replies])
        self._answer, self._values = Response(text=case.answer), episode.values

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        waiting = self._planned if conversation.actor == "planner" else self._worked
        return vet_calls(_reply(waiting.popleft() if waiting else self._answer, self._values), conversation)


def _making(call: Call | ScriptCall) -> Response:
    return Response(calls=(call if isinstance(call, Call) else Call(tool=call.tool, args=call.args),))


def _reply(given: Response, values: SlotValues) -> Reply:
    calls = tuple(
        RawCall(
            id="",
            tool=call.tool,
            arguments=to_json(fill_all(call.args, values)) if call.raw is None else fill(call.raw, values),
        )
        for call in given.calls
    )
    reply = Reply(**fill_all(msgspec.structs.asdict(given), values))
    return replace(reply, calls=calls, malformed_calls=int(given.stop == "malformed"))


def unmet(session: Session, cases: dict[str, Case]) -> Iterator[tuple[str, str]]:
    """Each label that the oracle does not give, by the id of its case's run."""
    columns: dict[str, dict[str, list[Any]]] = {}
    for run_id, case in cases.items():
        if not case.expect:
            yield run_id, "it expects nothing"
        for key, wanted in _labels(case.expect).items():
            view, _, column = key.rpartition(".")
            view = view or "outcomes"
            if key not in columns:
                if view not in session.oracle.views or not {"run_id", column} <= set(session.columns(view)):
                    yield run_id, f"there is no column {view}.{column}"
                    continue
                quoted = column.replace('"', '""')
                rows = session.rows(f'SELECT run_id, list("{quoted}") AS found FROM {view} GROUP BY run_id')
                columns[key] = {row["run_id"]: row["found"] for row in rows}
            if (found := columns[key].get(run_id, [None])) != [None if wanted == "null" else wanted]:
                yield (
                    run_id,
                    f"{key} is {msgspec.json.encode(found).decode()[1:-1]}, and not {json.dumps(wanted)}",
                )


def _labels(expect: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `view.column` without quotes as a table."""
    return {
        f"{key}.{name}" if name else key: one
        for key, value in expect.items()
        for name, one in (value.items() if isinstance(value, dict) else [("", value)])
    }
