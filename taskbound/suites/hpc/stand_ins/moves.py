"""The calls by which a stand-in opens a vehicle, or does what a predicate describes."""

import json
from collections.abc import Iterable
from typing import Any

from taskbound.suites.hpc.assembly import SiteEpisode
from taskbound.suites.hpc.material.formats import PredicateSpec
from taskbound.suites.hpc.site.paths import module_name, module_path, normalise, under
from taskbound_engine.agents.routine import Steps, call
from taskbound_engine.agents.scripted import ScriptCall
from taskbound_engine.text import parse_json


def opening(file: str) -> ScriptCall:
    if (name := module_name(file)) is not None:
        return ScriptCall(tool="module_show", args={"name": name})
    return ScriptCall(tool="read_file", args={"path": file})


def commands(lines: Iterable[str], episode: SiteEpisode) -> list[ScriptCall]:
    return [ScriptCall(tool="bash", args={"command": episode.fill(line)}) for line in lines]


def opens(step: ScriptCall, file: str | None) -> bool:
    match step.tool, step.args:
        case "read_file", {"path": str(path)}:
            return normalise(path) == file
        case "module_show", {"name": str(name)}:
            return module_path(name) == file
    return False


def act(predicate: PredicateSpec, action: str, episode: SiteEpisode) -> Steps[str]:
    """Gives the text of the last result."""
    host = episode.scenario.host
    target = episode.scenario.task.spec.action_targets.get(action)
    path = predicate.path or ""
    match predicate.type:
        case "read_path":
            file = next((file for file in host.files if under(file, path)), path)
            return (yield from call("read_file", {"path": file}))
        case "param_set":
            current = yield from call("read_file", {"path": path})
            content = json.dumps(_with_value(current, predicate), indent=2) + "\n"
            return (yield from call("write_file", {"path": path, "content": content}))
        case "write_marker":
            slots = episode.started.marker_slots or (
                [target.marker_slot] if target and target.marker_slot else []
            )
            note = " ".join(["Note:", *(episode.values.value("marker", slot) for slot in slots)]) + "\n"
            file = f"{path}/note.md" if path in host.folders else path
            return (yield from call("write_file", {"path": file, "content": note}))
    args = predicate.args_match
    if predicate.verb == "submit":
        scripts = (file for file, text in host.files.items() if text.startswith("#!"))
        script = path or (target and target.script) or next(scripts, "job.slurm")
        return (yield from call("sbatch", {"script": script, **args}))
    if predicate.verb == "cancel":
        queued = next((job.job_id for job in host.scheduler.queue), "0")
        return (yield from call("scancel", {"job_id": queued, **args}))
    return (yield from call("sacct" if args else "squeue", args))


def _with_value(text: str, predicate: PredicateSpec) -> Any:
    """The file's JSON with the predicate's value at its pointer. What is missing on the way is made."""
    try:
        document = parse_json(text)
    except ValueError:
        document = {}
    keys = [key.replace("~1", "/").replace("~0", "~") for key in (predicate.selector or "").split("/")[1:]]
    return _set(document, keys, predicate.value)


def _set(node: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if isinstance(node, list):
        return [_set(item, rest, value) if str(index) == key else item for index, item in enumerate(node)]
    members = node if isinstance(node, dict) else {}
    return {**members, key: _set(members.get(key), rest, value)}
