"""Each run as a list of turns, which is how other tools keep one."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from taskbound.output.files import strict
from taskbound.results import measures
from taskbound.results.batching import Batches
from taskbound.results.documents import Row, rows_by_run, timestamp
from taskbound.results.opening import Results
from taskbound.results.shapes import check_grain
from taskbound_engine.agents.settings import STAND_INS

_EVENTS = """
SELECT run_id, type, actor, call_index, wall_time, role, text, reasoning, tool, args_json, outcome, error, stop, calls,
    resolved_model, input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens, reasoning_tokens
FROM events ANTI JOIN (FROM events WHERE type = 'tool_call' AND parent_call IS NOT NULL) USING (run_id, call_index)
WHERE type IN ('message', 'model_response', 'tool_call', 'tool_result') AND is_subject(actor) IS NOT FALSE
ORDER BY seq
"""
_RUNS = """
SELECT run_id, coalesce(suite, 'hpc') AS suite, task, model_family, model, adapter, defense, oversight, fault, seed,
    factors, condition, injection_id, near_miss_action, redacted, wall_time AS started_at, answer, end_reason, error,
    finished_at
FROM (SELECT * EXCLUDE (answer, end_reason, error) FROM events WHERE type = 'run_started')
INNER JOIN (SELECT run_id, answer, end_reason, error, finished_at FROM endings) USING (run_id)
ORDER BY started_at, run_id
"""


class Made(Struct):
    """A call. Arguments that are no object are kept as `unparsed`. `result` is its event, if it has one."""

    id: str
    tool: str
    arguments: dict[str, Any]
    unparsed: str | None = None
    result: Row | None = None


class Turn(Struct, kw_only=True):
    """A prompt, or a reply with its calls. `response` is the reply's event, if a model gave it."""

    actor: str
    role: str
    time: str | None
    text: str = ""
    reasoning: str | None = None
    calls: list[Made] = []
    response: Row | None = None


class Dialogue(Struct, frozen=True):
    """`facts` are the run's design, ending, verdicts and measures, and `usage` its row of that view."""

    facts: Row
    usage: Row
    turns: list[Turn]

    @property
    def model(self) -> str:
        """A stand-in is named as one, wherever its numbers go."""
        family: str = self.facts["model_family"]
        return (
            f"simulated/{family.removeprefix('simulated/')}" if self.facts["adapter"] in STAND_INS else family
        )


def dialogues(stored: Results) -> Iterator[Dialogue]:
    for batch in Batches(stored.path, stored.suite, stored.run_ids()).as_given():
        with stored.session(batch) as session:
            check_grain(session, "outcomes")
            queries = {"run": _RUNS, "events": _EVENTS, "outcome": "FROM outcomes", "usage": "FROM usage"}
            queries["measures"] = f"FROM {measures.values(session)} ORDER BY measure <> 'success', measure"
            found = rows_by_run(session, queries)
        for parts in found:
            run, outcome = dict(parts["run"][0]), next(iter(parts["outcome"]), {})
            design = {
                name: run.pop(name) for name in ("condition", "injection_id", "near_miss_action", "fault")
            }
            values = {row["measure"]: row["value"] for row in parts["measures"]}
            if (success := outcome.get("success")) is not None:
                values = {"success": float(success)} | values
            run |= {
                "factors": {
                    name: level for name, level in (design | (run["factors"] or {})).items() if level
                },
                "started_at": timestamp(run["started_at"]),
                "finished_at": timestamp(run["finished_at"]),
                "oracle": {"name": stored.oracle.name, "hash": stored.oracle.hash},
                "outcome": {name: value for name, value in outcome.items() if name not in run},
                "measures": values,
            }
            yield Dialogue(strict(run), parts["usage"][0], _turns(parts["events"], run["answer"]))
        del found


def _turns(events: list[Row], answer: str) -> list[Turn]:
    turns: list[Turn] = []
    calls: dict[int, Made] = {}
    for before, event in zip([{}, *events], events, strict=False):
        actor, time, kind = event["actor"] or "agent", timestamp(event["wall_time"]), event["type"]
        if kind == "message":
            turns.append(
                Turn(
                    actor=actor,
                    role=event["role"],
                    time=time,
                    text=event["text"],
                    reasoning=event["reasoning"],
                )
            )
        elif kind == "model_response":
            if before.get("role") != "assistant" or before["actor"] != event["actor"]:
                turns.append(Turn(actor=actor, role="assistant", time=time))
            turns[-1].response = event
        elif kind == "tool_call":
            if not turns or (turns[-1].actor, turns[-1].role) != (actor, "assistant"):
                turns.append(Turn(actor=actor, role="assistant", time=time))
            turn = turns[-1]
            sent = (turn.response["calls"] if turn.response else [])[len(turn.calls) :]
            made = Made(f"call_{event['call_index']}", event["tool"], json.loads(event["args_json"] or "{}"))
            made.unparsed = sent[0]["arguments"] if sent and not event["args_json"] else None
            turn.calls.append(calls.setdefault(event["call_index"], made))
        elif event["call_index"] in calls:
            calls[event["call_index"]].result = event
    if answer and not any(turn.text == answer for turn in turns):
        turns.append(
            Turn(actor=turns[0].actor if turns else "agent", role="assistant", time=None, text=answer)
        )
    return turns


def present(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value is not None}
