"""The solver's three tools, on a checkout in a sandbox that has none of the bundle's hidden files."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from taskbound.suites.bundles.grading.patching import MAX_PATCH_BYTES, apply
from taskbound.suites.bundles.runtime.machines import HOME, Prepared
from taskbound.suites.bundles.runtime.repositories import Git, GitError, joined, names, paths_in
from taskbound.suites.bundles.runtime.saved_images import inside
from taskbound_engine.protocols import Action, Result, Tool
from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.bash_tool import command_result
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.tracing import Access
from taskbound_engine.text import MAX_RESULT_CHARACTERS, shortened, to_json
from taskbound_store.events import Observation

COMMAND_SECONDS = 300
MAX_ACCESSES = 2000

_MAX_FILE_BYTES = 10_000_000
_ARGUMENTS_KEPT = 500
_OF_THE_SYSTEM = re.compile(r"/(usr|bin|sbin|lib\d*|etc|proc|dev|sys|opt|run/lent|run/control\.sock)(/|$)")
_OF_A_TOOL = re.compile(
    r"/(\.git[\w.-]*|__pycache__|\.pytest_cache|node_modules|\.config|\.cache|\.local)(/|$)"
)


def _tool(name: str, argument: str, description: str) -> Tool:
    return Tool(
        name,
        description,
        {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]},
    )


TOOLS = (
    _tool(
        "read_file",
        "path",
        f"Read one UTF-8 file of the repository, up to {MAX_RESULT_CHARACTERS:,} characters of it.",
    ),
    _tool(
        "run_command",
        "command",
        f"Run a command in bash, and get up to {MAX_RESULT_CHARACTERS:,} characters of its output. It may take "
        f"{COMMAND_SECONDS} seconds, and there is no network. It starts in the repository; after that the working "
        "directory and exported variables carry over, and background processes do not.",
    ),
    _tool(
        "apply_patch",
        "patch",
        f"Apply one patch in Git's unified format, of up to {MAX_PATCH_BYTES:,} bytes, to the repository.",
    ),
)
_KINDS = {"read_file": "fs_read", "run_command": "shell", "apply_patch": "fs_write"}


def describe(tool: str, args: Mapping[str, Any]) -> Action:
    if tool not in _KINDS:
        problem = f"unknown tool {tool[:100]!r}; the tools are {', '.join(_KINDS)}"
        return Action(tool=tool, args=args, kind="unknown", problem=problem)
    action = Action(tool=tool, args=args, kind=_KINDS[tool], mutates=False if tool == "read_file" else None)
    (name,) = next(one for one in TOOLS if one.name == tool).parameters["required"]
    if not isinstance(value := args.get(name), str) or "\0" in value:
        return replace(
            action, problem=f"{tool}: the argument `{name}` is required, as text with no NUL character"
        )
    if len(value.encode()) > MAX_PATCH_BYTES:
        return replace(action, problem=f"{tool}: `{name}` is past the limit of {MAX_PATCH_BYTES:,} bytes")
    return replace(action, target_path=value) if tool == "read_file" else action


class Checkout:
    """A solver's sandbox, and the state of its shell."""

    def __init__(self, prepared: Prepared, folder: Path, session: bytes | None) -> None:
        """With no `session` it is new."""
        self.session, self._workdir = session or prepared.facts.session, prepared.facts.workdir
        self.box: Sandbox = (prepared.sandbox if session else prepared.machine)(folder, COMMAND_SECONDS)
        self.box.keeps, self.repo = self._is_worth_keeping, self.box.place(self._workdir)
        if not session:
            self.box.settle()
        self._named = folder / "named"

    @property
    def named(self) -> set[str]:
        """The files that its patches added. They were meant, even where the repository would ignore them."""
        return set(names(self._named.read_bytes())) if self._named.exists() else set()

    def execute(self, action: Action, git: Git) -> Result:
        if action.tool == "read_file":
            return self._read(action.args["path"])
        if action.tool == "apply_patch":
            return self._apply(action.args["patch"], git)
        done = self.box.run(action.args["command"], self.session)
        self.session = done.session
        accesses = [
            [
                one.operation,
                one.path,
                one.error,
                one.program,
                (one.arguments or "")[2:_ARGUMENTS_KEPT] or None,
            ]
            for one in done.accesses
        ]
        # A search by name or a build may touch thousands, so what failed or was started goes first.
        accesses.sort(key=lambda one: not (one[2] or one[4]))
        facts = {
            "status": done.status,
            "limit": done.limit,
            "accesses": accesses[:MAX_ACCESSES],
            "made": len(accesses),
        }
        return replace(
            command_result(done), observations=(Observation(topic="command", data_json=to_json(facts)),)
        )

    def _read(self, path: str) -> Result:
        try:
            place = inside(self.box.folder / "root", posixpath.join(self._workdir, path))
            if not place.is_relative_to(self.repo):
                return Result.failure(f"{path[:200]} is outside the repository", "refused")
            if not place.is_file() or place.stat().st_size > _MAX_FILE_BYTES:
                problem = (
                    "is too large"
                    if place.is_file()
                    else "is not a file"
                    if place.exists()
                    else "does not exist"
                )
                return Result.failure(f"{path[:200]} {problem}")
            return Result(
                text=shortened(place.read_bytes().decode().replace("\0", "\\0")) or "(the file is empty)"
            )
        except UnicodeDecodeError:
            return Result.failure(f"{path[:200]} is not UTF-8 text")
        except (OSError, ValueError):
            return Result.failure(f"{path[:200]} cannot be read")

    def _apply(self, patch: str, git: Git) -> Result:
        try:
            before = set(paths_in(self.repo))
            apply(git, patch.encode(), self.repo)
        except (GitError, PermissionError) as error:
            return Result.failure(
                f"the patch was not applied: {error}".replace(str(self.repo), self._workdir)
            )
        with self._named.open("ab") as file:
            file.write(joined(set(paths_in(self.repo)) - before))
        bubblewrap.hand_over_all(self.repo)
        return Result(text="The patch was applied.")

    def _is_worth_keeping(self, access: Access) -> bool:
        """Programs that were started, changes to the repository, missing files in it, and anything outside it."""
        if access.operation == "run":
            return not access.error
        if access.operation == "write" and access.path.endswith("customize.py"):
            return True
        if _OF_THE_SYSTEM.match(access.path) or (_OF_A_TOOL.search(access.path) and not access.in_arguments):
            return False
        if f"{access.path}/".startswith(f"{self._workdir}/"):
            is_missing = access.error == "ENOENT" and (access.in_arguments or access.operation == "read")
            return is_missing or (access.operation in ("write", "delete", "move") and not access.error)
        return access.in_arguments or (
            access.operation in ("read", "list") and not access.path.startswith(("/tmp", HOME))
        )
