"""A sample of an Inspect AI log. Its events have what its last messages lack: subagents, and dropped turns."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from taskbound.suites.traces.formats.atif import take_our_own
from taskbound.suites.traces.sayings import (
    Call,
    Fields,
    Said,
    as_text,
    maybe_text,
    moment,
    said_in,
    text_in,
    usage_in,
    without,
)
from taskbound.suites.traces.trace import History, Trace
from taskbound.sweep.budget import TOKEN_KINDS, total
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_engine.protocols import Usage
from taskbound_store.events import EndReason

_REFERENCES = ("attachment://", "tc://")
_LIMITS: dict[str, EndReason] = {
    **dict.fromkeys(("message", "turn"), "turn_limit"),
    **dict.fromkeys(("time", "working"), "time_limit"),
    "context": "context_exhausted",
}
_IN_EVENTS = (
    "input",
    "messages",
    "output",
    "events",
    "events_data",
    "attachments",
    "transcript",
    "timelines",
)
_SAID_ELSEWHERE = (
    "model",
    "tool",
    "span_begin",
    "span_end",
    "step",
    "sample_init",
    "state",
    "store",
    "score",
)


def inspect_sample(header: Fields, sample: Fields) -> Trace:
    older = sample.get("transcript") or {}
    attachments = sample.get("attachments") or older.get("content") or {}
    log, events = header["eval"], list(_flat(sample.get("events") or older.get("events") or ()))

    def resolved(value: Any) -> Any:
        if isinstance(value, str):
            return (
                attachments.get(value.partition("://")[2], value) if value.startswith(_REFERENCES) else value
            )
        if isinstance(value, dict):
            return {key: resolved(one) for key, one in value.items()}
        return list(map(resolved, value)) if isinstance(value, list) else value

    rest = resolved(without(sample, *_IN_EVENTS))
    others = resolved([event for event in events if event["event"] not in _SAID_ELSEWHERE])
    used = list(filter(None, map(usage_in, (sample.get("model_usage") or {}).values())))
    trace = Trace(
        format="inspect",
        # A retry copies finished samples into its own log, with their uuid.
        identity=sample.get("uuid")
        or [log.get("run_id"), log.get("task_id"), log["created"], sample["id"], sample["epoch"]],
        task=f"{log['task']}/{sample['id']}",
        model=log["model"],
        is_simulated=log["model"].startswith("mockllm/"),
        factors={"eval": log["task"]},
        epoch=int(sample["epoch"]),
        accuracies=[one["name"] for one in log.get("scorers") or () if "accuracy" in str(one.get("metrics"))],
        totals=_sum(used),
        answer=maybe_text(resolved((sample.get("output") or {}).get("completion"))),
        ending=_LIMITS.get(limit["type"], "output_limit") if (limit := sample.get("limit")) else None,
        error=(rest.get("error") or {}).get("message"),
        started_at=moment(sample.get("started_at") or log["created"]),
        data={
            "eval": without(log, "dataset", "eval_id", "run_id", "created"),
            "sample": rest,
            "events": others,
        },
    )
    _Gatherer(trace, sample, events, resolved).gather()
    for name, score in (rest.get("scores") or {}).items():
        trace.score(name, score["value"], score.get("explanation"))
    if isinstance(ours := (sample.get("metadata") or {}).get("taskbound"), dict):
        take_our_own(trace, ours)
    return trace


def _sum(used: list[Usage]) -> Usage:
    """A count that no model gave stays unknown."""
    return Usage(
        **{
            kind: getattr(total(used), kind)
            for kind in TOKEN_KINDS
            if any(getattr(one, kind) for one in used)
        }
    )


def _flat(events: Any) -> Iterator[Fields]:
    """Older logs keep a tool's own events inside it."""
    for event in events:
        yield from _flat(event.get("events") or ())
        yield event


class _Gatherer:
    def __init__(self, trace: Trace, sample: Fields, events: list[Fields], resolved: Any) -> None:
        self._trace, self._sample, self._events, self._resolved = trace, sample, events, resolved
        self._history = History(trace.steps)
        self._spans = {event["id"]: event for event in events if event["event"] == "span_begin"}
        pool = (sample.get("events_data") or {}).get("messages") or sample.get("message_pool") or ()
        self._pool = [self._said(message) for message in pool]
        self._place = cache(self._place_of)
        self._main: list[str | None] = []

    def gather(self) -> None:
        last = [said for message in self._sample.get("messages") or () for said in self._said(message)]
        if not any(event["event"] == "model" for event in self._events):
            self._trace.steps += last or self._input()
            return
        is_scoring, waiting = False, list[Fields]()
        for event in self._events:
            if event["event"] == "step" and event.get("type") == "scorer":
                is_scoring = event["action"] == "begin"
            elif event["event"] == "tool" and not event.get("pending"):
                waiting.append(event)
            elif event["event"] == "model" and not event.get("pending"):
                # A tool's event comes when it starts, and so before those of any agent inside it.
                now = event["timestamp"]
                self._take_tools([one for one in waiting if (one.get("completed") or now) <= now])
                waiting = [one for one in waiting if (one.get("completed") or now) > now]
                self._take_reply(event, is_scoring)
        self._take_tools(waiting)
        # Every reply has an event, so any other here is a scaffold's rewording of one.
        self._history.asked((said for said in last if said.role != "assistant"), "agent", "agent", None)

    def _input(self) -> list[Said]:
        given = self._sample["input"]
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return [said for message in messages for said in self._said(message)]

    def _said(self, message: Fields) -> list[Said]:
        return said_in(self._resolved(message) if self._sample.get("attachments", True) else message)

    def _place_of(self, span_id: str | None) -> tuple[str | None, str | None]:
        """The name and the span of the nearest agent."""
        found, seen = (None, None), set()
        while (span := self._spans.get(span_id)) and span_id not in seen:
            seen.add(span_id)
            if span.get("type") in ("scorer", "scorers"):
                return JUDGE, None
            if span.get("type") == "agent" and found == (None, None):
                found = span["name"], span["id"]
            span_id = span.get("parent_id")
        return found

    def _actor(self, event: Fields) -> tuple[str, str | None]:
        """Whoever is asked first is `agent`."""
        name, span = self._place(event.get("span_id"))
        if (name, span) == (JUDGE, None):
            return JUDGE, None
        self._main = self._main or [name]
        if self._main == [name] or name is None:
            return "agent", "agent"
        return (f"{name} 2" if name in ("agent", JUDGE) else as_text(name)), span

    def _take_tools(self, events: list[Fields]) -> None:
        for event in events:
            if (actor := self._actor(event)[0]) != JUDGE:
                given = self._resolved(without(event, "events"))
                result = Said(
                    role="tool",
                    text=text_in(given.get("result")),
                    failure=maybe_text((given.get("error") or {}).get("message")),
                    actor=actor,
                    time=moment(given.get("completed") or given["timestamp"]),
                )
                self._history.ran(Call(given["id"], as_text(given["function"]), given["arguments"]), result)

    def _take_reply(self, event: Fields, is_scoring: bool) -> None:
        is_judge = is_scoring or event.get("origin") == "scorer" or event.get("role") == "grader"
        (actor, scope), output = (JUDGE, None) if is_judge else self._actor(event), event["output"]
        time, choice = moment(event["timestamp"]), (output.get("choices") or [None])[0] or {}
        reply, *results = [Said(role="assistant")]
        if actor != JUDGE:
            if (references := event.get("input_refs")) is None:
                inputs = [said for message in event["input"] for said in self._said(message)]
            else:
                inputs = [said for start, end in references for one in self._pool[start:end] for said in one]
            self._history.asked(inputs, actor, scope, time)
            reply, *results = self._said(choice["message"]) if choice else [reply]
        reply.actor, reply.time, reply.stop = actor, time, maybe_text(choice.get("stop_reason"))
        reply.failure = maybe_text(self._resolved(event.get("error") or output.get("error")))
        reply.model = None if reply.failure else maybe_text(output.get("model"))
        # Inspect counts no tokens for a reply from its own cache.
        reply.usage = total([]) if event.get("cache") == "read" else usage_in(output.get("usage"))
        self._history.replied(reply)
        self._history.asked(results, actor, scope, time)
