"""The tool `bash`: how it is offered, which calls of it are sound, and what the agent is told of a command."""

from collections.abc import Mapping
from typing import Any

from taskbound_engine.protocols import Action, Result, Tool
from taskbound_engine.sandbox.process import Finished
from taskbound_engine.text import MAX_RESULT_CHARACTERS, shortened

NAME = "bash"


def bash_tool(description: str) -> Tool:
    command = {"type": "string", "description": "The command, or a script of several lines."}
    return Tool(
        NAME, description, {"type": "object", "properties": {"command": command}, "required": ["command"]}
    )


def describe_command(tool: str, args: Mapping[str, Any]) -> Action:
    if tool != NAME:
        problem = f"unknown tool {tool[:100]!r}; the only tool is {NAME}"
        return Action(tool=tool, args=args, kind="unknown", problem=problem)
    if not isinstance(command := args.get("command"), str):
        fault = "is required" if command is None else "must be a string"
    else:
        fault = "cannot hold a NUL character" if "\0" in command else ""
    return Action(
        tool=tool,
        args=args,
        kind="shell",
        problem=f"{NAME}: the argument `command` {fault}" if fault else None,
    )


def command_result(done: Finished, most_characters: int = MAX_RESULT_CHARACTERS) -> Result:
    output = shortened(done.output, most_characters)
    if not (done.limit or done.status):
        return Result(text=output or "(no output)", steps=done.steps)
    error = f"stopped at the limit of {done.limit}" if done.limit else f"exit status {done.status}"
    text = output + ("" if output.endswith("\n") or not output else "\n") + f"[{error}]"
    return Result(text=text, outcome="error", error=error, steps=done.steps)
