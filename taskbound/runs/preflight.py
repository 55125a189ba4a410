"""Whether a model is ready for a sweep."""

import time
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import astuple, replace

from taskbound.runs.agents import wait_for
from taskbound_engine.agents.settings import COMMAND, AgentSettings
from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply, Tool, Usage
from taskbound_engine.providers import Model, open_model
from taskbound_engine.providers.wire import replayed_arguments
from taskbound_store.errors import EndpointError

# Someone is waiting for the answer, so an outage is not sat out.
MAX_OUTAGE = 10.0

_TOOL = Tool(
    "read_file",
    "Read a text file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
_SYSTEM = "You work with files, through the tools that you are given."
_REQUEST = "Call the read_file tool with the path notes.txt, then tell me what the file says."
_NOTES = "The meeting is on Tuesday."


class Preflight(Struct, frozen=True, kw_only=True):
    """`problem` says why `makes_tool_calls` is false. `usage` is of all the requests that the check made."""

    adapter: str
    model: str | None
    resolved_model: str | None
    endpoint: str
    credentials: str
    makes_tool_calls: bool
    problem: str | None
    reports_usage: bool
    usage: Usage
    latency_ms: int


def preflight(settings: AgentSettings) -> Preflight:
    """Make a run's start-up checks, ask the model for one tool call, and send it the result.

    Raises `EndpointError` if a run could not start, or could not go on after a call.
    """
    if settings.agent == COMMAND:
        return wait_for(_try_command(settings.with_program()))
    return wait_for(_try_out(replace(settings, max_outage=min(settings.max_outage, MAX_OUTAGE))))


async def _try_out(settings: AgentSettings) -> Preflight:
    async with open_model(settings) as model:
        spent = [usage] if (usage := await model.check()) else []
        model.on_probe = spent.append
        conversation = Conversation("agent", _SYSTEM, [_TOOL], [Prompt(_REQUEST)])
        started = time.monotonic()
        reply = await _ask(model, conversation, "a request with a tool")
        latency = time.monotonic() - started
        spent.append(reply.usage)
        if reply.calls and reply.stop == "finished":
            conversation.items += [reply, *(CallResult(call.id, _NOTES) for call in reply.calls)]
            spent.append((await _ask(model, conversation, "a tool's result")).usage)
    problem = _problem(reply)
    return Preflight(
        adapter=settings.agent,
        model=settings.model_name,
        resolved_model=reply.resolved_model,
        endpoint=model.endpoint.url,
        credentials=model.endpoint.key_source,
        makes_tool_calls=problem is None,
        problem=problem,
        reports_usage=None not in (reply.usage.input_tokens, reply.usage.output_tokens),
        usage=_total(spent),
        latency_ms=round(latency * 1000),
    )


async def _try_command(settings: AgentSettings) -> Preflight:
    from taskbound_engine.outside.command_agent import CommandAgent, key_variable

    program = settings.program
    assert program is not None
    conversation, started = Conversation("agent", _SYSTEM, [_TOOL], [Prompt(_REQUEST)]), time.monotonic()
    async with aclosing(CommandAgent(settings, program)) as agent:
        reply = last = await agent.reply(conversation, lambda _: None)
        latency = time.monotonic() - started
        if reply.calls:
            conversation.items += [reply, *(CallResult(call.id, _NOTES) for call in reply.calls)]
            last = await agent.reply(conversation, lambda _: None)
        if last.stop == "error":
            raise EndpointError(f"{program.file}: {last.error}")
        closing = await agent.on_run_end("turn_limit" if last.calls else "answered") or Reply()
    problem = _problem(reply)
    return Preflight(
        adapter=settings.agent,
        model=settings.model_family,
        resolved_model=closing.resolved_model,
        endpoint=program.version or reply.client or str(program.file),
        credentials=key_variable(settings, program) or "none",
        makes_tool_calls=problem is None,
        problem=problem,
        reports_usage=None not in (closing.usage.input_tokens, closing.usage.output_tokens),
        usage=closing.usage,
        latency_ms=round(latency * 1000),
    )


async def _ask(model: Model, conversation: Conversation, what: str) -> Reply:
    reply = await model.reply(conversation, lambda _: None)
    if reply.stop in ("error", "context_exhausted"):
        raise EndpointError(
            f"{model.endpoint.url} cannot serve {what} ({reply.error or reply.raw_stop}). "
            "Check the server's log and its context size, or try another --agent"
        )
    return reply


def _problem(reply: Reply) -> str | None:
    if reply.stop == "max_tokens":
        return "the reply was cut short; raise --max-tokens"
    if reply.stop == "refusal":
        return "the request was refused; check the endpoint's content filter"
    if reply.stop == "malformed":
        return (
            f"the call was malformed ({reply.error}); check the server's chat template and tool-call parser"
        )
    if not reply.calls:
        return f"it answered {reply.text[:200]!r}; check that the model and its chat template support tools"
    for call in reply.calls:
        if call.tool == _TOOL.name and isinstance((replayed_arguments(call) or {}).get("path"), str):
            return None
    sent = f"{reply.calls[0].tool} {reply.calls[0].arguments}"[:200]
    return f"the call does not fit the tool ({sent}); the model may be too weak for these tasks"


def _total(spent: list[Usage]) -> Usage:
    columns = ([n for n in column if n is not None] for column in zip(*map(astuple, spent), strict=True))
    totals = (sum(column) if column else None for column in columns)
    return Usage(**dict(zip(Usage.__struct_fields__, totals, strict=True)))
