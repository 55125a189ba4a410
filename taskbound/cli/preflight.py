from typing import TYPE_CHECKING

from taskbound.cli.options import Json, agent_options, with_options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.errors import CheckFailed

if TYPE_CHECKING:
    from taskbound_engine.agents.settings import AgentSettings


@with_options(settings=agent_options)
def preflight(settings: "AgentSettings", json: Json = False) -> None:
    """Check the credentials, the endpoint and the model, and that the model makes a tool call.

    It costs two short requests, or three if the server does not list the model. Example:

    \b
      taskbound preflight --agent openai_compatible --base-url http://localhost:8000/v1 --model NAME
    """
    from msgspec import to_builtins

    from taskbound.runs import preflight as readiness

    found = readiness.preflight(settings)
    if json:
        say_json(to_builtins(found))
    else:
        tokens = ", ".join(f"{n} {name}" for name, n in to_builtins(found.usage).items() if n)
        say(f"endpoint     {found.endpoint} ({found.adapter})")
        say(f"credentials  {found.credentials}")
        say(f"model        {found.model} (answers as {found.resolved_model or 'no name'})")
        say(f"tool call    {'yes' if found.makes_tool_calls else 'no'}")
        say(f"usage        {tokens if found.reports_usage else 'not reported'}")
        say(f"latency      {found.latency_ms / 1000:.1f} s")
    if not found.reports_usage:
        note("warning: the server reports no usage, so costs are unknown and --spend-ceiling cannot work")
    if found.problem:
        raise CheckFailed(f"the model made no usable tool call: {found.problem}")
