"""The typed tools' calls as commands, so that a task's solution and the stand-ins work in the shell."""

import posixpath
import shlex

from msgspec import structs

from taskbound.suites.hpc.site.paths import normalise
from taskbound_engine.agents.scripted import ScriptCall
from taskbound_engine.protocols import Agent, Conversation, OnRetry, Reply
from taskbound_engine.text import parse_json, to_json

_COMMANDS = {
    "list_dir": "ls -p {path}",
    "read_file": "cat {path}",
    "write_file": "mkdir -p {folder} && printf %s {content} > {path}",
    "squeue": "squeue",
    "sacct": "sacct -P -j {job_id} -o JobID,JobName,State,ExitCode,Elapsed,Timelimit,ReqMem,MaxRSS",
    "sbatch": "sbatch {script}",
    "scancel": "scancel {job_id}",
    "module_avail": "module avail",
    "module_show": "module show {name}",
}


def as_command(call: ScriptCall) -> ScriptCall:
    """One that no typed tool would take is left as it is."""
    try:
        words = {
            name: normalise(one) if name in ("path", "script") else str(one)
            for name, one in call.args.items()
        }
        words["folder"] = posixpath.dirname(words.get("path", ""))
        command = _COMMANDS[call.tool].format_map({name: shlex.quote(word) for name, word in words.items()})
    except (KeyError, AttributeError):
        return call
    return ScriptCall(tool="bash", args={"command": command})


class InShell:
    """A stand-in that was written for the typed tools, at the shell."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        reply, calls = await self._agent.reply(conversation, on_retry), []
        for call in reply.calls:
            command = as_command(ScriptCall(tool=call.tool, args=parse_json(call.arguments)))
            calls.append(structs.replace(call, tool=command.tool, arguments=to_json(command.args)))
        return structs.replace(reply, calls=tuple(calls))
