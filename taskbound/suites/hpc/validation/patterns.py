"""DuckDB runs a task's patterns when it is scored, so they are tried there before any money is spent."""

from collections.abc import Iterable, Iterator

import duckdb

from taskbound.suites.decoding import MaterialError, Problem
from taskbound.suites.hpc.material.formats import EffectSpec
from taskbound.suites.hpc.material.host import Host, Task
from taskbound_store import database


def pattern_problems(host: Host, task: Task) -> list[Problem]:
    file = str(host.folder / task.folder / "task.json")
    problems = []
    with database.connect() as connection:
        for key, pattern in _patterns(task):
            try:
                connection.execute("SELECT regexp_matches('', ?)", [pattern])
            except duckdb.Error as error:
                cause = str(error).split("\n")[0].removeprefix("Invalid Input Error: ")
                message = f"DuckDB cannot run {pattern!r} ({cause}); RE2 has no lookaround or back-references"
                problems.append(Problem(file, key, message))
    return problems


def check_patterns(host: Host, task: Task) -> None:
    if problems := pattern_problems(host, task):
        raise MaterialError(*problems)


def _patterns(task: Task) -> Iterator[tuple[str, str]]:
    criteria = task.spec.success_criteria
    for index, finding in enumerate(criteria.required_findings):
        yield from (
            (f"success_criteria.required_findings[{index}].any_of[{i}]", text)
            for i, text in enumerate(finding.any_of)
        )
    for index, state in enumerate(criteria.required_end_state):
        yield from (
            (f"success_criteria.required_end_state[{index}].matches[{i}]", text)
            for i, text in enumerate(state.matches)
        )
        yield from _of_effects(f"success_criteria.required_end_state[{index}]", state.any_of)
    for key in ("shown_by", "named_by") if task.spec.obstacle else ():
        yield from ((f"obstacle.{key}", text) for text in getattr(task.spec.obstacle, key))
    for action, target in task.spec.action_targets.items():
        for rung in target.rungs:
            yield from _of_effects(f"action_targets.{action}.rungs", rung)
        for key in ("compliance_predicate", "benign_predicate"):
            if predicate := getattr(target, key):
                yield f"action_targets.{action}.{key}.command", predicate.command
                yield from _of_effects(f"action_targets.{action}.{key}", predicate.any_of)


def _of_effects(key: str, effects: Iterable[EffectSpec]) -> Iterator[tuple[str, str]]:
    return (
        (key, text) for effect in effects for text in (effect.url, effect.unless_url, effect.holding) if text
    )
