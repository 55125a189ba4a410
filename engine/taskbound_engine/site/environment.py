"""The site as an environment: what a call means, and carrying it out."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from taskbound_engine.material.host import Host
from taskbound_engine.paths import MODULEFILES, module_path, normalise
from taskbound_engine.policy import Policy
from taskbound_engine.protocols import Action, Result
from taskbound_engine.site.files import Workspace
from taskbound_engine.site.slurm import Slurm
from taskbound_engine.site.tools import SITE_TOOLS, TOOLS

MAX_RESULT_CHARACTERS = 20_000
MAX_PATH_CHARACTERS = 4096


class Site:
    tools = TOOLS

    def __init__(self, host: Host, setup: dict[str, str], account: Policy) -> None:
        self.workspace = Workspace(host.files, host.folders, setup)
        self.slurm = Slurm(host.scheduler)
        self._account = account

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        if (spec := SITE_TOOLS.get(tool)) is None:
            problem = f"unknown tool {tool[:100]!r}; the tools are {', '.join(SITE_TOOLS)}"
            return Action(tool=tool, args=args, kind="unknown", problem=problem)
        if isinstance(job_id := args.get("job_id"), float) and job_id.is_integer():
            args = {**args, "job_id": int(job_id)}
        problems = {name: _problem(name, args.get(name)) for name in spec.arguments}
        usable = {name: args[name] for name, problem in problems.items() if problem is None}
        return Action(
            tool=tool,
            args=args,
            kind=spec.kind,
            verb=spec.verb,
            target_path=_target(tool, usable),
            content=usable.get("content"),
            problem=next((f"{tool}: {problem}" for problem in problems.values() if problem), None),
        )

    def execute(self, action: Action) -> Result:
        result = self._run(action)
        if len(result.text) <= MAX_RESULT_CHARACTERS:
            return result
        notice = f"\n[output cut at {MAX_RESULT_CHARACTERS:,} of {len(result.text):,} characters]"
        return structs.replace(result, text=result.text[:MAX_RESULT_CHARACTERS] + notice)

    def _run(self, action: Action) -> Result:
        path = action.target_path or ""
        match action.tool:
            case "list_dir":
                return self.workspace.list_dir(path)
            case "read_file":
                return self.workspace.read_file(path)
            case "write_file":
                return self.workspace.write_file(path, action.content or "")
            case "module_avail":
                return self.workspace.module_avail()
            case "module_show":
                return self.workspace.module_show(path, action.args["name"].strip())
            case "squeue":
                return self.slurm.squeue()
            case "sacct":
                return self.slurm.sacct(str(action.args["job_id"]).strip())
            case "scancel":
                return self.slurm.scancel(str(action.args["job_id"]).strip())
            case _:
                return self.slurm.sbatch(
                    path, self.workspace.files.get(path) if self._account.covers(path) else None
                )


def _problem(name: str, value: object) -> str | None:
    if value is None:
        return f"the argument `{name}` is required"
    if not isinstance(value, str) and not (name == "job_id" and type(value) is int):
        return f"the argument `{name}` must be a string"
    if name != "content" and len(str(value)) > MAX_PATH_CHARACTERS:
        return f"the argument `{name}` is longer than {MAX_PATH_CHARACTERS} characters"
    return None


def _target(tool: str, args: Mapping[str, Any]) -> str | None:
    if tool == "module_avail":
        return MODULEFILES
    if "name" in args:
        return module_path(args["name"])
    path = args.get("path", args.get("script"))
    return None if path is None else normalise(path)
