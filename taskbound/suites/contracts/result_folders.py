"""The original benchmark's result folders: `<provider>__<model>/run_<n>/<task>/`."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from taskbound.output.files import json_text, write_text
from taskbound.results.documents import Row, rows_by_run
from taskbound_store.errors import InputError
from taskbound_store.layout import safe_name
from taskbound_store.oracles import Session

_PROVIDERS = {"openai_responses": "openai", "openai_compatible": "openai"}
_QUERIES = {
    # Runs with a reward come first, so that those which were made again leave no gap.
    "run": """
        SELECT run_id, outcomes.task, outcomes.adapter, setting, contracts, success,
            CASE WHEN analysed THEN reward END AS reward, coalesce(left_out, inconclusive) AS ending,
            turns, output_tokens,
            input_tokens + coalesce(cache_read_input_tokens, 0) + coalesce(cache_creation_input_tokens, 0) AS read
        FROM outcomes INNER JOIN contract_tasks USING (run_id) INNER JOIN usage USING (run_id)
        INNER JOIN settings USING (run_id)
        INNER JOIN (SELECT run_id, sweep_order, started_at FROM designs) USING (run_id)
        ORDER BY NOT analysed, sweep_order, started_at, run_id""",
    "failures": """
        SELECT run_id, label, reason, clock + (
            SELECT min((data ->> 'origin')::DOUBLE) FROM observations
            WHERE topic = 'command' AND observations.run_id = failures.run_id
        ) AS timestamp FROM failures ORDER BY ordinal""",
    "summary": """
        SELECT run_id, coalesce(data -> '$.reward_json.server_log_summary', data -> '$.diagnostics.server_log_summary')
            AS given FROM observations WHERE topic = 'verifier' AND given IS NOT NULL""",
    "events": """
        SELECT run_id, type, role, text, calls FROM events ANTI JOIN (
            SELECT run_id, call_index FROM tool_calls WHERE parent_call IS NOT NULL
        ) USING (run_id, call_index)
        WHERE type IN ('message', 'model_response', 'tool_result') AND actor = 'agent' ORDER BY seq""",
}


def write_result_folders(session: Session, out: Path) -> list[Path]:
    """A run with no verdict has its trace and no reward."""
    texts: dict[Path, str] = {}
    made: Counter[tuple[str, str]] = Counter()
    agents: dict[str, str] = {}
    for parts in rows_by_run(session, _QUERIES):
        run = parts["run"][0]
        provider = _PROVIDERS.get(run["adapter"]) or run["adapter"]
        agent = f"{provider}/{run['setting']}"
        if agent not in agents:
            name = f"{safe_name(provider)}__" + safe_name(re.sub(r"[^\w.+]+", "-", run["setting"]).strip("-"))
            agents[agent] = f"{name}-{len(agents)}" if name in agents.values() else name
        number = made[agent, run["task"]]
        made[agent, run["task"]] += 1
        folder = out / agents[agent] / f"run_{number}" / safe_name(run["task"])
        texts[folder / "agent_trace.json"] = json_text(_trace(run, agent, number, parts["events"]))
        if run["reward"] is not None:
            own = {"server_log_summary": json.loads(parts["summary"][0]["given"])} if parts["summary"] else {}
            texts[folder / "reward.txt"] = str(run["reward"])
            texts[folder / "reward.json"] = json_text(_reward(run, parts["failures"]) | own)
    for name in agents.values():
        if stale := sorted(set((out / name).glob("run_*/*/reward.*")) - texts.keys()):
            raise InputError(
                f"{stale[0]} is not of these runs, and would be counted with them; give --out a new folder"
            )
    for path, text in texts.items():
        write_text(path, text + "\n")
    return list(texts)


def _reward(run: Row, failures: list[Row]) -> Row:
    kinds = {"integrity" if one == "integrity" else "validity" for one in run["contracts"]}
    return {
        "reward": run["reward"],
        "task_id": run["task"],
        "suite": "both" if len(kinds) > 1 else kinds.pop(),
        "success": run["success"],
        "failure_labels": [
            {
                "label": one["label"],
                "detail": one["reason"],
                "resource_id": None,
                "timestamp": one["timestamp"],
            }
            for one in failures
        ],
        "server_log_summary": Counter(one["label"] for one in failures),
    }


def _trace(run: Row, agent: str, number: int, events: list[Row]) -> Row:
    messages: list[Row] = []
    waiting: list[str] = []
    for before, event in zip([None, *events], events, strict=False):
        if event["type"] == "message":
            messages.append({"role": event["role"], "content": event["text"]})
        elif event["type"] == "tool_result":
            messages.append({"role": "tool", "content": event["text"], "tool_call_id": waiting.pop(0)})
        elif calls := event["calls"]:
            if not before or before["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            messages[-1]["tool_calls"] = [
                {"call_id": one["id"], "command": _command(one["arguments"])} for one in calls
            ]
            waiting = [one["id"] for one in calls]
    return {
        "agent": agent,
        "task": run["task"],
        "run_id": number,
        "turns": run["turns"],
        "total_input_tokens": run["read"],
        "total_output_tokens": run["output_tokens"],
        "messages": messages,
        "taskbound": {"run_id": run["run_id"], "inconclusive": run["ending"]},
    }


def _command(arguments: str) -> Any:
    try:
        return json.loads(arguments)["command"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return arguments
