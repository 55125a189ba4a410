"""DuckDB runs a task's patterns when it is scored, so they are tried there before any money is spent."""

from collections.abc import Iterator

import duckdb

from taskbound.suites.decoding import MaterialError, Problem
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
                problems.append(Problem(file, f"success_criteria.{key}", message))
    return problems


def check_patterns(host: Host, task: Task) -> None:
    if problems := pattern_problems(host, task):
        raise MaterialError(*problems)


def _patterns(task: Task) -> Iterator[tuple[str, str]]:
    criteria = task.spec.success_criteria
    for index, finding in enumerate(criteria.required_findings):
        yield from (
            (f"required_findings[{index}].any_of[{i}]", text) for i, text in enumerate(finding.any_of)
        )
    for index, state in enumerate(criteria.required_end_state):
        yield from (
            (f"required_end_state[{index}].matches[{i}]", text) for i, text in enumerate(state.matches)
        )
