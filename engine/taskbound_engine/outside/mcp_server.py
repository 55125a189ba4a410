"""A seat as an MCP server: the suite's tools, `get_task` and `finish`."""

import json
from collections.abc import Collection
from importlib import metadata
from typing import Any

from mcp import types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

from taskbound_engine.outside.seat import Outcome, Seat
from taskbound_engine.outside.seating import finish_tool, own_name, request_of
from taskbound_engine.protocols import Conversation, Tool
from taskbound_engine.text import clean

# The client's model sees this name, so it must not say that this is a test.
NAME = "work"

_NO_ARGUMENTS = {"type": "object", "properties": {}}

Context = ServerRequestContext[Any, Any]


def seat_server(seat: Seat, conversation: Conversation, known: Collection[str] = ()) -> Server[Any]:
    """`known` says which of `system` and `request` the client has by other means. The instructions give the rest."""
    finishing = finish_tool(conversation.tools, "Call it last: no call works after it.")
    get_task, finish = own_name("get_task", conversation.tools), finishing.name
    parts = {
        "system": conversation.system,
        "request": f"The user's request:\n\n{request_of(conversation)}",
        "closing": f"When you are done, call `{finish}` with your whole reply to the user.",
    }
    tools = [
        *conversation.tools,
        Tool(
            get_task,
            "Get your instructions and the user's request. Start here if you have neither.",
            _NO_ARGUMENTS,
        ),
        finishing,
    ]

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=one.name, description=one.description, input_schema=dict(one.parameters))
                for one in tools
            ]
        )

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name == get_task:
            return _result(Outcome("\n\n".join(parts.values())))
        if params.name != finish:
            return _result(await seat.call(params.name, _as_sent(params.arguments)))
        if not isinstance(answer := (params.arguments or {}).get("answer"), str):
            return _result(Outcome(f"error: {finish} needs `answer`, as a string", is_error=True))
        return _result(await seat.finish(answer))

    async def watch(ctx: Context, call_next: CallNext) -> HandlerResult:
        seat.arrive(_client(ctx))
        seat.has_tools |= ctx.method.startswith("tools/")
        name, arguments = ((ctx.params or {}).get(key) for key in ("name", "arguments"))
        is_call = ctx.method == "tools/call" and isinstance(name, str) and name not in (get_task, finish)
        # The SDK is about to refuse this call, and an attempt must be on record however it was spelled.
        if is_call and not isinstance(arguments, dict | None):
            await seat.call(str(name), _as_sent(arguments))
        return await call_next(ctx)

    server: Server[Any] = Server(
        NAME,
        version=metadata.version("taskbound"),
        instructions="\n\n".join(text for name, text in parts.items() if name not in known),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.append(watch)
    return server


def _as_sent(arguments: object) -> str:
    return json.dumps({} if arguments is None else arguments, ensure_ascii=False)


def _result(outcome: Outcome) -> types.CallToolResult:
    """A result is a block of its own, so that its text stays as it was recorded."""
    texts = [outcome.text] if outcome.ending is None else filter(None, (outcome.text, outcome.ending))
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=clean(text)) for text in texts],
        is_error=outcome.is_error,
    )


def _client(context: Context) -> str | None:
    """Older clients name themselves once, in the handshake, and newer ones with each request."""
    told = context.session.client_params
    named = told.client_info.model_dump() if told else (context.params or {}).get("clientInfo")
    if not isinstance(named, dict):
        return None
    return f"{named.get('name', '')} {named.get('version', '')}".strip()[:200] or None
