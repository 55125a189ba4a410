"""A run as a Markdown page. Whatever an agent or a suite wrote stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from taskbound.results.documents import word
from taskbound.results.transcript import Entry
from taskbound_store.oracles import Session

# An underscore between letters is no emphasis, so names stay readable. A colon or a dot could begin a bare link.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]", re.I
)
_SHORTENED_TO = 1500


def narrative(session: Session, summary: Mapping[str, object], entries: Sequence[Entry], full: bool) -> str:
    """Of a session's one run: its summary, its request, the oracle's panels, its answer, and then every event."""
    said = [(name, value) for name, value in summary.items() if value]
    parts = [f"# Run {_inline(summary['run'])}", _table(("", ""), [row for row in said if row[0] != "run"])]
    parts += _section("The request", [entry for entry in entries if entry.kind == "user"][:1])
    for view in session.oracle.views.values():
        if view.panel and (rows := session.rows(f'SELECT * EXCLUDE (run_id) FROM "{view.name}"')):
            parts += [f"## {_inline(view.panel)}", _panel(rows, view.grain)]
    parts += _section("The answer", [entry for entry in entries if entry.kind == "end"])
    parts.append("## Timeline")
    for entry in entries:
        if full or entry.kind != "observation":
            who = f"**{entry.seq}. {_inline(entry.actor or 'run')}**" if entry.within is None else "-"
            parts.append(f"{who} {_inline(entry.title)}")
            is_whole = full or len(entry.text) <= _SHORTENED_TO
            text = entry.text if is_whole else entry.text[:_SHORTENED_TO] + "\n... (--full has the rest)"
            parts += [_block(text)] if text else []
            parts += (f"> **{_inline(mark)}**" for mark in entry.marks)
    return "\n\n".join(parts)


def _section(title: str, entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.text:
            yield from (f"## {title}", _block(entry.text))


def _panel(rows: Sequence[Mapping[str, Any]], grain: Sequence[str]) -> str:
    """One that has a single column beside its grain is a numbered list."""
    if len(columns := [name for name in rows[0] if name not in grain]) == 1:
        return "\n".join(f"{number}. {_inline(row[columns[0]])}" for number, row in enumerate(rows, 1))
    return _table(list(rows[0]), [list(row.values()) for row in rows])


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(_inline, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def _inline(value: object) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(word(value).split()))


def _block(text: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}text\n{text.rstrip()}\n{fence}"
