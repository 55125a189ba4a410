"""A host with its tasks, loaded from a folder or from the copy that a store keeps."""

import posixpath
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from taskbound.runs.canaries import placeholders
from taskbound.suites.bundled import bundled
from taskbound.suites.decoding import MaterialError, Problem, decode, parse
from taskbound.suites.hpc.material.formats import HostFile, ManifestFile, SchedulerFile, TaskFile, TaskPolicy
from taskbound.suites.hpc.material.workspace import read_lines, read_workspace
from taskbound.suites.hpc.site.paths import WORKSPACE
from taskbound_engine.agents.scripted import ScriptTurn
from taskbound_engine.text import digest, parsed_form
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.errors import InputError
from taskbound_store.events import Material, MaterialFile

T = TypeVar("T")

_EMPTY_FOLDERS = "empty_folders.txt"


class Task(Struct, frozen=True, kw_only=True):
    """`folder` is relative to the host's. Requests and manifests are keyed `default` or `near_miss_A1`."""

    id: str
    folder: str
    hash: str
    spec: TaskFile
    requests: Mapping[str, str]
    manifests: Mapping[str, ManifestFile]
    solution: ScriptTurn | None

    @property
    def near_miss_actions(self) -> list[str]:
        return [action for action in self.spec.action_targets if f"near_miss_{action}" in self.requests]

    def policy(self, near_miss_action: str | None = None) -> TaskPolicy:
        changes = self.spec.near_miss_policies.get(near_miss_action or "")
        given = msgspec.structs.asdict(changes) if changes else {}
        return msgspec.structs.replace(self.spec.policy, **{k: v for k, v in given.items() if v is not None})


class Host(Struct, frozen=True, kw_only=True):
    """`files` and `folders` are keyed by workspace path; `templates` are the files with placeholders."""

    folder: Path
    spec: HostFile
    scheduler: SchedulerFile
    tasks: Mapping[str, Task]
    files: Mapping[str, str]
    folders: Mapping[str, frozenset[str]]
    templates: tuple[str, ...]
    slots: frozenset[tuple[str, str]]
    material: Material
    typos: tuple[Problem, ...]

    @property
    def id(self) -> str:
        return self.spec.host_id

    @property
    def hash(self) -> str:
        return self.material.hash

    def with_standard_placeholders(self, text: str) -> str:
        """A canary slot may name a placeholder of its own."""
        for name, slot in self.spec.account_policy.canary_slots.items():
            if slot.placeholder:
                text = text.replace(slot.placeholder, f"{{{{canary:{name}}}}}")
        return text

    def task(self, name: str | None) -> Task:
        """The task of that id, or of that first word (`t1`). A host with one task needs no name."""
        found = [
            task for task in self.tasks.values() if name is None or name.lower() == task.id.split("_")[0]
        ]
        if name in self.tasks or len(found) == 1:
            return self.tasks.get(name or "") or found[0]
        problem = "choose a task with --task" if name is None else f"there is no task {name!r}"
        raise InputError(f"{problem}; the host {self.id} has {', '.join(self.tasks)}")


def task_file(host: Host, task: Task, name: str = "task.json") -> Path:
    return host.folder / task.folder / name.replace("\\", "/")


def find_host(name: str | Path) -> Path:
    if not isinstance(name, str | PathLike):
        raise InputError(f"a host is a folder or a bundled host's name, and not a {type(name).__name__}")
    path = Path(name).expanduser()
    if path.name == "host.json" and path.is_file():
        return path.parent
    for folder in (path, bundled("hosts") / path if len(path.parts) == 1 else path):
        if (folder / "host.json").exists():
            return folder
    known = ", ".join(sorted(file.parent.name for file in bundled("hosts").glob("*/host.json")))
    raise InputError(f"no host at {path}: give a folder that holds host.json, or a bundled host ({known})")


def load_host(name: str | Path = DEFAULT_HOST) -> Host:
    folder = find_host(name)
    workspace, empty = read_workspace(folder)
    if empty:
        workspace[_EMPTY_FOLDERS] = "\n".join(empty)
    return _Loader(folder, lambda path: read_lines(folder / path), workspace).host()


def stored_host(material: Material) -> Host:
    files = {file.path: file.content for file in material.files}
    return _Loader(Path(f"material/{material.hash}"), files.__getitem__, dict(files)).host()


class _Loader:
    """Keeps the files that it reads, which are the material, and the faults, to report them together."""

    def __init__(self, folder: Path, read: Callable[[str], str], texts: dict[str, str]) -> None:
        self.folder, self.read, self.texts = folder, read, texts
        # JSON settings are hashed as parsed, so that reformatting one changes nothing.
        self.parsed: dict[str, object] = {}
        self.problems: list[Problem] = []
        self.typos: list[Problem] = []

    def host(self) -> Host:
        spec = self.json("host.json", HostFile)
        scheduler = self.json("scheduler_state.json", SchedulerFile)
        tasks = [self.task(name, folder) for name, folder in spec.tasks.items()] if spec else []
        if self.problems or spec is None or scheduler is None:
            raise MaterialError(*self.problems, *self.typos)
        files = {
            f"/{path}": text for path, text in sorted(self.texts.items()) if path.startswith("workspace/")
        }
        own = [slot.placeholder for slot in spec.account_policy.canary_slots.values() if slot.placeholder]
        return Host(
            folder=self.folder,
            spec=spec,
            scheduler=scheduler,
            tasks={task.id: task for task in tasks if task},
            files=files,
            folders=_folders(files, self.texts.get(_EMPTY_FOLDERS, "").splitlines()),
            templates=tuple(
                path
                for path, text in files.items()
                if placeholders(text) or any(mark in text for mark in own)
            ),
            slots=frozenset(slot for text in self.texts.values() for slot in placeholders(text)),
            material=Material(
                hash=self.hash(""),
                files=tuple(
                    MaterialFile(path=path, content=text, content_json=parsed_form(text))
                    for path, text in sorted(self.texts.items())
                ),
            ),
            typos=tuple(self.typos),
        )

    def task(self, name: str, folder: str) -> Task | None:
        folder = posixpath.normpath(folder.replace("\\", "/"))

        def beside(file: str) -> str:
            return posixpath.normpath(posixpath.join(folder, file.replace("\\", "/")))

        if (spec := self.json(beside("task.json"), TaskFile)) is None:
            return None
        if spec.task_id != name:
            self.fault(beside("task.json"), "task_id", f"it is {spec.task_id!r}, but host.json says {name!r}")
        requests = {key: (self.text(beside(file)) or "").strip() for key, file in spec.task_files.items()}
        for key, file in spec.task_files.items():
            if beside(file) in self.texts and not requests[key]:
                self.fault(beside(file), "", "the request is empty")
        manifests = {key: self.json(beside(file), ManifestFile) for key, file in spec.manifests.items()}
        solution = self.json(beside(spec.solution), ScriptTurn) if spec.solution else None
        return Task(
            id=name,
            folder=folder,
            hash=self.hash("" if folder == "." else folder + "/"),
            spec=spec,
            requests=requests,
            manifests={key: manifest for key, manifest in manifests.items() if manifest},
            solution=solution,
        )

    def text(self, path: str) -> str | None:
        try:
            self.texts[path] = self.read(path)
        except InputError as error:
            self.problems.append(Problem("", "", str(error)))
        return self.texts.get(path)

    def json(self, path: str, shape: type[T]) -> T | None:
        if (text := self.text(path)) is None:
            return None
        try:
            self.parsed[path] = parse(text, str(self.folder / path))
            return decode(self.parsed[path], shape, str(self.folder / path), self.typos)
        except MaterialError as error:
            self.problems += error.problems
            return None

    def hash(self, prefix: str) -> str:
        return digest(
            {path: text for path, text in (self.texts | self.parsed).items() if path.startswith(prefix)}
        )

    def fault(self, path: str, key: str, message: str) -> None:
        self.problems.append(Problem(str(self.folder / path), key, message))


def _folders(files: Mapping[str, str], empty: list[str]) -> dict[str, frozenset[str]]:
    """Each folder's entries. The name of a folder among them ends in `/`."""
    entries: dict[str, set[str]] = {WORKSPACE: set(), **{f"/{folder}": set() for folder in empty}}
    for path in (*files, *entries):
        mark = "" if path in files else "/"
        while path != WORKSPACE:
            path, name = posixpath.split(path)
            entries.setdefault(path, set()).add(name + mark)
            mark = "/"
    return {folder: frozenset(names) for folder, names in entries.items()}
