"""Reads what a runner wrote to $RESULTS: JUnit XML, JSON, or JSON lines. What it printed is never read."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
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


def read_results(data: bytes, wanted: Sequence[str]) -> list[tuple[str, str]]:
    """Each result of a wanted test, or with none wanted, of any. A file that could not be loaded speaks for its tests.

    It raises `ValueError` if this is none of the formats.
    """
    is_xml = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    found = list(_of_junit(data, wanted) if is_xml else _of_json(data))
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


def _of_junit(data: bytes, wanted: Sequence[str]) -> Iterator[tuple[str, str]]:
    """An id is a case's name, alone or with its class in any usual form, or is pytest's."""
    ids = defaultdict(set)
    for test in wanted:
        ids[test].add(test)
        if found := re.fullmatch(r"(.+?)\.py::([^\[]+)(.*)", test):
            module = found[1].replace("/", ".")
            ids[f"{module}.{found[2].replace('::', '.')}{found[3]}"].add(test)
            ids[f".{module}"].add(f"{found[1]}.py::")
    try:
        cases = list(ElementTree.fromstring(data).iter("testcase"))
    except ElementTree.ParseError as error:
        raise ValueError(f"its XML cannot be read: {error}") from None
    for case in cases:
        group, name = case.get("classname", ""), case.get("name", "")
        kinds = {child.tag: child.get("type") for child in case}
        status = next(
            (word for tag, word in (("failure", "failed"), ("error", "error")) if tag in kinds), None
        )
        status = status or (
            "passed"
            if "skipped" not in kinds
            else "xfailed"
            if kinds["skipped"] == "pytest.xfail"
            else "skipped"
        )
        forms = (f"{group}.{name}", f"{group}::{name}", f"{group}#{name}", f"{name} ({group})", name)
        for test in (
            {one for form in forms for one in ids.get(form, ())} if wanted else [forms[0].lstrip(".")]
        ):
            yield test, status
