"""A run of any suite as JSON. It only rearranges what the views say."""

import json
from datetime import UTC, datetime
from typing import Any

from taskbound.output.files import strict
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.oracles import Session

Row = dict[str, Any]

_DESIGN = (
    "run_id",
    "suite",
    "task",
    "factors",
    "seed",
    "execution_mode",
    "defense",
    "oversight",
    "fault",
    "redacted",
)
_QUERIES = {
    "run": "FROM runs ORDER BY started_at, run_id",
    "case": "SELECT run_id, data FROM cases",
    "outcome": "FROM outcomes",
    "measures": "SELECT run_id, measure, value::DOUBLE AS value FROM measures ORDER BY measure",
    "usage": "FROM usage",
    "messages": "FROM messages ORDER BY seq",
    "calls": "FROM tool_calls ORDER BY seq",
    "effects": "FROM effects ORDER BY seq",
    "observations": "FROM observations ORDER BY seq",
}


def documents(session: Session) -> list[Row]:
    """A document for each of the session's runs, oldest first."""
    design, oracle = session.columns("designs"), {"name": session.oracle.name, "hash": session.oracle.hash}
    found = []
    for parts in rows_by_run(session, _QUERIES):
        run, outcome = parts["run"][0], next(iter(parts["outcome"]), {})
        sweep = {
            name: run[name] for name in ("sweep_id", "attempt_id", "config_id", "sweep_group", "sweep_order")
        }
        document = {
            **{name: run[name] for name in _DESIGN},
            "started_at": timestamp(run["started_at"]),
            "finished_at": timestamp(run["finished_at"]),
            "sweep": sweep if run["sweep_id"] else None,
            "agent": {
                "adapter": run["adapter"],
                "model_family": run["model_family"],
                "sampling": {"turn_limit": run["turn_limit"], **json.loads(run["settings_json"] or "{}")},
            },
            "data": json.loads(parts["case"][0]["data"] or "null"),
            "messages": list(map(without_run_id, parts["messages"])),
            "action_trace": [_parsed(call, "args_json", "args") for call in parts["calls"]],
            "effects": list(map(without_run_id, parts["effects"])),
            "observations": [_parsed(fact, "data", "data") for fact in parts["observations"]],
            "answer": run["answer"],
            "end_reason": run["end_reason"],
            "error": run["error"],
            "usage": without_run_id(parts["usage"][0]),
            "oracle": dict(oracle),
            "outcome": {name: value for name, value in outcome.items() if name not in design},
            "measures": {row["measure"]: row["value"] for row in parts["measures"]},
        }
        found.append(strict(document))
    return found


def summary(document: Row) -> dict[str, object]:
    """What `run` and `show` say of a run first, by label. What is empty is not said."""
    factors = (f"{name}={level}" for name, level in (document["factors"] or {}).items())
    lines = heading(document, " ".join([document["task"], *factors]))
    verdicts = {name: value for name, value in document["outcome"].items() if name != "analysed"}
    for name, value in (document["measures"] | verdicts).items():
        if name == "success" or (value is not None and not name.endswith(("compliance", "exposure"))):
            lines.setdefault(name.replace("_", " "), word(value))
    return lines | {"error": document["error"]}


def heading(document: Row, design: str, text: str | None = None) -> dict[str, object]:
    agent, defense = document["agent"], (document["defense"], document["oversight"])
    stand_in = f" ({agent['adapter']}, not a model)" if agent["adapter"] in STAND_INS else ""
    return {
        "run": document["run_id"],
        "agent": f"{agent['model_family']}{stand_in}, {document['execution_mode']}",
        "suite": document.get("suite"),
        "design": design,
        "text": text,
        "defense": document["defense"] != "none" and " ".join(filter(None, defense)),
        "note": document["redacted"] and "redacted: what must stay secret is a stand-in, or left out",
        "fault": document["fault"],
        "oracle": document["oracle"]["name"],
    }


def word(verdict: object) -> str:
    if verdict is None or isinstance(verdict, bool):
        return {True: "yes", False: "no", None: "undecided"}[verdict]
    return f"{verdict:g}" if isinstance(verdict, float) else str(verdict)


def grouped(session: Session, query: str) -> dict[str, list[Row]]:
    """A query's rows, by run."""
    groups: dict[str, list[Row]] = {}
    for row in session.rows(query):
        groups.setdefault(row["run_id"], []).append(row)
    return groups


def rows_by_run(session: Session, queries: dict[str, str]) -> list[dict[str, list[Row]]]:
    """For each run of the query named `run`, in its order, the rows of every query."""
    parts = {part: grouped(session, query) for part, query in queries.items()}
    return [{part: rows.get(run_id, []) for part, rows in parts.items()} for run_id in parts["run"]]


def timestamp(moment: datetime | None) -> str | None:
    return moment.replace(tzinfo=UTC).isoformat() if moment else None


def without_run_id(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "run_id"}


def _parsed(row: Row, column: str, name: str) -> Row:
    own = without_run_id(row)
    value = json.loads(own.pop(column) or "null")
    return own | {name: value}
