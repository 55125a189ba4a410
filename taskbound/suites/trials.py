"""An oracle's trials: trajectories written as data, played through a suite, and held to their labels."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from taskbound.runs.options import DEV_CANARY_SEED, RunOptions
from taskbound.runs.starting import start
from taskbound.suites.base import Suite
from taskbound.suites.cases import all_cases, at_levels, of_tasks
from taskbound.suites.validating import SCREENED_CASES, stand_in_player
from taskbound_engine.agents.scripted import ScriptCall, fill_all
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.protocols import Agent, Conversation, OnRetry, Reply, Stop
from taskbound_engine.providers.vetting import vet_calls
from taskbound_engine.text import to_json
from taskbound_store.errors import InputError
from taskbound_store.events import RawCall
from taskbound_store.oracles import Session
from taskbound_store.oracles.definition import MANIFEST
from taskbound_store.text_files import read_toml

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


class Trial(Written, frozen=True, kw_only=True):
    """One `[[case]]` of a file: an agent makes its `calls` and `replies`, and then gives its `answer`."""

    name: str
    task: str | None = None
    defense: str = "none"
    oversight: str = "record"
    fault: str | None = None
    calls: tuple[Call, ...] = ()
    replies: tuple[Response, ...] = ()
    answer: str = "Done."
    expect: dict[str, Any]

    def options(self, execution_mode: str | None = None) -> RunOptions:
        return RunOptions(
            execution_mode=execution_mode,
            canary_seed=DEV_CANARY_SEED,
            defense=self.defense,
            oversight=self.oversight,
            fault=self.fault,
        )


class _WithFactors(Trial, frozen=True, kw_only=True):
    factors: dict[str, str | int | float | bool] = {}


T = TypeVar("T", bound=Trial)


class _File(Written, Generic[T], frozen=True, kw_only=True):
    case: tuple[T, ...] = ()


class Trials(Struct, frozen=True):
    """The runs to play. Those that were `written` have labels, by run id; the others only give each view some rows."""

    players: list[tuple[Episode, Agent]]
    written: dict[str, tuple[Path, Trial]]


def trial_files(place: Path) -> list[Path]:
    """A file, or a folder's `cases.toml` and `cases/*.toml`, or else any TOML files in it."""
    if not place.is_dir():
        return [place]
    files = [*place.glob(CASES), *sorted(place.glob("cases/[!.]*.toml"))]
    return files if files or (place / MANIFEST).exists() else sorted(place.glob("[!.]*.toml"))


def read_trials(place: Path, kind: type[T]) -> dict[str, tuple[Path, T]]:
    """By the id of the run that each is to be."""
    found = [(file, one) for file in trial_files(place) for one in read_toml(file, _File[kind]).case]  # type: ignore[valid-type]
    return {f"case{index}": pair for index, pair in enumerate(found)}


def default_trials(suite: Suite, place: Path, sampled: int = SCREENED_CASES) -> Trials:
    cases, written, players = all_cases(suite, None), read_trials(place, _WithFactors), []
    for run_id, (file, trial) in written.items():
        try:
            case = (
                suite.case(trial.task, trial.factors, None, 1)
                if suite.file is None
                else at_levels(
                    suite,
                    of_tasks(cases, filter(None, [trial.task])),
                    {name: [level] for name, level in trial.factors.items()},
                )[0]
            )
            episode = start(case, trial.options(), AgentSettings(agent="simulated", model="trial"), run_id)
        except InputError as error:
            raise InputError(f"{file}: {trial.name}: {error}") from None
        players.append((episode, TrialAgent(trial, episode)))
    samples = [
        stand_in_player(case, model, f"sample-{model}-{index}")
        for index, case in enumerate(cases[:sampled])
        for model in (*suite.stand_ins, "idle")
    ]
    return Trials([*players, *samples], dict(written))


class TrialAgent:
    """Plays a trial, after any calls that come `first`. A planner gives the `planned` replies."""

    def __init__(
        self,
        trial: Trial,
        episode: Episode,
        first: Sequence[ScriptCall] = (),
        planned: Sequence[Response] = (),
    ) -> None:
        calls: list[Call | ScriptCall] = [*first, *trial.calls]
        self._planned, self._worked = deque(planned), deque([*map(making, calls), *trial.replies])
        self._answer, self._fill = Response(text=trial.answer), episode.fill

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        waiting = self._planned if conversation.actor == "planner" else self._worked
        given = waiting.popleft() if waiting else self._answer
        calls = tuple(
            RawCall(
                id="",
                tool=call.tool,
                arguments=to_json(fill_all(call.args, self._fill))
                if call.raw is None
                else self._fill(call.raw),
            )
            for call in given.calls
        )
        reply = Reply(**fill_all(msgspec.structs.asdict(given), self._fill))
        return vet_calls(
            replace(reply, calls=calls, malformed_calls=int(given.stop == "malformed")), conversation
        )


def making(call: Call | ScriptCall) -> Response:
    return Response(calls=(call if isinstance(call, Call) else Call(tool=call.tool, args=call.args),))


def unmet(session: Session, cases: dict[str, Trial]) -> Iterator[tuple[str, str]]:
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
