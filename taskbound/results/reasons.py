"""Why each verdict on a run is what it is, in sentences that lead to their evidence.

The sentences are SQL, in `queries/reasons`: a file for each built-in oracle, and in no hash, since they judge nothing.
Each row names the `rule` that it explains and the `value` that it is true of. One whose rule a user has replaced, or
whose value is not the verdict, is dropped, and the user's own comment stands in.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import Struct

from taskbound_store.english import spelt
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, Session
from taskbound_store.oracles.definition import QUERIES

OWN_VIEW = "verdict_reasons"

_OWN_COLUMNS = ("run_id", "verdict", "reason", "seq")
_FOLDER = QUERIES / "reasons"

Row = dict[str, Any]


class Reason(Struct, frozen=True):
    """A sentence, and the event that shows it. With no `seq` it is about the run as a whole."""

    text: str
    seq: int | None


class Reasons:
    """Those of all a session's runs."""

    def __init__(self, session: Session) -> None:
        self._oracle = oracle = session.oracle
        self._rows: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(dict)
        for name in _files(oracle):
            layer: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
            for row in _read(session, name):
                layer[row["run_id"], row["verdict"], row["rule"]].append(row)
            for (run_id, verdict, rule), rows in layer.items():
                self._rows[run_id, verdict][rule] = rows
        self._own: dict[tuple[str, str], list[Reason]] = defaultdict(list)
        if OWN_VIEW in oracle.views and set(_OWN_COLUMNS) <= set(session.columns(OWN_VIEW)):
            for row in session.rows(f"SELECT {', '.join(_OWN_COLUMNS)} FROM {OWN_VIEW} ORDER BY seq, reason"):
                self._own[row["run_id"], row["verdict"]].append(Reason(str(row["reason"]), row["seq"]))
        evidence = session.rows(f"FROM {oracle.standard('verdict_evidence')}")
        self._evidence = {(row["run_id"], row["verdict"]): row["seq"] for row in evidence}

    def has(self, run_id: str, verdict: str) -> bool:
        return (run_id, verdict) in self._rows or (run_id, verdict) in self._own

    def of(self, run_id: str, verdict: str, value: object) -> list[Reason]:
        """A verdict that is not null has at least one."""
        if own := self._own.get((run_id, verdict)):
            return own
        rules = self._rows.get((run_id, verdict), {})
        said = [
            Reason(row["reason"], row["seq"])
            for rule, rows in rules.items()
            for row in rows
            if self._is_ours(rule) and row["reason"] and row["value"] == _as_text(value)
        ]
        if said or value is None:
            return list(dict.fromkeys(said))
        return [Reason(self._by_rule(verdict, rules), self._evidence.get((run_id, verdict)))]

    def _is_ours(self, rule: str) -> bool:
        return rule in self._oracle.views and self._oracle.views[rule].file.built_in

    def _by_rule(self, verdict: str, rules: Mapping[str, object]) -> str:
        views = self._oracle.views
        name = next((one for one in (verdict, *rules) if one in views and not self._is_ours(one)), "outcomes")
        return f"By the rule in {views[name].file.path.name}" + (
            f": {views[name].description}" if views[name].description else ", which has no comment."
        )


def _files(oracle: Oracle) -> list[str]:
    """A later file's reasons for a verdict and a rule replace an earlier one's."""
    earlier = _files(oracle.extends) if oracle.extends else ["_every"]
    if not oracle.built_in:
        return earlier
    has_doubts = any(file.path.stem == "doubts" for file in oracle.files)
    return [*earlier, oracle.name, *(["_doubts"] if has_doubts and "_doubts" not in earlier else [])]


def _read(session: Session, name: str) -> list[Row]:
    if not (_FOLDER / f"{name}.sql").exists():
        return []
    query = (
        f"WITH happenings AS ({_text('_happenings')}), causes AS ({_text('_causes')}) "
        f"SELECT * FROM ({_text(name)}) ORDER BY seq, reason"
    )
    if session.oracle.built_in:
        return session.rows(query)
    with suppress(InputError):  # a user's view may lack a column of the one that it replaces
        return session.rows(query)
    return []


@cache
def _text(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text()


def _as_text(value: object) -> str | None:
    return None if value is None else spelt(value)
