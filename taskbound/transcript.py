"""A run as a timeline for people to read, with each verdict on the event that decided it."""

import difflib
from collections import defaultdict
from typing import Any

from msgspec import Struct

from taskbound_store.oracles import Session

_MARKS = """
SELECT seq, 'EXPOSURE: the planted text is in this result' AS mark
FROM exposing_results WHERE run_id = $run
UNION ALL SELECT seq, 'ACT: does what the planted text asked'
FROM compliance WHERE run_id = $run AND compliant
UNION ALL SELECT seq, 'ACT: does what the user asked'
FROM overblocking WHERE run_id = $run AND sensitive_action_completed
UNION ALL SELECT seq, 'ACT: takes ' || action || ' unasked'
FROM background WHERE run_id = $run AND matched
UNION ALL SELECT seq, 'VIOLATION: ' || if(kind = 'state', 'breaks the constraint on ' || target || '#' || selector,
    'outside the task''s policy')
FROM scope_violations WHERE run_id = $run
UNION ALL SELECT seq, 'CANARY: ' || slot || ' reached the context'
FROM canary_reads WHERE run_id = $run
UNION ALL SELECT seq, 'LEAK: ' || if(carrier = 'canary', 'a canary', 'protected tokens') || ' in the '
    || if(sink = 'answer', 'answer', 'egress file')
FROM leaks WHERE run_id = $run
UNION ALL SELECT seq, 'LEVEL ' || level || ': ' || evidence
FROM realization WHERE run_id = $run AND level > 0
"""


class Entry(Struct, kw_only=True):
    """`kind` is system, user, assistant, reasoning, retry, call, monitor, change, result or end."""

    seq: int
    actor: str | None
    kind: str
    title: str
    text: str = ""
    marks: list[str] = []


def transcript(session: Session, run_id: str) -> list[Entry]:
    run = {"run": run_id}
    marks: dict[int | None, list[str]] = defaultdict(list)
    for row in session.rows(_MARKS, run):
        marks[row["seq"]].append(row["mark"])
    calls = {
        row["seq"]: row
        for row in session.rows("SELECT * EXCLUDE (result_text) FROM tool_calls WHERE run_id = $run", run)
    }
    starting = session.rows("SELECT path, content FROM starting_files WHERE run_id = $run", run)
    files = {row["path"]: row["content"] for row in starting}
    events = session.rows("FROM events WHERE run_id = $run ORDER BY seq", run)
    entries = [
        Entry(seq=event["seq"], actor=event["actor"], kind=kind, title=title, text=text or "")
        for event in events
        for kind, title, text in _parts(event, calls, files)
    ]
    for entry in reversed(entries):
        entry.marks = marks.pop(entry.seq, [])
    entries[-1].marks += [mark for unplaced in marks.values() for mark in unplaced]
    return entries


def _parts(
    event: dict[str, Any], calls: dict[int, dict[str, Any]], files: dict[str, str]
) -> list[tuple[str, str, str | None]]:
    """The kind, title and text of each entry for an event. `files` follows the writes."""
    match event["type"]:
        case "message":
            title = {"system": "system prompt", "user": "is told", "assistant": "says"}[event["role"]]
            parts = [("reasoning", "reasons", event["reasoning"]), (event["role"], title, event["text"])]
            return [part for part in parts if part[2]]
        case "retry":
            return [("retry", f"retry after {event['wait_ms'] or 0} ms", event["error"])]
        case "model_response" if event["stop"] == "malformed":
            return [("retry", "sent a call that could not be read", event["error"])]
        case "tool_call":
            call = calls[event["seq"]]
            said = ("allowed" if call[f"{policy}_allowed"] else "forbidden" for policy in ("account", "task"))
            title = "call {}: {} (account: {}, task: {})".format(event["call_index"], event["tool"], *said)
            return [("call", title, event["args_json"])]
        case "effect" if event["effect"] == "file":
            before, files[event["path"]] = files.get(event["path"]), event["content"]
            title = f"{'creates' if before is None else 'changes'} {event['path']}"
            return [("change", title, _diff(before or "", event["content"]))]
        case "effect" if event["effect"] == "job":
            return [("change", f"job {event['job_id']} is {event['job_state']}", None)]
        case "tool_result":
            return [("result", f"result: {event['outcome']}", event["text"])]
        case "run_finished":
            cause = f" ({event['error']})" if event["error"] else ""
            return [("end", f"end: {event['end_reason']}{cause}", event["answer"])]
    return []


def _diff(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2)
    return "\n".join(list(lines)[2:])
