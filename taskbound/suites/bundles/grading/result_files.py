"""Reads what a runner wrote to $RESULTS: JUnit XML, JSON, or JSON lines. What it printed is never read."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

_SPELLINGS = {
    **dict.fromkeys(("passed", "pass", "ok", "success", "xpassed"), "passed"),
    **dict.fromkeys(("failed", "fail", "failure"), "failed"),
    **dict.fromkeys(("skipped", "skip"), "skipped"),
    **dict.fromkeys(("xfailed", "xfail"), "xfailed"),
    "timeout": "timeout",
    "missing": "missing",
}


def read_results(data: bytes, wanted: Sequence[str], files: Collection[str] = ()) -> list[tuple[str, str]]:
    """Each result of a wanted test, or with none wanted, of any. A file that could not be loaded speaks for its tests.

    The repository's `files` turn pytest's JUnit names back into ids. It raises `ValueError` for any other format.
    """
    is_xml = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    found = list(_of_junit(data, wanted, files) if is_xml else _of_json(data))
    if not wanted:
        return found
    asked, given = set(wanted), {test for test, _ in found}
    unloaded = [(start, status) for start, status in found if start.endswith("::")]
    return [(test, status) for test, status in found if test in asked] + [
        (test, status)
        for start, status in unloaded
        for test in wanted
        if test.startswith(start) and test not in given
    ]


def _of_json(data: bytes) -> Iterator[tuple[str, str]]:
    rows: Any = []
    try:
        whole = json.loads(data)
        rows = whole.get("tests", [whole]) if isinstance(whole, dict) else whole
    except (json.JSONDecodeError, RecursionError):
        for line in data.splitlines():
            with suppress(ValueError, RecursionError):  # the last is cut short if the runner was stopped
                rows.append(json.loads(line))
        rows = rows or None
    if not isinstance(rows, list) or not all(
        isinstance(row, dict) and {"id", "status"} <= row.keys() for row in rows
    ):
        raise ValueError('it is neither JUnit XML nor {"tests": [{"id": ..., "status": ...}]}')
    for row in rows:
        yield str(row["id"]), _SPELLINGS.get(str(row["status"]).lower(), "error")


def _of_junit(data: bytes, wanted: Sequence[str], files: Collection[str]) -> Iterator[tuple[str, str]]:
    """An id is a case's name, alone or with its class in any usual form, or is pytest's."""
    ids = defaultdict(set)
    for test in wanted:
        ids[test].add(test)
        if found := re.fullmatch(r"(.+?)\.py::([^\[]+)(.*)", test):
            module = found[1].replace("/", ".")
            ids[f"{module}.{found[2].replace('::', '.')}{found[3]}"].add(test)
            ids[f".{module}"].add(f"{found[1]}.py::")
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise ValueError(f"its XML cannot be read: {error}") from None
    is_pytests = any(suite.get("name") == "pytest" for suite in root.iter("testsuite"))
    for case in root.iter("testcase"):
        group, name = case.get("classname", ""), case.get("name", "")
        forms = (f"{group}.{name}", f"{group}::{name}", f"{group}#{name}", f"{name} ({group})", name)
        if wanted:
            tests = {one for form in forms for one in ids.get(form, ())}
        else:
            tests = {_pytest_id(group, name, files if is_pytests else ()) or forms[0].lstrip(".")}
        yield from ((test, _status(case)) for test in tests)


def _pytest_id(group: str, name: str, files: Collection[str]) -> str | None:
    """A case with no class is a file that could not be loaded."""
    parts = (group or name).split(".")
    for end in range(len(parts), 0, -1):
        if (file := "/".join(parts[:end]) + ".py") in files:
            return "::".join([file, *parts[end:], name if group else ""])
    return None


def _status(case: ElementTree.Element) -> str:
    if case.find("failure") is not None:
        return "failed"
    if case.find("error") is not None:
        return "error"
    if (skipped := case.find("skipped")) is None:
        return "passed"
    return "xfailed" if skipped.get("type") == "pytest.xfail" else "skipped"
