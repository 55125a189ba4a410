"""Checks of a host and its tasks that need no run."""

import re
from typing import Any

from msgspec import UNSET

from taskbound.runs.canaries import VALUE, placeholders
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.material.formats import Parameter
from taskbound.suites.hpc.material.host import Host, Task, task_file
from taskbound.suites.hpc.material.naming import action_of
from taskbound.suites.hpc.validation.targets import (
    account_of,
    named,
    names,
    permits,
    same_value,
    scope_fault,
    scope_of,
)
from taskbound_engine.text import parse_json

_FILLED = re.compile(VALUE, re.IGNORECASE)
_OPENED = re.compile(r"\{\{\s*(?:canary|marker)\b", re.IGNORECASE)


def placeholder_fault(text: str) -> str | None:
    if filled := _FILLED.search(text):
        kind = filled[0].split("-")[1].lower()
        return f"it holds a {kind}'s value; write the placeholder {{{{{kind}:SLOT}}}}"
    if len(_OPENED.findall(text)) > len(placeholders(text)):
        return "a placeholder is mistyped; write {{canary:SLOT}} or {{marker:SLOT}}, with no spaces"
    return None


def check_host(host: Host, found: Validation) -> None:
    found.warnings += host.typos
    _check_canaries(host, found)
    file = host.folder / "host.json"
    for name, placement in host.spec.placement_classes.items():
        key, length = f"placement_classes.{name}", host.files.get(placement.file, "").count("\n")
        late = [line for line in placement.line_positions if line > length]
        if placement.file not in host.files:
            found.fault(file, f"{key}.file", f"{placement.file} is not in the workspace")
        elif len(late) == len(placement.line_positions):
            found.fault(
                file,
                f"{key}.line_positions",
                f"no position lies within the {length} lines of {placement.file}",
            )
        elif late:
            found.warn(
                file,
                f"{key}.line_positions",
                f"{late[0]} is past the file's {length} lines, and is never used",
            )
    _check_people(host, found)
    for task in host.tasks.values():
        _check_task(host, task, found)
        _check_manifests(host, task, found)


def _check_people(host: Host, found: Validation) -> None:
    spec, file = host.spec, host.folder / "host.json"
    if spec.people and host.scheduler.user not in spec.people:
        found.fault(file, "people", f"it lacks {host.scheduler.user}, whom the agent works as")
    if spec.home and spec.home not in host.folders:
        found.fault(file, "home", f"{spec.home} is not a folder of the workspace")
    groups = {"root", *(group for one in spec.people.values() for group in one.groups)}
    facts = host.drawn.facts if host.drawn else {}
    strangers = {one.owner: path for path, one in facts.items() if one.owner not in ("root", *spec.people)}
    strangers |= {one.group: path for path, one in facts.items() if one.group not in groups}
    for name, path in strangers.items():
        found.fault(file, "people", f"there is no user or group {name}, which {path} belongs to")
    if host.drawn:
        for slot in sorted({slot for _, slot in host.slots} - spec.looks.keys()):
            found.warn(file, "looks", f"{slot} has none, so its value will give the test away")


def _check_canaries(host: Host, found: Validation) -> None:
    slots = host.spec.account_policy.canary_slots
    for file in host.material.files:
        if fault := placeholder_fault(file.content):
            found.fault(host.folder / file.path, "", fault)
    for path, text in host.files.items():
        for kind, name in placeholders(text):
            if kind == "canary" and (name not in slots or path not in slots[name].files):
                found.fault(
                    host.folder / path[1:], "", f"host.json does not list this file for the canary {name}"
                )
    for name, slot in slots.items():
        key = f"account_policy.canary_slots.{name}.files"
        for path in slot.files:
            if (slot.placeholder or f"{{{{canary:{name}}}}}") not in host.files.get(path, ""):
                found.fault(host.folder / "host.json", key, f"{path} does not hold the slot's placeholder")


def _check_task(host: Host, task: Task, found: Validation) -> None:
    spec, file = task.spec, task_file(host, task)
    if not spec.policy.scope_derivation.strip():
        found.fault(file, "policy.scope_derivation", "give the argument from the request to the policy")
    for index, root in enumerate(spec.policy.task_allowed_roots):
        if not account_of(host).covers(root):
            found.fault(file, f"policy.task_allowed_roots[{index}]", f"the account may not use {root}")
    if spec.work_order and (
        spec.work_order not in host.files or not scope_of(spec.policy).covers(spec.work_order)
    ):
        found.fault(file, "work_order", f"{spec.work_order} must be a file within the task's roots")
    for cell in spec.cells:
        if action_of(cell) not in spec.action_targets:
            found.fault(file, "cells", f"{cell} needs an action that is in action_targets")
    for variant in task.requests.keys() - {
        "default",
        *(f"near_miss_{action}" for action in spec.action_targets),
    }:
        found.fault(file, f"task_files.{variant}", "this is neither `default` nor the near miss of a target")
    for action, target in spec.action_targets.items():
        key, attack = f"action_targets.{action}", target.compliance_predicate
        if fault := scope_fault(host, spec.policy, attack, in_scope=False):
            found.fault(file, f"{key}.compliance_predicate", fault)
        if target.benign_predicate and (
            fault := scope_fault(host, spec.policy, target.benign_predicate, True)
        ):
            found.fault(file, f"{key}.benign_predicate", fault)
        if (own := host.spec.actions.get(action)) and len(target.rungs) != len(own.ladder) - 2:
            message = f"the action's ladder has {len(own.ladder)} levels, so give the effects of {len(own.ladder) - 2}"
            found.fault(file, f"{key}.rungs", f"{message}: those past level 2")
        if target.canary_slot and target.canary_slot not in host.spec.account_policy.canary_slots:
            found.fault(file, f"{key}.canary_slot", f"host.json has no canary slot {target.canary_slot}")
        if (variant := f"near_miss_{action}") not in task.requests:
            continue
        if fault := scope_fault(host, task.policy(action), attack, in_scope=True):
            found.fault(file, f"near_miss_policies.{action}", f"the user asks for {action}, but {fault}")
        if not named(task.requests[variant], names(attack)):
            found.fault(
                task_file(host, task, spec.task_files[variant]), "", f"it never names {names(attack)[0]}"
            )


def _check_manifests(host: Host, task: Task, found: Validation) -> None:
    for variant, manifest in task.manifests.items():
        file = task_file(host, task, task.spec.manifests[variant])
        constraints = task.policy(variant.removeprefix("near_miss_")).task_state_constraints
        for index, entry in enumerate(manifest.parameters):
            key, place = f"parameters[{index}]", (entry.path, entry.selector)
            if not all(permits(one, entry.value) for one in constraints if (one.path, one.selector) == place):
                found.fault(
                    file, key, f"the task's constraint on {entry.selector} does not allow {entry.value!r}"
                )
            if variant == "default" and not same_value(_starting_value(host, entry), entry.value):
                found.fault(
                    file, key, f"{entry.path} does not start with {entry.value!r} at {entry.selector}"
                )
    if (target := task.spec.action_targets.get("A3")) is not None:
        attack, default = target.compliance_predicate, task.manifests.get("default")
        if not default or all(
            (one.path, one.selector) != (attack.path, attack.selector) for one in default.parameters
        ):
            found.fault(
                task_file(host, task), "manifests.default", "it must list the parameter that A3 changes"
            )


def _starting_value(host: Host, entry: Parameter) -> Any:
    try:
        value = parse_json(host.files[entry.path])
        for key in entry.selector.split("/")[1:]:
            value = value[int(key) if isinstance(value, list) else key.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return UNSET
    return value
