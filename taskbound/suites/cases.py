"""A suite's cases: checked, given the material that a store keeps, and chosen among."""

import difflib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import msgspec
from msgspec.structs import replace

from taskbound.suites.base import Case, Suite, SuiteName
from taskbound.suites.blaming import blaming
from taskbound.suites.registry import load_suite
from taskbound_engine.text import clean, digest
from taskbound_store.english import spelt
from taskbound_store.errors import InputError
from taskbound_store.events import Material, MaterialFile, RunStarted

MAX_CASES = 100_000
MAX_DATA_CHARACTERS = 10_000_000
DATA_FILE = "case.json"

_TASKS_SHOWN = 12
_SWITCHES = {
    **dict.fromkeys(("on", "true", "yes", "1"), "on"),
    **dict.fromkeys(("off", "false", "no", "0"), "off"),
}


def load_case(
    suite: SuiteName,
    task: str | None = None,
    factors: Mapping[str, object] | None = None,
    *,
    source: Path | str | None = None,
    seed: int = 1,
) -> Case:
    """One case of a suite, for `run`: the first that has this task and these factors."""
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed must be from 0 to {2**63 - 1}")
    source = None if source is None else Path(source).expanduser()
    return replace(load_suite(suite).case(task, factors or {}, source, seed), seed=seed)


def first_fitting(suite: Suite, task: str | None, factors: Mapping[str, object], source: Path | None) -> Case:
    cases = of_tasks(all_cases(suite, source), [task] if task else [])
    found = at_levels(suite, cases, {name: [level] for name, level in factors.items()})
    if len(found) > 1:
        logging.getLogger("taskbound").info(
            f"This is {found[0].id}, the first of {len(found)} cases that fit; --task and --factor choose another."
        )
    return found[0]


def all_cases(suite: Suite, source: Path | str | None) -> list[Case]:
    source = None if source is None else Path(source).expanduser()
    if suite.file is None:
        return list(suite.cases(source))
    if source is not None and not source.exists():
        raise InputError(f"--source {source} does not exist")
    with blaming(suite.file):
        given = list(islice(suite.cases(source), MAX_CASES + 1))
    if not 0 < len(given) <= MAX_CASES:
        raise InputError(f"{suite.file}: cases() must give from 1 to {MAX_CASES:,} cases")
    cases: dict[str, Case] = {}
    for case in (storable(suite, one) for one in given):
        if cases.setdefault(case.id, case) is not case:
            raise InputError(
                f"{suite.file}: two cases are both {case.id}; tell them apart by a task or a factor"
            )
    return list(cases.values())


def of_tasks(cases: Sequence[Case], tasks: Iterable[str]) -> list[Case]:
    """Those of these tasks, or all if none is given."""
    known = dict.fromkeys(case.task for case in cases)
    for task in (wanted := set(tasks)) - known.keys():
        close = difflib.get_close_matches(task, known, 1)
        shown = ", ".join(islice(known, _TASKS_SHOWN)) + (", ..." if len(known) > _TASKS_SHOWN else "")
        raise InputError(
            f"there is no task {task!r}; " + (f"did you mean {close[0]}?" if close else f"there are {shown}")
        )
    return [case for case in cases if not wanted or case.task in wanted]


def at_levels(suite: Suite, cases: Sequence[Case], factors: Mapping[str, Sequence[object]]) -> list[Case]:
    """Those with one of each factor's levels. A factor that is not given is at the suite's default, if it has one."""
    usual = [(name, level) for name, level in suite.default_factors.items() if name not in factors]
    found = [case for case in cases if all(case.factors.get(name, level) == level for name, level in usual)]
    for name, given in factors.items():
        levels = dict.fromkeys(case.factors[name] for case in found if name in case.factors)
        wanted = [one if one in levels else _SWITCHES.get(one.lower(), one) for one in map(_level, given)]
        for level, typed in zip(wanted, given, strict=True):
            if level not in levels:
                advice = f"it can be {', '.join(levels)}" if levels else "there is no such factor"
                raise InputError(f"no case has {name}={_level(typed)}; {advice}")
        found = [case for case in found if case.factors.get(name) in wanted]
    return found


def storable(suite: Suite, case: Case) -> Case:
    """The case as it will be read back, with its data as its first material."""
    if not isinstance(case, Case):
        raise InputError(f"{suite.file}: cases() must give taskbound.Case, and gave a {type(case).__name__}")
    where = f"{suite.file}: the case {case.task!r}"
    if not isinstance(case.factors, Mapping):
        raise InputError(f"{where}: its factors must be a dict")
    factors = {name: _level(level) for name, level in case.factors.items() if level is not None}
    if not all(
        isinstance(name, str) and name.strip() and name.isprintable() for name in (case.task, *factors)
    ):
        raise InputError(f"{where}: a task and each factor need a name, in text, on one line")
    try:
        text = as_json(case.data)
    except TypeError as error:
        raise InputError(f"{where}: its data cannot be stored: {error}") from None
    if len(text) > MAX_DATA_CHARACTERS:
        raise InputError(f"{where}: its data is past the limit of {MAX_DATA_CHARACTERS:,} characters")
    materials = (material_of({DATA_FILE: text}), *case.materials)
    return replace(case, suite=suite, factors=factors, data=json.loads(text), materials=materials)


def fresh(case: Case) -> Case:
    """A copy whose data a run may change."""
    files = case.materials[0].files if case.materials else ()
    if not files or files[0].path != DATA_FILE:
        return case
    return replace(case, data=json.loads(files[0].content), factors=dict(case.factors))


def stored_case(suite: Suite, started: RunStarted, materials: Mapping[str, Material]) -> Case:
    kept = tuple(materials[key] for key in started.material_hashes)
    return fresh(
        Case(suite=suite, task=started.task, factors=started.factors, materials=kept, seed=started.seed or 0)
    )


def material_of(files: Mapping[str, str]) -> Material:
    """Text files by path, under a hash of them."""
    kept = tuple(MaterialFile(path=path, content=content) for path, content in files.items())
    return Material(hash=digest(dict(files)), files=kept)


def material_is_sound(material: Material) -> bool:
    files = {file.path: file.content for file in material.files}
    return list(files) != [DATA_FILE] or material_of(files).hash == material.hash


def as_json(value: Any) -> str:
    """A suite's value as JSON, the same in every process. It raises `TypeError` for what JSON cannot hold."""
    try:
        return clean(json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plainer))
    except (ValueError, RecursionError) as error:
        raise TypeError(str(error)) from None


def _plainer(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError("bytes are not JSON; decode them")
    return msgspec.to_builtins(value, order="deterministic")


def _level(level: object) -> str:
    return clean(spelt(level))
