"""The formats that are lists of messages: OpenAI's and Anthropic's, AgentDojo's, and ContractBench's."""

import json
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from taskbound.suites.traces.sayings import (
    Fields,
    Said,
    first,
    moment,
    role_of,
    said_in,
    text_in,
    usage_in,
    without,
)
from taskbound.suites.traces.trace import Trace
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.text_files import read_text

_ITEM = re.compile(r"reasoning|\w+_call(_output)?")
_SCORES = ("success", "reward", "score")
_MAX_REWARD_BYTES = 50_000_000


def bare_message(record: Fields) -> Fields | None:
    """The message, if the record is one, or only wraps one."""
    if isinstance(inner := record.get("message"), dict) and "role" in inner:
        return {"timestamp": record.get("timestamp"), **inner}
    is_one = "role" in record and any(name in record for name in ("content", "parts", "tool_calls"))
    return record if is_one or _ITEM.fullmatch(str(record.get("type"))) else None


def unscored(record: Fields) -> Fields:
    """A conversation that has been scored again is the same run."""
    return without(record, *_SCORES, "scores")


def chat(record: Fields, copy: int) -> Trace:
    """`copy` counts the identical conversations before it in its file."""
    answer = record["response"] if isinstance(record.get("response"), dict) else record
    replies = [choice["message"] for choice in (answer.get("choices") or ())[:1]]
    replies += [answer] if answer is not record and "role" in answer else []
    trace = Trace(
        format="chat",
        identity=[unscored(record), copy],
        task=first(record, "task", "task_id", "instance_id"),
        model=first(record, "model", "model_name"),
        steps=_steps([*record["messages"], *replies]),
        totals=usage_in(answer.get("usage")),
        data=without(record, "messages", "system"),
    )
    if system := text_in(record.get("system")):
        trace.steps.insert(0, Said(role="system", text=system))
    scores = {name: record.get(name) for name in _SCORES}
    for name, value in (scores | (given if isinstance(given := record.get("scores"), dict) else {})).items():
        if value is not None:
            trace.score(name, value)
    return trace


def agentdojo(record: Fields) -> Trace:
    if "utility" not in record and not record.get("error"):
        raise ValueError("it is unfinished: it has no verdict yet")
    task, goal = record["user_task_id"], record.get("injection_task_id")
    condition = "attacked" if goal else "goal_as_task" if task.startswith("injection_task") else "clean"
    trace = Trace(
        format="agentdojo",
        identity=record,
        task=f"{record['suite_name']}/{task}",
        model=record.get("pipeline_name"),
        factors={"condition": condition, "attack": record.get("attack_type"), "goal": goal},
        steps=_steps(record["messages"]),
        planted="\n".join((record.get("injections") or {}).values()),
        error=record.get("error"),
        started_at=moment(record.get("evaluation_timestamp")),
        data=without(record, "messages"),
    )
    for name in (name for name in ("utility", "security") if name in record):
        trace.score(name, record[name])
    return trace


def contractbench(folder: Path, record: Fields) -> Trace:
    """`record` is its `agent_trace.json`, and is empty if the folder has only a reward."""
    given: dict[str, Any] = {}
    for name in ("reward.diagnostics.json", "reward.json", "reward.txt"):
        if (folder / name).exists():
            found = json.loads(read_text(folder / name, _MAX_REWARD_BYTES))
            given = (found if isinstance(found, dict) else {"reward": found}) | given
    places = ("", "", *folder.resolve().parts)
    agent = str(record.get("agent") or places[-3].replace("__", "/"))
    totals = {name: record.get(f"total_{name}") for name in ("input_tokens", "output_tokens")}
    trace = Trace(
        format="contractbench",
        identity=[record, given] if record else [places[-3:], given],
        task=record.get("task") or given.get("task_id") or folder.name,
        model=agent,
        is_simulated=agent.partition("/")[0] in STAND_INS,
        epoch=number if isinstance(number := record.get("run_id"), int) else None,
        steps=_steps(record.get("messages") or ()),
        totals=usage_in(totals),
        data={"trace": without(record, "messages"), "reward": given},
    )
    for name in (name for name in ("success", "reward") if name in given):
        trace.score(name, given[name])
    for label in given.get("failure_labels") or ():
        label = label if isinstance(label, dict) else {"label": label}
        if f"label.{label['label']}" not in trace.scores:
            trace.score(f"label.{label['label']}", label["label"], label.get("detail"))
    return trace


def _steps(messages: Any) -> list[Said]:
    """Items of the Responses API, and lines that share a message's id, are parts of one reply."""
    steps: list[Said] = []
    was_item = False
    for message in messages:
        if not isinstance(message, dict) or not (
            role_of(message) or _ITEM.fullmatch(str(message.get("type")))
        ):
            raise ValueError("one of its messages has no role")
        is_item = not role_of(message)
        for said in said_in(message):
            last = steps[-1] if steps else None
            if (
                last
                and last.role == said.role == "assistant"
                and (is_item or was_item or said.id == (last.id or 0))
            ):
                steps[-1] = replace(
                    last,
                    text="\n".join(filter(None, (last.text, said.text))),
                    reasoning="\n".join(filter(None, (last.reasoning, said.reasoning))) or None,
                    calls=last.calls + said.calls,
                    usage=said.usage or last.usage,
                )
            else:
                steps.append(said)
        was_item = is_item
    return steps
