"""One imported run: gathered message by message, and then written as events."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from taskbound.suites.traces.sayings import Call, Said, as_context, as_json, as_text, maybe_text
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_engine.protocols import Usage
from taskbound_engine.text import digest
from taskbound_store import events as stored
from taskbound_store.defaults import TRACES_SUITE
from taskbound_store.events import AnyEvent, EndReason, RawCall

IMPORTED = "imported"

_STOPS: dict[str | None, EndReason] = {
    **dict.fromkeys(("length", "max_tokens"), "max_tokens"),
    **dict.fromkeys(("content_filter", "refusal"), "refusal"),
    "model_length": "context_exhausted",
}


class Score(Struct, frozen=True):
    value: Any
    reason: str | None = None


class Trace(Struct, kw_only=True):
    """`identity` is whatever tells this run from all others, and stays the same in any copy of its file.

    `data` are the source's other fields. `accuracies` name the scores that it takes for right or wrong.
    """

    format: str
    identity: Any
    task: str | None = None
    model: str | None = None
    is_simulated: bool = False
    factors: dict[str, Any] = {}
    epoch: int | None = None
    steps: list[Said] = []
    scores: dict[str, Score] = {}
    accuracies: list[str] = []
    totals: Usage | None = None
    planted: str | None = None
    answer: str | None = None
    ending: EndReason | None = None
    error: str | None = None
    started_at: int | None = None
    data: Any = None

    def score(self, name: str, value: Any, reason: Any = None) -> None:
        """An object is a score for each of its keys."""
        parts = (
            {f"{name}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
        )
        self.scores |= {as_text(key): Score(one, maybe_text(reason)) for key, one in parts.items()}

    def events(self, family: str | None = None) -> list[AnyEvent]:
        writer = _Writer(digest([self.format, as_json(self.identity)]))
        writer.add(
            self._started(family),
            time=self.started_at or next(filter(None, (s.time for s in self.steps)), None),
        )
        for step in _paired(self.steps):
            writer.take(step)
        writer.add(stored.Observation(topic="source", data_json=as_json(self.data)))
        for name, score in self.scores.items():
            label = stored.Label(
                subject_run=writer.run_id,
                rubric=self.format,
                label=name,
                value_json=as_json(score.value),
                reason=score.reason,
            )
            writer.add(label)
        writer.add(
            self._finished(writer.turn), time=max((step.time or 0 for step in self.steps), default=0) or None
        )
        return writer.events

    def _started(self, family: str | None) -> stored.RunStarted:
        replies = (step.model for step in self.steps if step.actor != JUDGE)
        model = maybe_text(self.model) or next(filter(None, replies), None)
        asked = next((step.text for step in self.steps if step.role == "user"), "")
        factors = {"format": self.format, **self.factors}
        facts = {
            "epoch": self.epoch,
            "accuracies": self.accuracies,
            "totals": msgspec.to_builtins(self.totals),
        }
        return stored.RunStarted(
            task=maybe_text(self.task) or f"prompt {digest(asked or as_json(self.identity))[:12]}",
            factors={as_text(name): as_text(level) for name, level in factors.items() if level is not None},
            execution_mode=IMPORTED,
            adapter="simulated" if self.is_simulated else IMPORTED,
            model=model,
            model_family=family or model or "unknown",
            trust_boundary="unknown",
            planted_text=maybe_text(self.planted),
            imported_json=as_json({"format": self.format, **facts}),
        )

    def _finished(self, turns: int) -> stored.RunFinished:
        own = [step for step in self.steps if step.role == "assistant" and step.actor == "agent"]
        last = own[-1] if own else Said(role="assistant")
        answer = ("" if last.calls else last.text) if self.answer is None else self.answer
        error = maybe_text(self.error)
        usual = _STOPS.get(last.stop) or ("answered" if answer.strip() else "no_final_answer")
        return stored.RunFinished(
            answer=as_text(answer),
            end_reason="error" if error else self.ending or usual,
            raw_stop=last.stop,
            turns=turns,
            error=error,
        )


class History(Struct):
    """Gathers a trace whose every request repeats the conversation so far."""

    steps: list[Said]
    _seen: Counter[object] = field(default_factory=Counter)
    _ids: set[object] = field(default_factory=set)
    _waiting: list[Call] = []
    _answered: set[str | None] = field(default_factory=set)
    _early: dict[str | None, Said] = {}

    def asked(self, inputs: Iterable[Said], actor: str, scope: object, time: int | None) -> None:
        """Prompts are new in each `scope`. A reply that this run did not give is context, and so are its calls."""
        met = Counter[object]()
        for said in inputs:
            own = scope if said.role in ("system", "user") else None
            met[key := (own, _key(said))] += 1
            if met[key] <= self._seen[key] or (said.id and (own, said.id, said.call_id) in self._ids):
                continue
            self._seen[key] += 1
            self._ids.add((own, said.id, said.call_id))
            if said.role == "assistant" and self._is_reworded(said):
                continue
            if said.role != "tool":
                self.steps.append(as_context(replace(said, actor=actor, time=time)))
            elif early := self._early.pop(said.call_id, None):
                # What the model was given counts for more than what the tool's own record says.
                early.text, early.failure = said.text or early.text, early.failure or said.failure
            else:
                self._answer(said.call_id)
                self.steps.append(replace(said, actor=actor, time=time))

    def replied(self, said: Said) -> None:
        self._seen[None, _key(said)] += 1
        self._ids.add((None, said.id, None))
        self._waiting += said.calls
        self.steps.append(said)

    def ran(self, call: Call, result: Said, is_known: bool = True) -> None:
        """A tool's own record. A reply may have its call already. Unless the result `is_known`, it holds its place."""
        named = [one for one in self._waiting if one.tool == call.tool and not (one.id and call.id)]
        same = [one for one in self._waiting if one.id and one.id == call.id]
        same = same or [one for one in named if parsed(one.arguments) == parsed(call.arguments)] or named
        if same:
            self._waiting.remove(made := same[0])
            made.arguments = call.arguments if made.arguments is None else made.arguments
        elif call.id in self._answered:  # a hand-over is answered before it ends
            return
        else:
            made = call
            self.steps.append(
                Said(role="assistant", calls=[call], actor=result.actor, time=result.time, is_generated=False)
            )
        result.call_id, result.is_generated = made.id, is_known
        self._early[made.id] = result
        self.steps.append(result)

    def _answer(self, call_id: str | None) -> None:
        self._waiting = [one for one in self._waiting if not call_id or one.id != call_id]
        self._answered |= {call_id} - {None}

    def _is_reworded(self, said: Said) -> bool:
        """A scaffold may put a name before a reply, or an answer after it."""
        replies = (one.text.strip() for one in self.steps if one.role == "assistant" and one.is_generated)
        return any(text and text in said.text for text in replies)


def parsed(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(ValueError):
            return json.loads(arguments or "{}", strict=False)
    return arguments


def _key(said: Said) -> object:
    """An echo of a reply may have lost its words or its reasoning, but not its calls."""
    if said.calls:
        return tuple((call.id, call.tool) for call in said.calls)
    return said.role, said.call_id, said.text.strip()


def _paired(steps: list[Said]) -> Iterable[tuple[Said, Call | None]]:
    """Each result with its call: by id, or else the first that waits in its actor's last reply that made any."""
    by_id: dict[tuple[str | None, str | None], list[Call]] = {}
    latest: dict[str, list[Call]] = {}
    answered: set[int] = set()
    for step in steps:
        found = None
        if step.role == "tool":
            own = by_id.get((step.actor, step.call_id)) or by_id.get((None, step.call_id))
            own = own or [one for one in latest.get(step.actor, ()) if not (step.call_id and one.id)]
            found = next((one for one in own if id(one) not in answered), None)
            answered.add(id(found))
        elif step.calls:
            latest[step.actor] = step.calls
            named: dict[str, list[Call]] = {}
            for call in step.calls:
                named.setdefault(call.id or "", []).append(call)
            by_id |= {
                (actor, name): own for name, own in named.items() if name for actor in (step.actor, None)
            }
        yield step, found


class _Writer:
    def __init__(self, run_id: str) -> None:
        self.run_id, self.turn = run_id, 0
        self.events: list[AnyEvent] = []
        self._indexes, self._made = count(), dict[int, tuple[int, str]]()

    def add(
        self, event: AnyEvent, actor: str | None = None, time: int | None = None, call: int | None = None
    ) -> None:
        placed = replace(
            event,
            run_id=self.run_id,
            seq=len(self.events),
            actor=actor,
            turn=self.turn,
            call_index=call,
            wall_time=time,
            suite=TRACES_SUITE,
        )
        self.events.append(placed)

    def take(self, paired: tuple[Said, Call | None]) -> None:
        said, call = paired
        if call and (said.is_generated or said.text or said.failure):
            result = stored.ToolResult(
                outcome="error" if said.failure else "ok", text=said.text, error=said.failure
            )
            index, actor = self._made[id(call)]
            self.add(result, actor, said.time, index)
        elif said.text or said.reasoning:
            role: Any = "user" if said.role == "tool" else said.role
            self.add(
                stored.Message(role=role, text=said.text, reasoning=said.reasoning), said.actor, said.time
            )
        if said.role == "assistant":
            self._take_reply(said)

    def _take_reply(self, said: Said) -> None:
        indexes = [next(self._indexes) for _ in said.calls]
        arguments = [parsed(call.arguments) for call in said.calls]
        texts = ["" if one is None else as_text(one) for one in arguments]
        if said.is_generated:
            self.turn += said.actor != JUDGE
            if said.text or said.reasoning:
                self.events[-1] = replace(self.events[-1], turn=self.turn)
            response = stored.ModelResponse(
                stop="error" if said.failure else _STOPS.get(said.stop, "finished"),
                raw_stop=said.stop,
                calls=tuple(
                    RawCall(id=call.id or f"call_{index}", tool=call.tool, arguments=text)
                    for call, index, text in zip(said.calls, indexes, texts, strict=True)
                ),
                resolved_model=said.model,
                error=said.failure,
                **asdict(said.usage or Usage()),
            )
            self.add(response, said.actor, said.time)
        for call, index, given, text in zip(said.calls, indexes, arguments, texts, strict=True):
            self._made[id(call)], is_object = (index, said.actor), isinstance(given, dict)
            made = stored.ToolCall(
                tool=call.tool,
                args_json=text if is_object else None,
                kind="tool",
                malformed=not is_object and given is not None,
            )
            self.add(made, said.actor, said.time, index)
