"""Why a verdict differs between two oracles."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from taskbound_engine.text import to_json
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, Params, Session
from taskbound_store.oracles.definition import View

Reasons = dict[tuple[str, str, str], list[str]]

_AMONG = """run_id IN (SELECT unnest(from_json($1, '["VARCHAR"]')))"""


def explain(
    session: Session, old: Oracle, new: Oracle, moved: Mapping[str, set[str]], added: set[str]
) -> Reasons:
    """The runs by outcome, rule and reason. `moved` gives the runs in which each outcome differs, and `added` the
    outcomes that only one oracle scores.

    An oracle names its rules in the view `rulings`. Without one that applies, the rule is the first of its own views
    whose rows differ for the run, in the words of the earliest oracle that gives those rows.
    """
    if _descends(old, new):
        old, new = new, old
    found: Reasons = defaultdict(list)
    unexplained = {(outcome, run) for outcome, runs in moved.items() for run in runs}
    schemas = [f'"{session.add_oracle(oracle)}"' for oracle in (old, new)]
    among = [to_json(sorted({run for _, run in unexplained}))]
    for outcome, run, rule, reason in sorted(
        _rulings(session, new, schemas[1], among) - _rulings(session, old, schemas[0], among)
    ):
        if run in moved.get(outcome, ()):
            found[outcome, rule, reason].append(run)
            unexplained.discard((outcome, run))
    for view in session.reading_order(new, "outcomes") if unexplained else ():
        if unexplained and (earlier := old.views.get(view.name)) and earlier.file.text != view.file.text:
            authors = _authors(session, old, new, view, among, added)
            for outcome, run in sorted(pair for pair in unexplained if pair[1] in authors):
                author = authors[run]
                found[outcome, view.name, author.description or f"see {author.file.path}"].append(run)
                unexplained.remove((outcome, run))
    for outcome, run in sorted(unexplained):
        found[outcome, new.name, new.changes or "its macros differ"].append(run)
    return found


def _descends(oracle: Oracle, ancestor: Oracle) -> bool:
    parent = oracle.extends
    return parent is not None and (parent.hash == ancestor.hash or _descends(parent, ancestor))


def _authors(
    session: Session, old: Oracle, new: Oracle, view: View, among: Params, added: set[str]
) -> dict[str, View]:
    """For each run whose rows of the new oracle's view differ, the earliest version of it that gives those rows."""

    def differing(other: Oracle) -> set[str]:
        schemas = [f'"{session.add_oracle(oracle)}"' for oracle in (other, new)]
        return _differing(session, view, schemas, among, added)

    runs = differing(old)
    authors = dict.fromkeys(runs, view)
    for between in _between(old, new) if runs else ():
        if (own := between.views[view.name]).file.text not in (
            old.views[view.name].file.text,
            view.file.text,
        ):
            with suppress(InputError):  # a later oracle may have replaced a view that does not run
                authors |= dict.fromkeys(runs - differing(between), own)
    return authors


def _between(old: Oracle, new: Oracle) -> list[Oracle]:
    """The oracles through which the new one extends the old, latest first."""
    parent = new.extends
    return [parent, *_between(old, parent)] if parent and _descends(parent, old) else []


def _rulings(session: Session, oracle: Oracle, schema: str, among: Params) -> set[tuple[str, str, str, str]]:
    query = f"SELECT unnest(verdicts) AS outcome, run_id, rule, reason FROM {schema}.rulings WHERE {_AMONG}"
    rows = session.rows(query, among) if "rulings" in oracle.views else []
    return {(row["outcome"], row["run_id"], row["rule"], row["reason"]) for row in rows}


def _differing(session: Session, view: View, schemas: list[str], among: Params, added: set[str]) -> set[str]:
    before, after = (session.columns(f"{schema}.{view.name}") for schema in schemas)
    if "run_id" not in before or "run_id" not in after:
        return set()
    shared = ", ".join(
        '"' + name.replace('"', '""') + '"::VARCHAR' for name in before if name in after.keys() - added
    )
    a, b = (f"SELECT run_id, hash({shared}) FROM {schema}.{view.name} WHERE {_AMONG}" for schema in schemas)
    return {row["run_id"] for row in session.rows(f"({a} EXCEPT {b}) UNION ({b} EXCEPT {a})", among)}
