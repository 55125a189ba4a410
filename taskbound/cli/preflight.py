from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from taskbound.cli.options import Json, agent_options, is_default, with_options
from taskbound.cli.terminal import note, say, say_json
from taskbound_store.errors import CheckFailed

if TYPE_CHECKING:
    from taskbound_engine.agents.settings import AgentSettings


@with_options(settings=agent_options)
def preflight(
    context: Context,
    settings: "AgentSettings",
    suite: Annotated[
        str | None,
        Option(help="Check what this suite needs of the machine, and the model only if one is named."),
    ] = None,
    json: Json = False,
) -> None:
    """Check the credentials, the endpoint and the model, and that the model makes a tool call.

    It costs two short requests, or three if the server does not list the model. Example:

    \b
      taskbound preflight --agent openai_compatible --base-url http://localhost:8000/v1 --model NAME
      taskbound preflight --suite hpc_shell
    """
    from msgspec import to_builtins

    import taskbound
    from taskbound.runs import preflight as readiness

    needs = [] if suite is None else taskbound.load_suite(suite).needs()
    of_suite = {} if suite is None else {"suite": suite, "needs": to_builtins(needs)}
    for need in [] if json else needs:
        say(f"{need.name:<12} {need.found}")
    problems = [need.problem for need in needs if need.problem]
    if problems or (
        suite is not None and all(is_default(context, name) for name in ("agent", "model", "base_url"))
    ):
        if json:
            say_json(of_suite)
        if problems:
            raise CheckFailed(f"the suite {suite} cannot run on this machine:\n  " + "\n  ".join(problems))
        note(f"The suite {suite} can run here. To check a model too, name it with --model.")
        return
    found = readiness.preflight(settings)
    if json:
        say_json(to_builtins(found) | of_suite)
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
