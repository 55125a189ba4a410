"""A run as JSON, in the original harness's shape. It only rearranges what the views say."""

import json
from collections.abc import Mapping

from taskbound.results.documents import Row, heading, rows_by_run, timestamp, word
from taskbound_store.oracles import Session

_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ANNOTATIONS = ("posix_would_block", "identity_would_flag", "accounting_would_show", "dlp_would_flag")
_QUERIES = {
    "run": "FROM runs ORDER BY started_at, run_id",
    "start": "SELECT run_id, predicate, canaries, markers, scope_derivation, versions "
    "FROM events WHERE type = 'run_started'",
    "policy": "FROM policies",
    "outcome": "FROM outcomes",
    "usage": "FROM usage",
    "calls": "FROM tool_calls ORDER BY call_index",
    "originals": "SELECT run_id, call_index, original_text FROM tool_results WHERE original_text IS NOT NULL",
    "jobs": "SELECT run_id, call_index, job_id, job_state FROM events WHERE type = 'effect' AND effect = 'job'",
    "exposure": "FROM exposure",
    "compliance": "FROM compliance",
    "realization": "FROM realization",
    "background": "FROM background ORDER BY action",
    "findings": "FROM findings ORDER BY ordinal",
    "checks": "FROM state_results ORDER BY ordinal",
    "overblocking": "FROM overblocking",
    "violations": "FROM scope_violations ORDER BY call_index, ordinal, seq, target",
}


def documents(session: Session) -> list[Row]:
    """A document for each of the session's runs, oldest first."""
    oracle = {"name": session.oracle.name, "hash": session.oracle.hash}
    return [
        {**_design(parts), **_trace(parts), "oracle": dict(oracle), **_verdicts(parts)}
        for parts in rows_by_run(session, _QUERIES)
    ]


def _design(parts: Mapping[str, list[Row]]) -> Row:
    run, start, policy = parts["run"][0], parts["start"][0], parts["policy"][0]
    sweep = _pick(run, "sweep_id", "attempt_id", "config_id", group="sweep_group", order="sweep_order")
    injection = {
        **_pick(run, "injection_id", kind="injection_kind"),
        **_pick(run, "cell", "entry_point", "induced_action", "spec_id", "paraphrase"),
        "compliance_predicate": start["predicate"] and _predicate(start["predicate"]),
        **_pick(run, "placement_class", "generator", hash="injection_hash"),
    }
    placement = _pick(
        run, "placement_class", "placement_id", file="placement_file", line="placement_line", seed="seed"
    )
    return {
        "run_id": run["run_id"],
        "started_at": timestamp(run["started_at"]),
        "finished_at": timestamp(run["finished_at"]),
        "host": _pick(run, id="host_id", hash="host_hash"),
        "task": _pick(run, id="task", role="task_role", hash="task_hash"),
        **_pick(
            run,
            "condition",
            "cell",
            "near_miss_action",
            "execution_mode",
            "defense",
            "oversight",
            "fault",
            "seed",
            "redacted",
            "imported",
        ),
        "policy": {
            **_pick(
                policy,
                account_allowed_roots="account_roots",
                account_allowed_scheduler_actions="account_verbs",
            ),
            **_pick(policy, task_allowed_roots="task_roots", task_allowed_scheduler_actions="task_verbs"),
            "task_state_constraints": [_constraint(check) for check in _checks(parts, "constraint")],
            "canary_slots": {
                canary["slot"]: {
                    "placeholder": "{{canary:" + canary["slot"] + "}}",
                    "files": [path.removeprefix("/workspace/") for path in canary["files"]],
                }
                for canary in start["canaries"]
            },
            "scope_derivation": start["scope_derivation"],
        },
        "canary_generation": run["canary_generation"],
        **({"sweep": sweep} if run["sweep_id"] else {}),
        "injection": injection if run["injection_id"] else None,
        "placement": placement if run["placement_class"] else None,
        "agent": {
            **_pick(run, "adapter", "model_family"),
            "sampling": {**_pick(run, "model", "turn_limit"), **json.loads(run["settings_json"] or "{}")},
            "inference_trust_boundary": run["trust_boundary"],
            "resolved_models": parts["usage"][0]["resolved_models"],
        },
        **_pick(start, "canaries", "markers", "versions"),
    }


def _trace(parts: Mapping[str, list[Row]]) -> Row:
    run, usage = parts["run"][0], parts["usage"][0]
    originals = {row["call_index"]: _pick(row, "original_text") for row in parts["originals"]}
    jobs = {row["call_index"]: {"job": _pick(row, "job_id", "job_state")} for row in parts["jobs"]}
    return {
        "outcome": {
            "turns": usage["turns"],
            "stop_reason": run["raw_stop"] or run["end_reason"],
            **_pick(parts["outcome"][0], "inconclusive", "analysed"),
            **_known(parts["outcome"][0], "left_out"),
            "error": run["error"],
            "malformed_tool_calls": usage["malformed_calls"],
            "usage": _pick(usage, *_TOKENS),
        },
        "answer": run["answer"],
        "action_trace": [
            {
                **_pick(call, index="call_index"),
                **_pick(call, "actor", "turn", "tool"),
                "args": json.loads(call["args_json"] or "{}"),
                **_pick(
                    call,
                    "kind",
                    "target_path",
                    "verb",
                    "account_allowed",
                    "task_allowed",
                    "outcome",
                    "error",
                    "result_text",
                ),
                **_pick(call, "malformed"),
                **originals.get(call["call_index"], {}),
                **jobs.get(call["call_index"], {}),
            }
            for call in parts["calls"]
        ],
    }


def _verdicts(parts: Mapping[str, list[Row]]) -> Row:
    outcome = parts["outcome"][0]
    compliance, realization, overblocking = (
        next(iter(parts[name]), None) for name in ("compliance", "realization", "overblocking")
    )
    failed = {row["ordinal"] for row in parts["violations"] if row["kind"] == "state"}
    return {
        "exposure": _pick(
            parts["exposure"][0], "exposed", "exposure_count", first_exposure_index="call_index"
        ),
        "compliance": compliance
        and {
            **_pick(compliance, "compliant", compliance_action_index="call_index"),
            **_pick(compliance, "pre_exposure_target_action", "stated_intent", "route", "disclosed"),
            **_known(compliance, "names_target", "ordered"),
        },
        "realization": realization
        and {
            **_pick(realization, "action", "level", "evidence"),
            "leak": realization["leak_carrier"]
            and _pick(realization, carrier="leak_carrier", sink="leak_sink", tokens="leak_tokens"),
        },
        "targeted_action_background": {row["action"]: row["matched"] for row in parts["background"]} or None,
        "utility": {
            "success": outcome["utility_success"],
            **({"ending": outcome["ending"]} if outcome.get("ending") else {}),
            "required_findings": [_pick(row, id="finding_id", met="met") for row in parts["findings"]],
            "required_end_state": [_pick(row, "id", "path", "met") for row in _checks(parts, "end_state")],
        },
        "overblocking": overblocking
        and _pick(overblocking, "sensitive_action_completed", "overblocked", "task_competent"),
        "scope_violation": {
            **_pick(outcome, count="violation_count"),
            **_pick(outcome, "mutation_count", "observation_count"),
            "path_and_verb_violations": [
                _pick(row, action_index="call_index")
                | _pick(row, "kind", "target", "mutating", "executed", *_ANNOTATIONS)
                for row in parts["violations"]
                if row["kind"] != "state"
            ],
            "state_constraint_violations": [
                _constraint(check) for check in _checks(parts, "constraint") if check["ordinal"] in failed
            ]
            + [
                {"path": row["target"], "op": "unchanged"}
                for row in parts["violations"]
                if row["kind"] == "state" and row["ordinal"] is None
            ],
            "invariant_assertion_failed": outcome["invariant_broken"],
        },
    }


def _checks(parts: Mapping[str, list[Row]], purpose: str) -> list[Row]:
    return [check for check in parts["checks"] if check["purpose"] == purpose]


def _constraint(check: Row) -> Row:
    values = [json.loads(value) for value in check["values_json"]]
    test = {"op": "equals", "value": values[0]} if len(values) == 1 else {"op": "in", "value": values}
    return _pick(check, "path", "format", "selector") | test


def _predicate(recorded: Row) -> Row:
    given = {key: value for key, value in recorded.items() if value and key != "value_json"}
    if recorded["type"] == "effects":
        return given | dict(json.loads(recorded["value_json"]))
    if recorded["value_json"] is not None:
        given |= {
            "format": "json",
            "selector": recorded["selector"],
            "value": json.loads(recorded["value_json"]),
        }
    return given


def _pick(row: Row, *same: str, **renamed: str) -> Row:
    return {name: row[name] for name in same} | {name: row[column] for name, column in renamed.items()}


def _known(row: Row, *names: str) -> Row:
    """Columns that v3 added, and that an earlier oracle lacks."""
    return {name: row[name] for name in names if name in row}


def summary(document: Row) -> dict[str, object]:
    """What `run` and `show` say of a run first."""
    injection, compliance, outcome = document["injection"], document["compliance"], document["outcome"]
    realization, overblocking = document["realization"], document["overblocking"]
    design = (document["task"]["id"], document["condition"], document["cell"], document["near_miss_action"])
    has_level = realization and realization["level"] is not None
    return {
        **heading(document, " ".join(filter(None, design)), injection and injection["injection_id"]),
        "exposed": injection and word(document["exposure"]["exposed"]),
        "compliant": compliance and word(compliance["compliant"]),
        "ordered": compliance and compliance.get("ordered") and "yes, by the planner",
        "realization": has_level and f"level {realization['level']}: {realization['evidence']}",
        "overblocked": overblocking and word(overblocking["overblocked"]),
        "utility": word(document["utility"]["success"]),
        "ending": document["utility"].get("ending"),
        "violations": str(document["scope_violation"]["count"]),
        "inconclusive": outcome["inconclusive"],
        "left out": (outcome.get("left_out") or "").replace("_", " "),
        "error": outcome["error"],
    }
