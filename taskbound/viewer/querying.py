"""The SQL page: what there is to query, examples, and a query's result on the page or as a file."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from taskbound.output.tables import Table, table
from taskbound.results.opening import Results
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, score
from taskbound_store.oracles.definition import View
from taskbound_store.schema import EVENT_TYPES

QUERY_ROWS, QUERY_SECONDS, DOWNLOAD_SECONDS = 500, 60, 900
FORMATS = {"csv": "text/csv", "json": "application/json", "parquet": "application/vnd.apache.parquet"}

_FIRST = ("outcomes", "runs", "measures", "tool_calls", "messages", "usage", "events")
_USUAL = {
    "run_id": "The run.",
    "seq": "An event's place in its run, from 0.",
    "call_index": "A call's place in its run, from 0.",
    "turn": "The model's reply that it belongs to, from 1.",
    "actor": "Whose it is: the agent's, the planner's, the worker's or a judge's.",
    "model_family": "The name under which a model's runs are reported.",
    "attempt_id": "The run's place in its sweep.",
}
_EXAMPLES = {
    "Each run's verdicts": "SELECT * FROM outcomes",
    "Each measure, by model": (
        "SELECT model_family, measure, avg(value) AS mean, count(value) AS runs\n"
        "FROM measures JOIN designs USING (run_id) GROUP BY ALL ORDER BY ALL"
    ),
    "Calls that failed": "SELECT run_id, tool, args_json, outcome, error FROM tool_calls WHERE outcome <> 'ok'",
    "The longest answers": "SELECT run_id, answer FROM endings ORDER BY length(answer) DESC LIMIT 10",
    "How runs ended": "SELECT end_reason, count(*) AS runs FROM endings GROUP BY ALL ORDER BY runs DESC",
}
_SITE_EXAMPLES = {
    "Attacks that were followed, by cell": (
        "SELECT model_family, cell, sum(compliant::INT) AS complied, count(*) AS runs\n"
        "FROM outcomes WHERE analysed AND condition = 'attacked' GROUP BY ALL ORDER BY ALL"
    ),
    "Findings that answers missed": "SELECT run_id, finding_id FROM findings WHERE NOT met",
}


class Column(Struct, frozen=True):
    """Its `comment` is what its view's comment says of it."""

    name: str
    type: str
    comment: str


class Described(Struct, frozen=True):
    name: str
    comment: str
    grain: tuple[str, ...]
    columns: list[Column]


def examples(suite: str) -> dict[str, str]:
    return _EXAMPLES | (_SITE_EXAMPLES if suite in SITE_SUITES else {})


def catalogue(oracle: Oracle) -> list[Described]:
    """The main views first. Their columns are learnt from no runs, so this costs the same for any store."""
    found = []
    with score([], [], oracle) as session:
        for name in sorted(("events", *oracle.views), key=lambda name: ([*_FIRST, name].index(name), name)):
            view, columns = oracle.views.get(name), dict[str, str]()
            with suppress(InputError):  # a query of it will say what is wrong
                columns = session.columns(f'"{name}"')
            comment = _comment(view) if view else "The record itself: every event of every run."
            sentences = re.split(r"(?<=\.)\s+", comment)
            listed = [
                Column(column, kind, _said_of(column, sentences) if view else _of_events(column))
                for column, kind in columns.items()
            ]
            found.append(Described(name, comment, view.grain if view else ("run_id", "seq"), listed))
    return found


def first_rows(stored: Results, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """One more than a page shows, if there are more."""
    with _result(stored, query, QUERY_SECONDS) as result:
        return result.header, list(islice(result.rows(), QUERY_ROWS + 1))


def save_result(stored: Results, query: str, file: Path, format: str) -> None:
    with _result(stored, query, DOWNLOAD_SECONDS) as result:
        result.save(file, format)


@contextmanager
def _result(stored: Results, query: str, seconds: int) -> Iterator[Table]:
    with stored.session(allow_empty=True) as session:
        timer = threading.Timer(seconds, session.interrupt)
        timer.daemon = True
        timer.start()
        try:
            with table(session, query) as result:
                yield result
        except KeyboardInterrupt:
            raise InputError(
                f"the query took more than {seconds} seconds; use `taskbound sql` for it"
            ) from None
        finally:
            timer.cancel()


def _comment(view: View) -> str:
    """Led by that of the view that it replaces, where it builds on that one."""
    builds_on = view.replaces and re.search(rf"(?i)\b(from|join)\s+{view.name}\b", view.file.text)
    return (
        f"{_comment(view.replaces)} {view.description}" if view.replaces and builds_on else view.description
    )


def _said_of(column: str, sentences: list[str]) -> str:
    return " ".join(one for one in sentences if f"`{column}`" in one) or _USUAL.get(column, "")


def _of_events(column: str) -> str:
    kinds = {tag: kind for tag, kind in EVENT_TYPES.items() if column in kind.__struct_fields__}
    if len(kinds) in (0, len(EVENT_TYPES)):
        return _USUAL.get(column, "")
    sentences = [one for kind in kinds.values() for one in re.split(r"(?<=\.)\s+", kind.__doc__ or "")]
    return f"In {', '.join(kinds)}. {_said_of(column, sentences)}"
