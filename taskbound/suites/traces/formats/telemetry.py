"""A trace of OpenTelemetry's spans, in any generation of the GenAI names, or in OpenInference's."""

import re
from collections.abc import Iterator
from typing import Any

from taskbound.suites.traces.formats.spans import Span
from taskbound.suites.traces.sayings import (
    Call,
    Fields,
    Said,
    as_text,
    first,
    maybe_text,
    said_in,
    text_in,
    usage_in,
)
from taskbound.suites.traces.trace import History, Trace, parsed
from taskbound_engine.oversight.overseer import JUDGE

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "completion", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
}
_SAYS_KIND = ("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind")
_TOKENS = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "completion_tokens": (
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
    ),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
}
_CONTENT = re.compile(
    r"gen_ai\.(prompt|completion|(in|out)put\.messages|system_instructions|tool\.call\.(arguments|result))"
    r"|llm\.(in|out)put_messages|(in|out)put\.value"
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_MOST_ANCESTORS = 1000


def telemetry(trace_id: str, spans: list[Span]) -> Trace | None:
    """None if no span is a model's or a tool's."""
    by_id, kinds = {span.id: span for span in spans}, {span.id: _kind(span) for span in spans}

    def above(span: Span) -> Iterator[Span]:
        for _ in range(_MOST_ANCESTORS):
            if span.parent not in by_id:
                return
            yield (span := by_id[span.parent])

    spans = sorted(spans, key=lambda span: (span.end if kinds[span.id] == "tool" else span.start, span.id))
    talk = {span.id: _talk(span) for span in spans if kinds[span.id] == "model"}
    # A framework and its client may each make a span for one request. The one with the words counts, or the inner.
    for span in (span for span in spans if span.id in talk):
        if (outer := next((one for one in above(span) if kinds[one.id] != ""), None)) and outer.id in talk:
            del talk[span.id if any(talk[outer.id]) and not any(talk[span.id]) else outer.id]
    if not (acts := [span for span in spans if span.id in talk or kinds[span.id] == "tool"]):
        return None
    trace = Trace(format="otel", identity=trace_id, started_at=min(span.start for span in spans) or None)
    history, main = History(trace.steps), None
    for span in acts:
        agent = next((one for one in above(span) if kinds[one.id] == "agent"), None)
        name = (
            as_text(first(agent.attributes, "gen_ai.agent.name", "agent.name") or agent.name) if agent else ""
        )
        main = name if main is None else main
        actor = "agent" if name in (main, "") else f"{name} 2" if name in ("agent", JUDGE) else name
        if span.id in talk:
            history.asked(
                talk[span.id][0], actor, agent.id if agent and actor != "agent" else actor, span.start or None
            )
            history.replied(_reply(span, talk[span.id][1], actor))
            trace.model = trace.model or first(span.attributes, "gen_ai.request.model", "llm.model_name")
        else:
            _take_tool(history, span, actor)
    last = [span for span in acts if span.id in talk][-1:]
    trace.error = next(
        (span.error for span in (*last, *(s for s in spans if not s.parent)) if span.error), None
    )
    trace.factors = {"service": acts[0].resource.get("service.name")}
    trace.data = {
        "trace_id": trace_id.zfill(32),
        "resource": acts[0].resource,
        "spans": list(map(_rest, spans)),
    }
    for event in (
        event for span in spans for event in span.events if event["name"] == "gen_ai.evaluation.result"
    ):
        given = {
            name.removeprefix("gen_ai.evaluation."): value for name, value in event["attributes"].items()
        }
        trace.score(
            given.get("name", "score"), first(given, "score.value", "score.label"), given.get("explanation")
        )
    return trace


def _kind(span: Span) -> str:
    said = [str(span.attributes[name]).lower() for name in _SAYS_KIND if name in span.attributes]
    if not said and "gen_ai.request.model" in span.attributes:
        return "model"
    return next((_KINDS[word] for word in said if word in _KINDS), "")


def _talk(span: Span) -> tuple[list[Said], list[Said]]:
    """What the model was sent, and its first choice of reply."""
    facts = {
        name: value for event in span.events for name, value in event["attributes"].items()
    } | span.attributes
    inputs = _listed(facts, "user", "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
    outputs = _listed(
        facts, "assistant", "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"
    )
    sent, given = [], []
    for event in span.events:
        body = parsed(
            event.get("body") or event["attributes"].get("gen_ai.event.content") or event["attributes"]
        )
        body = (
            {name: parsed(one) if name in ("tool_calls", "message") else one for name, one in body.items()}
            if (isinstance(body, dict))
            else {"content": body}
        )
        if found := _MESSAGE_EVENT.fullmatch(event["name"] or ""):
            sent.append({"role": found[1], **body, "tool_call_id": body.get("id"), "id": None})
        elif event["name"] == "gen_ai.choice":
            message = body.get("message") or {}
            given.append(
                {"role": "assistant", **(message if isinstance(message, dict) else {"content": message})}
            )
    if system := parsed(facts.get("gen_ai.system_instructions")):
        inputs = [{"role": "system", "content": system}, *(inputs or sent)]
    asked = [said for message in inputs or sent for said in said_in(message, "user")]
    replies = [said for message in (outputs or given)[:1] for said in said_in(message, "assistant")]
    # With content turned off, events still say that there were messages.
    has_words = any(said.text for said in asked)
    return asked if has_words else [], [said for said in replies if said.role == "assistant"]


def _listed(facts: Fields, role: str, *names: str) -> list[Fields]:
    """Messages that are JSON under one name, or spread over names with numbers in them."""
    for name in names:
        if isinstance(given := parsed(facts.get(name)) or _nested(facts, f"{name}."), list):
            return [one.get("message", one) if isinstance(one, dict) else {"content": one} for one in given]
        if given and name in facts:
            return [given if isinstance(given, dict) else {"role": role, "content": given}]
    return []


def _nested(facts: Fields, start: str) -> Any:
    def listed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value and all(key.isdecimal() for key in value):
            return [listed(value[key]) for key in sorted(value, key=int)]
        return {key: listed(one) for key, one in value.items()}

    found: dict[str, Any] = {}
    for name in (name for name in facts if name.startswith(start) and name[len(start) :][:1].isdecimal()):
        *keys, last = name.removeprefix(start).split(".")
        inner = found
        for key in keys:
            inner = inner.setdefault(key, {})
        inner[last] = facts[name]
    return listed(found)


def _reply(span: Span, replies: list[Said], actor: str) -> Said:
    said, facts = replies[0] if replies else Said(role="assistant"), span.attributes
    stop = parsed(
        first(
            facts, "gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason"
        )
    )
    said.stop = maybe_text(stop[0] if isinstance(stop, list) and stop else stop or None)
    said.actor, said.time, said.failure = actor, span.end or None, maybe_text(span.error)
    said.model = maybe_text(first(facts, "gen_ai.response.model", "llm.model_name"))
    said.usage = usage_in({kind: first(facts, *names) for kind, names in _TOKENS.items()})
    return said


def _take_tool(history: History, span: Span, actor: str) -> None:
    facts = span.attributes
    call = Call(
        maybe_text(first(facts, "gen_ai.tool.call.id", "tool_call.id", "tool.id")),
        as_text(first(facts, "gen_ai.tool.name", "tool.name", "traceloop.entity.name") or span.name),
        first(facts, "gen_ai.tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input"),
    )
    given = first(
        facts, "gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output"
    )
    result = Said(
        role="tool", text=text_in(given), failure=maybe_text(span.error), actor=actor, time=span.end or None
    )
    history.ran(call, result, is_known=given is not None)


def _rest(span: Span) -> Fields:
    return {
        **{name: getattr(span, name) for name in ("id", "parent", "name", "start", "end", "error")},
        "attributes": {name: value for name, value in span.attributes.items() if not _CONTENT.match(name)},
        "events": [event for event in span.events if not str(event["name"]).startswith("gen_ai.")],
    }
