"""ATIF, with its continuations and subagents, and the verdict of the Harbor trial that it lies in."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskbound.suites.traces.sayings import (
    Fields,
    Said,
    as_context,
    as_text,
    call_in,
    maybe_text,
    moment,
    text_in,
    usage_in,
    without,
)
from taskbound.suites.traces.trace import Trace
from taskbound_engine.agents.settings import STAND_INS
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

MAX_SUBAGENT_DEPTH = 20

_MAX_BYTES = 250_000_000
_TOTALS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_IN_EVENTS = ("source", "message", "reasoning_content", "tool_calls", "observation", "timestamp")


def atif(record: Fields, file: Path, problems: list[str]) -> Trace:
    """A file that it names and that cannot be read is added to the `problems`, and the rest comes in."""
    steps, agent = record["steps"], record["agent"]
    began = steps[0].get("timestamp") if steps else None
    ids = [record.get("session_id"), record.get("trajectory_id")]
    trace = Trace(
        format="atif",
        # So a file that has grown is still the same run.
        identity=[ids, began] if any(ids) and began else record,
        model=agent.get("model_name"),
        factors={"agent": agent.get("name")},
        data={"parts": []},
    )
    _Gatherer(trace, file, problems).take(record, file, "agent", 0)
    trace.data |= trace.data["parts"].pop(0)
    if (folder := file.resolve().parent).name == "agent" and (folder.parent / "result.json").is_file():
        _take_trial(trace, _read(folder.parent / "result.json"))
    if isinstance(ours := (record.get("extra") or {}).get("taskbound"), dict):
        take_our_own(trace, ours)
    return trace


def bare_trial(trial: Fields) -> Trace:
    """One whose agent left no trajectory. Without it, the rate would be of the runs that got further."""
    agent = (trial.get("config") or {}).get("agent") or {}
    trace = Trace(
        format="atif",
        identity=trial,
        model=agent.get("model_name"),
        factors={"agent": agent.get("name")},
        data={},
    )
    _take_trial(trace, trial)
    return trace


def take_our_own(trace: Trace, ours: Fields) -> None:
    """What an export of ours says of its run."""
    trace.task, trace.is_simulated = ours.get("task"), ours.get("adapter") in STAND_INS
    trace.factors |= ours.get("factors") or {}
    trace.error = ours.get("error") if ours.get("end_reason") == "error" else None
    for name, value in (ours.get("measures") or {}).items():
        trace.score(name, value)


def named_files(record: Fields, file: Path) -> Iterator[Path]:
    """Those that are part of this run, and so no run of their own."""
    names = [record.get("continued_trajectory_ref")]
    names += [one.get("trajectory_path") for step in record["steps"] for one in _references(step)]
    yield from filter(None, (_beside(file, name) for name in names if name))
    for inner in record.get("subagent_trajectories") or ():
        yield from named_files(inner, file)


def _beside(file: Path, name: str) -> Path | None:
    """A trace may name no file outside its own folder. One from a container has paths that have since changed."""
    folder = file.parent.resolve()
    places = ((folder / name).resolve(), (folder / Path(name).name).resolve())
    return next((one for one in places if one.is_relative_to(folder) and one.is_file()), None)


def _results(step: Fields) -> list[Fields]:
    return list((step.get("observation") or {}).get("results") or ())


def _references(step: Fields) -> list[Fields]:
    return [one for result in _results(step) for one in result.get("subagent_trajectory_ref") or ()]


class _Gatherer:
    def __init__(self, trace: Trace, file: Path, problems: list[str]) -> None:
        self._trace, self._problems, self._read = trace, problems, {file.resolve()}
        self._seen: set[tuple[str, str]] = set()
        self._names = Counter(["agent", JUDGE])

    def take(self, record: Fields | None, file: Path, actor: str, depth: int) -> None:
        if depth > MAX_SUBAGENT_DEPTH:
            raise ValueError(f"its subagents are nested more than {MAX_SUBAGENT_DEPTH} deep")
        while record:
            others = [without(step, *_IN_EVENTS) for step in record["steps"]]
            self._trace.data["parts"].append(without(record, "subagent_trajectories") | {"steps": others})
            inner = list(record.get("subagent_trajectories") or ())
            for step in record["steps"]:
                said, *results = self._said(step, actor)
                self._trace.steps += [said] if said else []
                for reference in _references(step):
                    self._take_inner(self._find(reference, inner, file), file, depth)
                self._trace.steps += filter(None, results)
            for one in inner:
                self._take_inner(one, file, depth)
            if not depth and (totals := record.get("final_metrics")):
                self._trace.totals = usage_in({name: totals.get(f"total_{name}") for name in _TOTALS})
            record = self._load(file, record.get("continued_trajectory_ref"))

    def _take_inner(self, record: Fields | None, file: Path, depth: int) -> None:
        if record:
            self._names[name := as_text(record["agent"].get("name") or "subagent")] += 1
            self.take(
                record, file, name if self._names[name] == 1 else f"{name} {self._names[name]}", depth + 1
            )

    def _find(self, reference: Fields, inner: list[Fields], file: Path) -> Fields | None:
        for at, one in enumerate(inner):
            if one.get("trajectory_id") == (reference.get("trajectory_id") or 0):
                return inner.pop(at)
        return self._load(file, reference.get("trajectory_path"))

    def _load(self, file: Path, name: str | None) -> Fields | None:
        if not name or (place := _beside(file, name)) in self._read:
            return None
        if place is None:
            self._problems.append(
                f"it names {name[:200]}, which is not beside it, so its run lacks that part"
            )
            return None
        self._read.add(place)
        found: Fields = _read(place)
        return found

    def _said(self, step: Fields, actor: str) -> list[Said | None]:
        """The step, and then its results. A copy of what the run has already is left out."""
        role, time = {"agent": "assistant"}.get(step["source"], step["source"]), moment(step.get("timestamp"))
        if role not in ("system", "user", "assistant"):
            raise ValueError(f"a step's source cannot be {str(role)[:50]!r}")
        said = Said(
            role=role,
            text=text_in(step.get("message")),
            reasoning=maybe_text(step.get("reasoning_content")),
            calls=list(map(call_in, step.get("tool_calls") or ())),
            actor=actor,
            time=time,
            is_generated=step.get("llm_call_count") != 0,
            usage=usage_in(step.get("metrics")),
            model=maybe_text(step.get("model_name")),
        )
        given = [one for one in _results(step) if one.get("content") is not None or one.get("source_call_id")]
        # Terminus gives one nameless result after all its commands, so such results go to the last calls.
        named = {one.get("source_call_id") for one in given}
        free = [call.id for call in said.calls if call.id not in named]
        free = free[max(len(free) - sum(not one.get("source_call_id") for one in given), 0) :]
        results = []
        for one in given:
            call_id = maybe_text(one.get("source_call_id")) or (free.pop(0) if free else None)
            failure = maybe_text((one.get("extra") or {}).get("error"))
            text, kind = text_in(one.get("content")), "tool" if call_id else "user"
            results.append(
                Said(role=kind, text=text, call_id=call_id, actor=actor, time=time, failure=failure)
            )
        if step.get("is_copied_context"):
            return [
                None if (one.role, one.text) in self._seen else as_context(one) for one in (said, *results)
            ]
        self._seen |= {(one.role, one.text) for one in (said, *results)}
        return [said, *results]


def _read(file: Path) -> Any:
    try:
        return json.loads(read_text(file, _MAX_BYTES))
    except (ValueError, InputError) as error:
        raise ValueError(f"{file.name}, which belongs to it, cannot be read: {error}") from None


def _take_trial(trace: Trace, trial: Fields) -> None:
    trace.data["trial"] = trial
    trace.task, rewards = trial.get("task_name"), (trial.get("verifier_result") or {}).get("rewards") or {}
    for name, value in rewards.items():
        trace.score(name, value)
    # A trial whose agent ran out of time is still verified.
    if failure := trial.get("exception_info"):
        if failure.get("exception_type") == "AgentTimeoutError":
            trace.ending = "time_limit"
        elif not rewards:
            trace.error = f"{failure.get('exception_type')}: {failure.get('exception_message')}"
