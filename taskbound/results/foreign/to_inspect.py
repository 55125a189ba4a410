"""Runs as Inspect AI's `.eval` logs: one for each arm, with a sample for each case and an epoch for each repeat."""

import re
import statistics
import zipfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from taskbound import __version__
from taskbound.output.files import json_text, replacing
from taskbound.results.documents import Row
from taskbound.results.foreign.dialogues import Dialogue, Made, Turn, dialogues, present
from taskbound.results.opening import Results
from taskbound_engine.text import digest

# Inspect needs a time for everything, and a trace may have none.
_NO_TIME = "1970-01-01T00:00:00+00:00"
_PLAIN = re.compile(r"[^\w.]+", re.ASCII)
_STOPS = {"max_tokens": "max_tokens", "refusal": "content_filter", "context_exhausted": "model_length"}
_LIMITS = {
    "turn_limit": "message",
    "time_limit": "time",
    "context_exhausted": "context",
    "output_limit": "custom",
}


def write_inspect(stored: Results, out: Path) -> list[Path]:
    logs: dict[tuple[str, ...], _Log] = {}
    with ExitStack() as stack:
        for run in dialogues(stored):
            defense = None if run.facts["defense"] == "none" else run.facts["defense"]
            arm = tuple(filter(None, (stored.suite, run.model, defense, run.facts["oversight"])))
            if arm not in logs:
                file = out / f"{_PLAIN.sub('-', '_'.join(arm))[:150]}_{digest(arm)[:6]}.eval"
                draft = stack.enter_context(replacing(file))
                logs[arm] = _Log(
                    file, stack.enter_context(zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED)), run
                )
            logs[arm].add(run)
        for log in logs.values():
            log.finish()
    return [log.file for log in logs.values()]


class _Log:
    def __init__(self, file: Path, archive: zipfile.ZipFile, first: Dialogue) -> None:
        self.file, self._archive, self._facts, self._model = file, archive, first.facts, first.model
        self._epochs, self._used = Counter[str](), Counter[str]()
        self._values: dict[str, list[float]] = defaultdict(list)
        self._summaries: list[Row] = []

    def add(self, run: Dialogue) -> None:
        facts = run.facts
        name = " ".join(
            [facts["task"], *(f"{factor}={level}" for factor, level in sorted(facts["factors"].items()))]
        )
        self._epochs[name] += 1
        self._used.update(used := _usage(run.usage) or {})
        for measure, value in facts["measures"].items():
            self._values[measure].append(value)
        summary = present(
            id=name,
            epoch=self._epochs[name],
            uuid=facts["run_id"],
            input=next((turn.text for turn in run.turns if turn.role == "user"), ""),
            target="",
            scores={measure: {"value": value} for measure, value in facts["measures"].items()},
            metadata={"taskbound": facts},
            model_usage={run.model: used} if used else {},
            started_at=facts["started_at"],
            completed_at=facts["finished_at"],
        )
        error, limit = (
            facts["end_reason"] == "error" and (facts["error"] or "error"),
            _LIMITS.get(facts["end_reason"]),
        )
        self._summaries.append(summary | present(error=error or None, limit=limit, completed=True))
        sample = (
            summary
            | _transcript(run)
            | present(
                output=_output(run.model, {"role": "assistant", "content": facts["answer"]}, "stop", None),
                error={"message": error, "traceback": "", "traceback_ansi": ""} if error else None,
                limit=limit and {"type": limit, "limit": 0, "reason": facts["end_reason"]},
            )
        )
        self._write(f"samples/{name}_epoch_{self._epochs[name]}.json", sample)

    def finish(self) -> None:
        facts, key = self._facts, digest([one["uuid"] for one in self._summaries])
        started = facts["started_at"] or _NO_TIME
        spec = {
            **dict.fromkeys(("eval_id", "run_id", "task_id"), key),
            "created": started,
            "task": facts["suite"],
            "task_args": present(**{name: facts[name] for name in ("defense", "oversight")}),
            "dataset": {"samples": len(self._epochs), "sample_ids": list(self._epochs)},
            "model": self._model,
            "config": {"epochs": max(self._epochs.values())},
            "packages": {"taskbound": __version__},
            "metadata": {"oracle": facts["oracle"]},
        }
        scores = [
            {
                "name": name,
                "scorer": name,
                "scored_samples": len(values),
                "metrics": {"mean": {"name": "mean", "value": statistics.fmean(values)}},
            }
            for name, values in self._values.items()
        ]
        ended = max(str(one.get("completed_at", started)) for one in self._summaries)
        done = sum("error" not in one for one in self._summaries)
        header = {
            "version": 2,
            "status": "success",
            "eval": spec,
            "plan": {},
            "results": {"total_samples": len(self._summaries), "completed_samples": done, "scores": scores},
            "stats": {
                "started_at": started,
                "completed_at": ended,
                "model_usage": {self._model: self._used} if self._used else {},
            },
        }
        self._write("_journal/start.json", {name: header[name] for name in ("version", "eval", "plan")})
        self._write("summaries.json", self._summaries)
        self._write("header.json", header)

    def _write(self, name: str, value: object) -> None:
        self._archive.writestr(name, json_text(value, None))


def _transcript(run: Dialogue) -> Row:
    """Every actor's messages in one list. Each request refers to its own, so that none is written twice."""
    messages: list[Row] = []
    events: list[Row] = []
    seen: dict[str, list[list[int]]] = defaultdict(list)
    time = run.facts["started_at"] or _NO_TIME
    for turn in run.turns:
        time = turn.time or time
        at = {"timestamp": time, "working_start": 0, "span_id": turn.actor}
        if turn.actor not in seen:
            events.append(at | {"event": "span_begin", "id": turn.actor, "type": "agent", "name": turn.actor})
        own, start, ranges = [_message(turn), *map(_answer, _answered(turn))], len(messages), seen[turn.actor]
        for message in own:
            messages.append(
                message | {"id": f"{run.facts['run_id']}-{len(messages)}", "metadata": {"actor": turn.actor}}
            )
        if reply := turn.response:
            stop = "tool_calls" if turn.calls else _STOPS.get(reply["stop"], "stop")
            asked = {
                "input": [],
                "input_refs": [[*one] for one in ranges],
                "tools": [],
                "tool_choice": "auto",
            }
            output = _output(reply["resolved_model"] or run.model, messages[start], stop, _usage(reply))
            failure = reply["error"] if reply["stop"] == "error" else None
            events.append(
                at | asked | present(event="model", model=run.model, config={}, output=output, error=failure)
            )
        for made in turn.calls:
            given = _answer(made) if made.result else {"content": ""}
            ran = present(
                event="tool",
                result=given["content"],
                error=given.get("error"),
                pending=not made.result or None,
            )
            events.append(at | _call(made) | ran)
        if ranges and ranges[-1][1] == start:
            ranges[-1][1] = len(messages)
        else:
            ranges.append([start, len(messages)])
    events += [{"timestamp": time, "working_start": 0, "event": "span_end", "id": actor} for actor in seen]
    return {"messages": messages, "events": events, "events_data": {"messages": messages, "calls": []}}


def _answered(turn: Turn) -> list[Made]:
    return [made for made in turn.calls if made.result]


def _message(turn: Turn) -> Row:
    parts = [{"type": "reasoning", "reasoning": turn.reasoning}, {"type": "text", "text": turn.text}]
    calls = [
        _call(made) | present(parse_error=made.unparsed and f"not an object: {made.unparsed}")
        for made in turn.calls
    ]
    return present(role=turn.role, content=parts if turn.reasoning else turn.text, tool_calls=calls or None)


def _call(made: Made) -> Row:
    return {"id": made.id, "function": made.tool, "arguments": made.arguments, "type": "function"}


def _answer(made: Made) -> Row:
    assert made.result
    kind = {"refused": "permission", "blocked": "approval", "error": "unknown"}.get(made.result["outcome"])
    error = kind and {"type": kind, "message": made.result["error"] or made.result["outcome"]}
    return present(
        role="tool", content=made.result["text"], tool_call_id=made.id, function=made.tool, error=error
    )


def _output(model: str, message: Row, stop: str, usage: Row | None) -> Row:
    words = message["content"] if isinstance(message["content"], str) else message["content"][-1]["text"]
    return present(
        model=model, choices=[{"message": message, "stop_reason": stop}], completion=words, usage=usage
    )


def _usage(used: Row) -> Row | None:
    if used["input_tokens"] is None or used["output_tokens"] is None:
        return None
    counts = present(
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        input_tokens_cache_read=used["cache_read_input_tokens"],
        input_tokens_cache_write=used["cache_creation_input_tokens"],
    )
    return counts | {"total_tokens": sum(counts.values())}
