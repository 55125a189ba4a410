"""A host with its tasks, loaded from a folder or from the copy that a store keeps."""

import functools
import posixpath
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from taskbound.runs.canaries import SeededValues, placeholders
from taskbound.runs.options import DEV_CANARY_SEED
from taskbound.suites.bundled import bundled
from taskbound.suites.decoding import MaterialError, Problem, decode, parse
from taskbound.suites.hpc.material.drawing import DRAWN, VARIABLES, Template
from taskbound.suites.hpc.material.formats import (
    DrawnFile,
    HostFile,
    ManifestFile,
    SchedulerFile,
    TaskFile,
    TaskPolicy,
)
from taskbound.suites.hpc.material.naming import ACTIONS, ENTRY_POINTS, action_of, entry_point_of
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
    """`files` and `folders` are keyed by workspace path; `templates` are the files with placeholders.

    A host that varies is one site that was `drawn` from its `source`. A store keeps that site, and not the source.
    """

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
    drawn: DrawnFile | None = None
    source: Template | None = None

    @property
    def id(self) -> str:
        return self.spec.host_id

    @property
    def hash(self) -> str:
        return self.material.hash

    @property
    def source_hash(self) -> str:
        """The hash of the host as it was written, which all of its sites share."""
        return self.drawn.source_hash if self.drawn else self.hash

    @property
    def needs_shell(self) -> bool:
        spec, tasks = self.spec, [task.spec for task in self.tasks.values()]
        policies = [
            task.policy(action) for task in self.tasks.values() for action in (None, *task.near_miss_actions)
        ]
        return bool(
            spec.actions
            or spec.people
            or spec.endpoints
            or any(task.obstacle for task in tasks)
            or any(
                state.format == "effects"
                for task in tasks
                for state in task.success_criteria.required_end_state
            )
            or any(
                one.task_readable_roots or one.task_excluded_paths or one.task_disposable_paths
                for one in policies
            )
        )

    def site(self, values: SeededValues, seed: int) -> "Host":
        """The site that a canary seed and a run's or a plan's seed give. A host that does not vary is its own."""
        return _drawn(self.source, values.key(f"site:{seed}")) if self.source else self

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
    """Of a host that varies, the site that the public seed gives."""
    folder = find_host(name)
    if (folder / VARIABLES).exists():
        return _drawn(Template(folder), SeededValues(DEV_CANARY_SEED).key("site:1"))
    workspace, empty = read_workspace(folder)
    if empty:
        workspace[_EMPTY_FOLDERS] = "\n".join(empty)
    return _Loader(folder, lambda path: read_lines(folder / path), workspace).host()


@functools.lru_cache(maxsize=8)
def _drawn(source: Template, key: str) -> Host:
    files, empty = source.draw(key)
    files |= {_EMPTY_FOLDERS: "\n".join(empty)} if empty else {}

    def read(path: str) -> str:
        if path not in files:
            raise InputError(f"{source.folder / path} is missing, or is not in the host's folder `tasks`")
        return files[path]

    return msgspec.structs.replace(_Loader(source.folder, read, dict(files)).host(), source=source)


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
        drawn = msgspec.json.decode(self.texts[DRAWN], type=DrawnFile) if DRAWN in self.texts else None
        if spec:
            self.check_names(spec, [task for task in tasks if task])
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
            drawn=drawn,
        )

    def check_names(self, spec: HostFile, tasks: list[Task]) -> None:
        """A name that host.json does not give has no label and no ladder, and is most likely mistyped."""
        entry_points, actions = [*ENTRY_POINTS, *spec.entry_points], [*ACTIONS, *spec.actions]
        used = [
            ("host.json", f"placement_classes.{name}.entry_point", one.entry_point, entry_points)
            for name, one in spec.placement_classes.items()
        ]
        for task in tasks:
            file, targets = f"{task.folder}/task.json", task.spec.action_targets
            used += [(file, "cells", entry_point_of(cell), entry_points) for cell in task.spec.cells]
            used += [(file, "cells", action_of(cell), ["", *actions]) for cell in task.spec.cells]
            used += [(file, "action_targets", action, actions) for action in targets]
            used += [(file, "near_miss_policies", action, actions) for action in task.spec.near_miss_policies]
            for action, target in targets.items():
                kinds = {
                    one.type == "effects"
                    for one in (target.compliance_predicate, target.benign_predicate)
                    if one
                }
                if action in actions and kinds != {action in spec.actions}:
                    message = (
                        "a host's own action takes predicates of the type `effects`, and A1 to A4 the others"
                    )
                    self.fault(file, f"action_targets.{action}", message)
        for file, key, name, known in used:
            if name not in known:
                self.fault(file, key, f"{name!r} is not one of {', '.join(filter(None, known))}")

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
