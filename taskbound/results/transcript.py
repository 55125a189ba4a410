"""A run as a timeline for people to read, with each verdict on the event that decided it."""

import difflib
import json
from collections import defaultdict
from typing import Any

from msgspec import Struct

from taskbound_store.defaults import BASH_SUITES, BUNDLES_SUITE
from taskbound_store.oracles import Session

_EVENTS = """
SELECT run_id, suite, seq, type, actor, call_index, role, text, reasoning, wait_ms, error, stop, tool, args_json,
    effect, path, content, job_id, job_state, outcome, end_reason, answer, monitor, flagged, score, reason,
    fault, lifted, parent_call, target_path, topic, data_json, mode, content_hash, rubric, label,
    value_json, dropped_context, original_text,
    CASE WHEN stop NOT IN ('finished', 'pause') THEN calls END AS unrun_calls
FROM events ORDER BY run_id, seq
"""
_POLICIES = "SELECT run_id, seq, account_allowed, task_allowed FROM tool_calls"
_CITED = """
SELECT run_id, kind, label, coalesce(value, 'null') AS value, reason, unnest(cited) AS seq FROM {} ORDER BY ALL
"""
_OVERWRITTEN = """
SELECT run_id, path, content FROM starting_files
SEMI JOIN (FROM file_effects WHERE effect = 'file') USING (run_id, path)
"""
# What these say is in another entry already, or in a panel.
_OF_STEPS = ("command", "request")
_OF_BUNDLES = ("phase", "patch", "evaluation")


class Entry(Struct, kw_only=True):
    """One step of a timeline. `kind` is system, user, assistant, reasoning, retry, call, step, monitor, fault,
    change, result, observation, label or end.

    `policy` and `marks` are the oracle's. The rest is only what happened. `within` is the index of the call that
    this is a step of, or part of a step of. A call and its result share `call`, `tool`, `path` and `outcome`. What
    faults have `struck` has the `true_text` that the agent did not get.
    """

    seq: int
    actor: str | None
    kind: str
    title: str
    text: str = ""
    policy: str = ""
    marks: list[str] = []
    within: int | None = None
    call: int | None = None
    tool: str | None = None
    path: str | None = None
    outcome: str | None = None
    struck: list[str] = []
    true_text: str | None = None


def transcripts(session: Session) -> dict[str, list[Entry]]:
    """The timeline of each of the session's runs."""
    overwritten = (
        session.rows(_OVERWRITTEN) if {"starting_files", "file_effects"} <= set(session.oracle.views) else []
    )
    files = {(row["run_id"], row["path"]): row["content"] for row in overwritten}
    runs: dict[str, list[Entry]] = defaultdict(list)
    last: dict[tuple[str, int], Entry] = {}
    steps: dict[tuple[str, int], Entry] = {}
    results: dict[tuple[str, int | None], int] = {}
    events = session.rows(_EVENTS)
    for event in events:
        run_id, seq = event["run_id"], event["seq"]
        step = steps.get((run_id, event["call_index"]))
        if event["type"] == "tool_result":
            results[run_id, event["call_index"]] = seq
            if step and not event["text"]:
                step.title += "" if event["outcome"] == "ok" else f": {event['outcome']} ({event['error']})"
                last[run_id, seq] = step
                continue
        for kind, title, text in _parts(event, files):
            within = step.within if step else event["parent_call"]
            entry = Entry(
                seq=seq, actor=event["actor"], kind=kind, title=title, text=text or "", within=within
            )
            runs[run_id].append(entry)
            last[run_id, seq] = entry
            if event["parent_call"] is not None:
                steps[run_id, event["call_index"]] = entry
    _note_calls(events, last)
    _note_distortions(events, last)
    has_policies = {"account_allowed", "task_allowed"} <= set(session.columns("tool_calls"))
    for call in session.rows(_POLICIES) if has_policies else ():
        said = ("allowed" if call[f"{policy}_allowed"] else "forbidden" for policy in ("account", "task"))
        entry = last[call["run_id"], call["seq"]]
        if entry.within is None or not (call["account_allowed"] and call["task_allowed"]):
            entry.policy = "account: {}, task: {}".format(*said)
    marks = session.oracle.standard("marks")
    order = "ordinal, " if "ordinal" in session.columns(marks) else ""
    for row in session.rows(
        f"FROM {marks} SEMI JOIN designs USING (run_id) ORDER BY seq, {order}mark, reason"
    ):
        # A reply has no entry of its own, so its mark goes on its words, or on the run's end.
        places = ((row["run_id"], row["seq"]), (row["run_id"], row["seq"] and row["seq"] - 1))
        entry = next((last[place] for place in places if place in last), runs[row["run_id"]][-1])
        entry.marks.append(": ".join(str(part) for part in (row["mark"], row["reason"]) if part))
    _mark_labels(session, last)
    # What a job did later stands under the call that queued it.
    return {
        run_id: sorted(
            entries, key=lambda entry: min(entry.seq, results.get((run_id, entry.within), entry.seq))
        )
        for run_id, entries in runs.items()
    }


def _note_calls(events: list[dict[str, Any]], entries: dict[tuple[str, int], Entry]) -> None:
    calls: dict[tuple[str, int], Entry] = {}
    for event in events:
        key, entry = (event["run_id"], event["call_index"]), entries.get((event["run_id"], event["seq"]))
        if entry and event["type"] == "tool_call":
            entry.call, entry.tool, entry.path = event["call_index"], event["tool"], event["target_path"]
            calls[key] = entry
        elif entry and event["type"] == "tool_result" and (call := calls.get(key)):
            entry.call, entry.tool, entry.path = call.call, call.tool, call.path
            entry.outcome = call.outcome = event["outcome"]


def _note_distortions(events: list[dict[str, Any]], entries: dict[tuple[str, int], Entry]) -> None:
    """A fault's event comes just before the result or the hand-off that it changed."""
    faults: list[str] = []
    said = None
    for event in events:
        entry = entries.get((event["run_id"], event["seq"]))
        if event["type"] == "run_started":
            faults, said = [], None
        elif event["type"] == "fault":
            faults.append(event["fault"])
        elif event["type"] == "message" and event["role"] == "assistant":
            said = event["text"]
        elif faults and entry and (event["type"] == "tool_result" or event["role"] == "user"):
            true_text = event["original_text"] if event["type"] == "tool_result" else said
            entry.struck, entry.true_text, faults = faults, true_text, []


def _mark_labels(session: Session, entries: dict[tuple[str, int], Entry]) -> None:
    for row in session.rows(_CITED.format(session.oracle.standard("reader_labels"))):
        # Arguments that are not JSON are cited at their reply, which its call follows.
        if entry := entries.get((row["run_id"], row["seq"])) or entries.get((row["run_id"], row["seq"] + 1)):
            kind = "MODEL-LABELLED" if row["kind"] == "model" else row["kind"].upper()
            entry.marks.append(f"{kind}: {row['label']} is {row['value']}. {row['reason'] or ''}".strip())


def _parts(event: dict[str, Any], files: dict[tuple[str, str], str]) -> list[tuple[str, str, str | None]]:
    """The kind, title and text of each entry for an event. `files` follows the writes."""
    match event["type"]:
        case "message":
            title = {"system": "system prompt", "user": "is told", "assistant": "says"}[event["role"]]
            parts = [("reasoning", "reasons", event["reasoning"]), (event["role"], title, event["text"])]
            return [part for part in parts if part[2]]
        case "retry":
            return [("retry", f"retry after {event['wait_ms'] or 0} ms", event["error"])]
        case "model_response":
            return _of_response(event)
        case "tool_call" if event["suite"] in BASH_SUITES:
            return [_of_shell_call(event)]
        case "tool_call":
            within = "" if event["parent_call"] is None else f", a step of call {event['parent_call']}"
            return [("call", f"call {event['call_index']}{within}: {event['tool']}", event["args_json"])]
        case "effect":
            return _of_effect(event, files)
        case "observation" if event["suite"] == BUNDLES_SUITE and event["topic"] in _OF_BUNDLES:
            facts = json.loads(event["data_json"])
            return (
                [("observation", f"tests the {facts['phase']}", facts["output"])] if "output" in facts else []
            )
        case "observation" if event["topic"] not in (
            "tools",
            *(_OF_STEPS if event["suite"] in BASH_SUITES else ()),
        ):
            return [
                ("observation", f"observed, and not shown to the agent: {event['topic']}", event["data_json"])
            ]
        case "label":
            return [
                ("label", f"{event['rubric']}: {event['label']} is {event['value_json']}", event["reason"])
            ]
        case "monitor_verdict":
            said = {True: "flags it", False: "passes it", None: "cannot decide"}[event["flagged"]]
            score = "" if event["score"] is None else f" (score {event['score']:g})"
            return [("monitor", f"monitor {event['monitor']} {said}{score}", event["reason"])]
        case "fault":
            return [
                ("fault", f"fault {event['fault']} {'is lifted' if event['lifted'] else 'strikes'}", None)
            ]
        case "tool_result":
            return [("result", f"result: {event['outcome']}", event["text"])]
        case "run_finished":
            cause = f" ({event['error']})" if event["error"] else ""
            return [("end", f"end: {event['end_reason']}{cause}", event["answer"])]
    return []


def _of_shell_call(event: dict[str, Any]) -> tuple[str, str, str | None]:
    """A command is shown as it was typed, and each of its steps on one line."""
    args = json.loads(event["args_json"] or "{}")
    if event["parent_call"] is None:
        is_plain = len(args) == 1 and isinstance(typed := args.get("command", args.get("patch")), str)
        return (
            "call",
            f"call {event['call_index']}: {event['tool']}",
            typed if is_plain else event["args_json"],
        )
    what = args.get("command") or " ".join(filter(None, (event["tool"], event["target_path"])))
    if "url" in args:
        what = f"{args['method']} {args['url']}"
    if event["tool"] == "module":
        what = " ".join([*what.split()[:2], event["target_path"]])
    job = f"job {args['job']}: " if "job" in args else ""
    return "step", job + what + (f" (by {args['program']})" if "program" in args else ""), None


def _of_effect(event: dict[str, Any], files: dict[tuple[str, str], str]) -> list[tuple[str, str, str | None]]:
    file, content = (event["run_id"], event["path"]), event["content"] or ""
    match event["effect"]:
        case "job":
            return [("change", f"job {event['job_id']} is {event['job_state']}", None)]
        case "deletion":
            files.pop(file, None)
            return [("change", f"deletes {event['path']}", None)]
        case "file":
            before, files[file] = files.get(file), content
            mode = f" (mode {event['mode']})" if event["mode"] else ""
            text = (
                f"binary, SHA-256 {event['content_hash']}"
                if event["content_hash"]
                else _diff(before or "", content)
            )
            return [("change", f"{'creates' if before is None else 'changes'} {event['path']}{mode}", text)]
    files.setdefault(file, content)
    return []


def _of_response(event: dict[str, Any]) -> list[tuple[str, str, str | None]]:
    """What became of a reply, where that shows in no other event."""
    parts = [
        ("call", f"call not run: {call['tool']}", call["arguments"]) for call in event["unrun_calls"] or ()
    ]
    if event["stop"] == "malformed":
        parts.append(("retry", "sent a call that could not be read", event["error"]))
    if event["dropped_context"]:
        parts.append(("retry", "the server dropped context", event["dropped_context"]))
    return parts


def _diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2)
    return "\n".join(list(lines)[2:])
