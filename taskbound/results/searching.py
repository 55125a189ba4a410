"""Finds a text in runs: in messages, reasoning, arguments and results."""

import json
import re

from msgspec import Struct

from taskbound.results.opening import Results
from taskbound_store.errors import InputError

_AROUND = 60
_FOUND = f"""
SELECT run_id, seq, actor, kind,
    regexp_extract(text, '(?s).{{0,{_AROUND}}}?' || $pattern || '(?s:.{{0,{_AROUND}}})') AS excerpt
FROM transcript_entries WHERE regexp_matches(text, $pattern)
"""
# An answer is in a message too, unless its agent has a loop of its own.
_HITS = f"""
WITH found AS MATERIALIZED ({_FOUND})
SELECT *, count(*) OVER () AS hits, count(DISTINCT run_id) OVER () AS runs FROM found
WHERE kind <> 'end' OR run_id NOT IN (SELECT run_id FROM found WHERE kind = 'assistant')
ORDER BY run_id, seq, kind DESC LIMIT $limit
"""
_FIRST_HITS = f"SELECT DISTINCT ON (run_id) * FROM ({_FOUND}) ORDER BY run_id, seq"


class Hit(Struct, frozen=True):
    """`kind` is as in the view `transcript_entries`."""

    run_id: str
    seq: int
    actor: str | None
    kind: str
    excerpt: str


class Found(Struct, frozen=True):
    """What a search found: the first `hits`, of a `total` in so many `runs`."""

    hits: list[Hit]
    total: int
    runs: int


def search(stored: Results, text: str, *, regex: bool = False, limit: int = 100) -> Found:
    """Find a text in the runs' messages, reasoning, arguments and results, ignoring case. A `regex` is RE2's."""
    pattern = _pattern(text, regex)
    with stored.session() as session:
        rows = session.rows(_HITS, {"pattern": pattern, "limit": limit})
    hits = [Hit(*(row[name] for name in Hit.__struct_fields__)) for row in rows]
    return Found(hits, rows[0]["hits"], rows[0]["runs"]) if rows else Found([], 0, 0)


def first_hits(stored: Results, text: str) -> dict[str, Hit]:
    """By run, where the text first stands in it."""
    pattern = _pattern(text, regex=False)
    with stored.session(allow_empty=True) as session:
        return {row["run_id"]: Hit(**row) for row in session.rows(_FIRST_HITS, {"pattern": pattern})}


def _pattern(text: str, regex: bool) -> str:
    if not text.strip() or "\0" in text:
        raise InputError("give a text to search for")
    # Arguments are kept as JSON, in which a quote or a line end is escaped.
    forms = dict.fromkeys((text, json.dumps(text, ensure_ascii=False)[1:-1]))
    pattern = text if regex else "|".join(re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", form) for form in forms)
    return f"(?i-s:{pattern})"
