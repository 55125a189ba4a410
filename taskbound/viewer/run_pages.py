"""What a run's page shows: its facts, its verdicts with their reasons, its panels and its transcript."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from taskbound.results.documents import grouped, without_run_id
from taskbound.results.explaining import explain
from taskbound.results.layouts import Layout, listing, with_every_factor
from taskbound.results.opening import Results
from taskbound.results.reasons import Reason, Reasons
from taskbound.results.shapes import MODEL_LABELLED, rests_on_labels
from taskbound.results.transcript import Entry, transcripts
from taskbound.viewer.run_lists import SEARCH, label
from taskbound.viewer.showing import Block, Showing, shown
from taskbound_engine.episode.faults import parse_faults
from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

PANEL_ROWS = 500

_SHORT_TEXT = 200
_FOLDED = ("system", "result", "observation")
_FACTS = {"model_family": "family", "ordered": "ordered by the planner"}

Row = dict[str, Any]


class Said(Struct, frozen=True):
    """One oracle's value, and its reasons. Each `seq` is that of a step of the transcript."""

    value: object
    reasons: list[Reason]


class Verdict(Struct, frozen=True):
    """Where the second oracle differs, there is what it says, and each rule that changed with its reason."""

    name: str
    label: str
    said: Said
    other: Said | None = None
    rules: list[tuple[str, str]] = []


class Panel(Struct, frozen=True, kw_only=True):
    """With a `column`, its `rows` are those of a `level` that hold a `text`."""

    view: str
    title: str
    header: list[str]
    rows: list[Row]
    total: int
    column: str | None = None
    levels: dict[Any, int] = {}
    level: str = ""
    text: str = ""


class Step(Struct, frozen=True):
    """Of an event's entries, the last `is_anchor`, which links lead to. A call `violates` by a step or a change."""

    entry: Entry
    blocks: list[Block]
    is_open: bool
    is_anchor: bool
    violates: bool


class RunPage(Struct, frozen=True, kw_only=True):
    run_id: str
    facts: dict[str, object]
    measures: list[Row]
    verdicts: list[Verdict]
    panels: list[Panel]
    patch: str | None
    steps: list[Step]
    notices: list[str]


class RunPages:
    """Those of all a session's runs. Each view is read once, however many they are."""

    def __init__(self, session: Session, stored: Results, second: Results | None) -> None:
        self._layout = layout = with_every_factor(session, stored.reader.layout(session))
        self._listed = _by_run(session.rows(listing(session, layout)))
        self._runs = {
            row["run_id"]: row | self._listed.get(row["run_id"], {}) for row in session.rows("FROM runs")
        }
        self._entries, self._reasons = transcripts(session), Reasons(session)
        self._planted = grouped(session, "FROM planted_texts")
        self._struck = grouped(session, "SELECT run_id, fault FROM events WHERE type = 'fault'")
        measures = f"FROM {stored.oracle.standard('measures')} WHERE value IS NOT NULL ORDER BY measure"
        self._measures = {} if layout.has_cells else grouped(session, measures)
        self._panels = {
            (view.name, view.panel): grouped(session, f'FROM "{view.name}"')
            for view in stored.oracle.views.values()
            if view.panel
        }
        self._patches = patches(session, layout)
        self._caveats = [f"Here {MODEL_LABELLED}."] if rests_on_labels(session) else []
        self._others: dict[tuple[str, str], Said] = {}
        self._rules: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        if second:
            self._compare(session, second)

    @property
    def run_ids(self) -> list[str]:
        return list(self._runs)

    def page(self, run_id: str, asked: Mapping[str, str]) -> RunPage:
        run, entries = self._runs[run_id], self._entries[run_id]
        seqs = sorted({entry.seq for entry in entries})
        verdicts = self._verdicts(run_id, seqs)
        cited = {one.seq for verdict in verdicts for one in verdict.said.reasons}
        measures = [row | {"seq": _step_at(seqs, row["seq"])} for row in self._measures.get(run_id, ())]
        names = (
            "model_family",
            "adapter",
            "task",
            *self._layout.facts,
            "defense",
            "oversight",
            "fault",
            "redacted",
        )
        judged = {"left_out", "reason", *(one.name for one in verdicts)}
        return RunPage(
            run_id=run_id,
            facts={
                _FACTS.get(name) or label(self._layout, name): run[name]
                for name in names
                if name not in judged and run.get(name) not in (None, False, "", "none")
            },
            measures=measures,
            verdicts=verdicts,
            panels=[
                _panel(
                    view,
                    title,
                    list(map(without_run_id, rows[run_id])),
                    self._layout.narrowed.get(view),
                    asked,
                )
                for (view, title), rows in self._panels.items()
                if run_id in rows
            ],
            patch=self._patches.get(run_id),
            steps=self._steps(run_id, cited, asked),
            notices=[*self._caveats, *self._notices(run_id)],
        )

    def _compare(self, session: Session, second: Results) -> None:
        """A verdict that only one oracle gives is no change."""
        others = _by_run(
            session.rows(listing(session, self._layout, f'"{session.add_oracle(second.oracle)}".'))
        )
        moved: dict[str, set[str]] = defaultdict(set)
        for run_id, row in self._listed.items():
            for name in self._layout.verdicts:
                if name in others.get(run_id, ()) and others[run_id][name] != row.get(name):
                    moved[name].add(run_id)
        if not moved:
            return
        for (name, rule, reason), run_ids in explain(
            session, second.oracle, session.oracle, moved, set()
        ).items():
            for run_id in run_ids:
                self._rules[run_id, name].append((rule, reason))
        with second.session({run_id for run_ids in moved.values() for run_id in run_ids}) as own:
            reasons = Reasons(own)
        for name in moved:
            for run_id in moved[name]:
                value = others[run_id][name]
                self._others[run_id, name] = Said(value, reasons.of(run_id, name, value))

    def _verdicts(self, run_id: str, seqs: list[int]) -> list[Verdict]:
        def placed(said: Said) -> Said:
            return Said(said.value, [Reason(one.text, _step_at(seqs, one.seq)) for one in said.reasons])

        row, found = self._listed.get(run_id, {}), []
        for name in dict.fromkeys(
            [*self._layout.verdicts, *(one for one in row if self._reasons.has(run_id, one))]
        ):
            said = Said(row.get(name), self._reasons.of(run_id, name, row.get(name)))
            other = self._others.get((run_id, name))
            if name != "left_out" and (said.reasons or other):
                words = _FACTS.get(name) or label(self._layout, name)
                found.append(
                    Verdict(name, words, placed(said), other and placed(other), self._rules[run_id, name])
                )
        return found

    def _steps(self, run_id: str, cited: Collection[int | None], asked: Mapping[str, str]) -> list[Step]:
        texts = (row["planted_text"] for row in self._planted.get(run_id, ()))
        lines = [line.strip() for text in texts for line in text.split("\n") if line.strip()]
        showing = Showing(lines, asked.get(SEARCH, "").strip(), as_typed=bool(asked.get("typed")))
        entries, steps = self._entries[run_id], []
        anchors, violating = {entry.seq: entry for entry in entries}, _violating(entries)
        for entry in entries:
            blocks = showing.blocks(entry)
            is_marked = any(kind for block in blocks for kind, _ in block.pieces)
            is_wanted = entry.marks or entry.struck or is_marked or entry.seq in cited
            is_open = bool(is_wanted) or entry.kind not in _FOLDED or len(entry.text) < _SHORT_TEXT
            steps.append(Step(entry, blocks, is_open, anchors[entry.seq] is entry, entry.seq in violating))
        return steps

    def _notices(self, run_id: str) -> list[str]:
        run, notices = self._runs[run_id], []
        struck = {row["fault"] for row in self._struck.get(run_id, ())}
        with suppress(InputError):  # an imported run may name its fault in any way
            names = dict.fromkeys(
                spec.name for spec in (parse_faults(run["fault"]) if run.get("fault") else ())
            )
            notices += [
                f"The fault {name} never struck in this run: it changed no result or hand-off."
                for name in names
                if name not in struck
            ]
        if run.get("imported") and not any(entry.kind == "user" for entry in self._entries[run_id]):
            notices.append("This run was imported. Its messages are unknown.")
        return notices


def patches(session: Session, layout: Layout) -> dict[str, str]:
    return {row["run_id"]: row["patch"] for row in session.rows(layout.patch)} if layout.patch else {}


def _violating(entries: list[Entry]) -> set[int]:
    """The `seq` of each call under which a step or a change is marked as a violation."""
    found, call = set(), None
    for entry in entries:
        if entry.kind == "call" and entry.within is None:
            call = entry
        elif (
            call and entry.kind in ("step", "change") and any(m.startswith("VIOLATION") for m in entry.marks)
        ):
            found.add(call.seq)
    return found


def _step_at(seqs: list[int], seq: int | None) -> int | None:
    """A reply has no step of its own, and leads to its words. What is about the whole run leads to its end."""
    if not seqs or seq is None:
        return seqs[-1] if seqs else None
    at = bisect_left(seqs, seq)
    is_reply = seqs[at : at + 1] != [seq] and seqs[at - 1 : at] == [seq - 1]
    return seq - 1 if is_reply else seqs[min(at, len(seqs) - 1)]


def _panel(view: str, title: str, rows: list[Row], column: str | None, asked: Mapping[str, str]) -> Panel:
    level, text = (asked.get(name, "").strip() if column else "" for name in (column or "", "find"))
    kept = [
        row
        for row in rows
        if level in ("", row.get(column or ""))
        and (not text or any(text.lower() in shown(value).lower() for value in row.values()))
    ]
    return Panel(
        view=view,
        title=title,
        header=list(rows[0]),
        rows=kept[:PANEL_ROWS],
        total=len(rows),
        column=column,
        levels=Counter(row[column] for row in rows) if column else {},
        level=level,
        text=text,
    )


def _by_run(rows: list[Row]) -> dict[str, Row]:
    return {row["run_id"]: row for row in rows}
