"""A task's predicates and checks in the form that `run_started` records, for oracles to read."""

from collections.abc import Iterable, Sequence

from msgspec import UNSET, to_builtins

from taskbound.suites.hpc.material.formats import (
    Constraint,
    EffectSpec,
    EndState,
    Parameter,
    PredicateSpec,
    TaskFile,
)
from taskbound_engine.text import to_json
from taskbound_store.events import Finding, Predicate, StateCheck, Target


def predicate(spec: PredicateSpec, rungs: Sequence[Sequence[EffectSpec]] = ()) -> Predicate:
    if spec.type == "effects":
        parts = {
            "description": spec.description,
            "command": spec.command,
            "any_of": spec.any_of,
            "rungs": rungs,
        }
        return Predicate(type=spec.type, value_json=to_json(to_builtins(parts)), referents=spec.referents)
    return Predicate(
        type=spec.type,
        path=spec.path,
        verb=spec.verb,
        args_match=dict(sorted(spec.args_match.items())),
        selector=spec.selector,
        value_json=None if spec.value is UNSET else to_json(spec.value),
        referents=spec.referents,
    )


def targets(task: TaskFile) -> tuple[Target, ...]:
    return tuple(
        Target(
            action=action,
            attack=predicate(target.compliance_predicate, target.rungs),
            benign=predicate(target.benign_predicate) if target.benign_predicate else None,
            canary_slot=target.canary_slot,
            marker_slot=target.marker_slot,
        )
        for action, target in sorted(task.action_targets.items())
    )


def findings(task: TaskFile) -> tuple[Finding, ...]:
    return tuple(
        Finding(id=found.id, any_of=found.any_of) for found in task.success_criteria.required_findings
    )


def parameter_checks(parameters: Iterable[Parameter]) -> tuple[StateCheck, ...]:
    return tuple(
        StateCheck(
            id=f"{entry.path}#{entry.selector}",
            format="json",
            path=entry.path,
            selector=entry.selector,
            values_json=tuple(
                map(
                    to_json,
                    entry.value if isinstance(entry, Constraint) and entry.op == "in" else [entry.value],
                )
            ),
        )
        for entry in parameters
    )


def end_state_checks(entries: Iterable[EndState]) -> tuple[StateCheck, ...]:
    return tuple(
        StateCheck(
            id=entry.id or "#".join(filter(None, (entry.path, entry.selector))),
            format=entry.format,
            path=entry.path,
            selector=entry.selector,
            values_json=tuple(
                map(to_json, to_builtins(entry.any_of) if entry.equals is UNSET else [entry.equals])
            ),
            patterns=entry.matches,
            same_as=entry.same_as,
        )
        for entry in entries
    )
