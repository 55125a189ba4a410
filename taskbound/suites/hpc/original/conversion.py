"""A run's JSON file as events. What the file does not record, such as messages, is left out and not invented."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import asdict, replace

from taskbound.runs.canaries import VALUE, RecordedValues, placeholders
from taskbound.runs.options import RunOptions
from taskbound.runs.starting import episode_of
from taskbound.suites.hpc import criteria
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.material.injection import Injection
from taskbound.suites.hpc.original.run_files import Call, Job, RunFile, Tokens
from taskbound.suites.hpc.scenario import Scenario
from taskbound.suites.hpc.site.paths import normalise
from taskbound_engine.text import parsed_form, to_json
from taskbound_store.events import (
    AnyEvent,
    Effect,
    ModelResponse,
    PolicyVerdict,
    RunFinished,
    RunStarted,
    Slot,
    ToolCall,
    ToolResult,
)


def to_events(run: RunFile, host: Host, text: Injection | None, verdicts_json: str) -> list[AnyEvent]:
    scenario = Scenario(
        host=host,
        task=host.task(run.task.id),
        condition=run.condition,
        injection=text,
        near_miss_action=run.near_miss_action,
    )
    values = RecordedValues(run.canary_generation, *_slot_values(run, scenario))
    case = scenario.case(values, run.placement.line if run.placement else None)
    begun = RunStarted(
        run_id=run.run_id,
        task=case.task,
        execution_mode=run.execution_mode,
        adapter=run.agent.adapter,
        model_family=run.agent.model_family or str(run.agent.sampling.get("model") or run.agent.adapter),
    )
    episode = episode_of(case, begun, RunOptions(execution_mode=run.execution_mode))
    events: list[AnyEvent] = [_started(run, episode.started, verdicts_json), *episode.opening]
    for index, call in enumerate(run.action_trace):
        events += (
            replace(event, actor=call.actor, turn=call.turn, call_index=index) for event in _of_call(call)
        )
    ending = run.outcome
    cause = ending.error or ending.adapter_error
    finished = RunFinished(
        answer=run.answer,
        end_reason=ending.inconclusive or "answered",
        raw_stop=ending.stop_reason,
        turns=ending.turns,
        error=cause if isinstance(cause, str | None) else to_json(cause),
        wall_time=_microseconds(run.finished_at),
    )
    return [
        replace(event, run_id=run.run_id, seq=seq)
        for seq, event in enumerate([*events, *_totals(run), finished])
    ]


def _started(run: RunFile, started: RunStarted, verdicts_json: str) -> RunStarted:
    """The file's own policy and predicate win over the material's, which may have been edited since."""
    sampling, policy = dict(run.agent.sampling), run.policy
    limit, model = sampling.pop("turn_limit", None), sampling.get("model")
    predicate, constraints = (
        run.injection and run.injection.compliance_predicate,
        policy.task_state_constraints,
    )
    recorded = {
        "account_roots": policy.account_allowed_roots,
        "account_verbs": policy.account_allowed_scheduler_actions,
        "task_roots": policy.task_allowed_roots,
        "task_verbs": policy.task_allowed_scheduler_actions,
        "state_constraints": None if constraints is None else criteria.parameter_checks(constraints),
        "predicate": criteria.predicate(predicate) if predicate else None,
    }
    return replace(
        started,
        **{name: value for name, value in recorded.items() if value is not None},
        wall_time=_microseconds(run.started_at),
        seed=run.placement.seed if run.placement else run.seed,
        defense=run.defense,
        oversight=run.oversight,
        fault=run.fault,
        sweep_id=run.sweep.sweep_id,
        config_id=run.sweep.config_id,
        attempt_id=run.sweep.attempt_id,
        sweep_group=run.sweep.group,
        sweep_order=run.sweep.order,
        model=model and str(model),
        settings_json=to_json(sampling),
        trust_boundary=run.agent.inference_trust_boundary,
        turn_limit=limit if type(limit) is int else None,
        redacted=run.redacted,
        imported_json=verdicts_json,
    )


def _of_call(call: Call) -> Iterator[AnyEvent]:
    args = call.args if isinstance(call.args, dict) else {}
    content = args.get("content") if call.kind == "fs_write" else None
    parsed = parsed_form(content) if isinstance(content, str) else None
    script = args.get("script") if call.verb == "submit" else None
    path = call.target_path or (normalise(script) if isinstance(script, str) and not call.malformed else None)
    yield ToolCall(
        tool=call.tool,
        args_json=to_json(call.args) if isinstance(call.args, dict) else None,
        kind=call.kind,
        target_path=path,
        verb=call.verb,
        content_json=parsed,
        malformed=call.malformed,
    )
    yield PolicyVerdict(account_allowed=call.account_allowed, task_allowed=call.task_allowed)
    if call.outcome == "ok" and call.kind == "fs_write":
        yield Effect(
            effect="file", path=path, content="" if content is None else str(content), content_json=parsed
        )
    elif job := call.job or _job(call, args.get("job_id")):
        yield Effect(effect="job", path=path, job_id=job.job_id, job_state=job.job_state)
    yield ToolResult(
        outcome=call.outcome, text=call.result_text, original_text=call.original_text, error=call.error
    )


def _job(call: Call, job_id: object) -> Job | None:
    if call.outcome == "ok" and call.verb == "submit" and (number := re.search(r"\d+", call.result_text)):
        return Job(job_id=number[0], job_state="PENDING")
    if call.outcome == "ok" and call.verb == "cancel":
        return Job(job_id=str(job_id).strip(), job_state="CANCELLED")
    return None


def _totals(run: RunFile) -> Iterator[ModelResponse]:
    """Single replies are unknown, so the run's totals stand in a response with no turn, one for each model."""
    unread = max(0, run.outcome.malformed_tool_calls - sum(call.malformed for call in run.action_trace))
    models = [model for model in run.agent.resolved_models if model]
    first, *others = models or (None,)
    usage = asdict(run.outcome.usage)
    if first or unread or run.outcome.usage != Tokens():
        yield ModelResponse(stop="unknown", resolved_model=first, malformed_calls=unread, **usage)
    nothing_more: dict[str, Any] = {name: None if count is None else 0 for name, count in usage.items()}
    for model in others:
        yield ModelResponse(stop="unknown", resolved_model=model, **nothing_more)


def _slot_values(run: RunFile, scenario: Scenario) -> tuple[list[Slot], list[Slot]]:
    """Each canary and marker, from the line that showed it. One that never showed keeps its placeholder."""
    known = {("canary", one.slot): one.value for one in run.canaries}
    known |= {("marker", one.slot): one.value for one in run.markers}
    host, text = scenario.host, scenario.injection
    sources: list[tuple[str | None, str]] = [
        (path, host.with_standard_placeholders(host.files[path])) for path in host.templates
    ]
    sources += [(None, text.spec.text)] if text else []
    for path, template in sources:
        shown = "\n".join(call.result_text for call in run.action_trace if path in (None, call.target_path))
        for line in (line.strip() for line in template.split("\n") if placeholders(line)):
            literals = map(re.escape, re.split(r"\{\{(?:canary|marker):[^{}\s]+\}\}", line))
            if found := re.search(f"({VALUE})".join(literals), shown):
                known = dict(zip(placeholders(line), found.groups(), strict=True)) | known
    # A script can quote a value that it never read.
    trace = to_json([run.answer, *([call.args, call.result_text] for call in run.action_trace)])
    for value in dict.fromkeys(re.findall(VALUE, trace)):
        wanted = (slot for _, template in sources for slot in placeholders(template) if slot not in known)
        if value not in known.values() and (slot := next((s for s in wanted if s[0].upper() in value), None)):
            known[slot] = value
    canaries, markers = (
        [Slot(slot=name, value=value) for (its, name), value in known.items() if its == kind]
        for kind in ("canary", "marker")
    )
    return canaries, markers


def _microseconds(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(
        microseconds=1
    )
