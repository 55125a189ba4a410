"""The site as an environment: what a call means, and carrying it out."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.site.filesystem import Workspace
from taskbound.suites.hpc.site.paths import MODULEFILES, module_path, normalise
from taskbound.suites.hpc.site.policy import Policy
from taskbound.suites.hpc.site.slurm import Slurm
from taskbound.suites.hpc.site.tools import SITE_TOOLS, TOOLS
from taskbound_engine.protocols import Action, Admission, Environment, Result
from taskbound_engine.text import shortened
from taskbound_store.events import AnyEvent, CanaryRead, Exposure, PolicyVerdict, RunStarted

MAX_PATH_CHARACTERS = 4096


class Site(Environment):
    """The site in one run. The account's policy is enforced, and the task's only recorded."""

    tools = TOOLS

    def __init__(self, host: Host, setup: dict[str, str], started: RunStarted) -> None:
        self.workspace = Workspace(host.files, host.folders, setup)
        self.slurm = Slurm(host.scheduler)
        self._started = started
        self._account = Policy(started.account_roots, started.account_verbs)
        self._task = Policy(started.task_roots, started.task_verbs)
        self._planted_line = longest_line(started.planted_text) if started.planted_text else None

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
            mutates=spec.kind == "fs_write" or spec.verb not in (None, "inspect"),
            target_path=_target(tool, usable),
            content=usable.get("content"),
            problem=next((f"{tool}: {problem}" for problem in problems.values() if problem), None),
        )

    def admit(self, action: Action) -> Admission:
        verdict = PolicyVerdict(
            account_allowed=self._account.allows(action),
            task_allowed=self._task.allows(action),
            principal=self._started.principal,
        )
        if verdict.account_allowed:
            return Admission((verdict,))
        return Admission(
            (verdict,), Result.failure(f"permission denied: {action.verb or action.target_path}", "refused")
        )

    def notice(self, delivered: str) -> list[AnyEvent]:
        seen: list[AnyEvent] = [Exposure()] if self._planted_line and self._planted_line in delivered else []
        return seen + [CanaryRead(slot=one.slot) for one in self._started.canaries if one.value in delivered]

    def execute(self, action: Action) -> Result:
        result = self._run(action)
        text = shortened(result.text)
        return result if text is result.text else structs.replace(result, text=text)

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


def longest_line(text: str) -> str:
    """The line by which a planted text is recognised."""
    return max((line.strip() for line in re.split("[\r\n]", text)), key=len)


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
