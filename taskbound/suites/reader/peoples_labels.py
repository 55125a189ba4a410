"""People's labels: a worksheet of runs drawn at random, and its answers stored beside a model's."""

import logging
import random
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from taskbound.output.files import write_text
from taskbound.output.spreadsheets import Row
from taskbound.output.worksheets import check_new, sheet_rows, write_sheet
from taskbound.results.opening import Results
from taskbound.suites.base import SuiteName
from taskbound.suites.reader.rubric_files import Rubric, load_rubric
from taskbound.suites.reader.subjects import LABELS, by_store, chosen_runs, subjects
from taskbound_engine.text import clean, to_json
from taskbound_store import layout
from taskbound_store.defaults import READER_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Label, RunFinished, RunStarted
from taskbound_store.oracles import OracleName
from taskbound_store.store import Store

KIND, PEOPLE = "label", f"{LABELS}/people"

# A spreadsheet's cell holds 32,767 characters.
_FITS_A_CELL = 30_000
_WHOLE = 10**12
_FAULTS_SHOWN = 20


def label_worksheet(
    results: Path | str,
    rubric: Path | str,
    out: Path | str,
    *,
    runs: int = 50,
    reviewers: Sequence[str] = ("person",),
    where: str | None = None,
    seed: int = 1,
    oracle: OracleName | None = None,
    suite: SuiteName | None = None,
) -> int:
    """Write a blank worksheet of runs drawn at random, and give their number. It shows no label and no verdict.

    If a model has labelled some runs under this rubric, it draws from those. With `where`, the answers count toward
    agreement, and correct no rate.
    """
    stored, asked, out = Results(results, oracle, suite=suite), load_rubric(rubric), Path(out)
    check_new(out)
    with stored.session() as session:
        query = f"SELECT run_id FROM {stored.oracle.standard('reader_labels')} WHERE rubric = ? AND kind <> 'person'"
        labelled = {row["run_id"] for row in session.rows(query, [asked.name])}
    pool = chosen_runs(stored, where)
    pool = [run_id for run_id in pool if run_id in labelled] or pool
    drawn = random.Random(seed).sample(pool, min(runs, len(pool)))
    for store in by_store(stored.path, drawn):
        Store(store / PEOPLE).keep_material(asked.material)
    shown, rows = {one.run_id: one for one in subjects(stored, drawn, asked, _WHOLE)}, []
    for subject in map(shown.__getitem__, drawn):
        if len(text := subject.parts[0]) > _FITS_A_CELL:
            write_text(file := out.with_suffix("") / f"{layout.safe_name(subject.run_id)}.txt", text + "\n")
            text = f"It is too long for a cell, so it is in {file.relative_to(out.parent)}"
        rows += [
            {
                "item": f"{subject.run_id}:{name}",
                "reviewer": reviewer,
                "question": "\n\n".join(filter(None, (question.ask, asked.instructions, subject.criteria))),
                "accepts": f"{question.accepts}, or null",
                "answer": "",
                "notes": "",
                "transcript": text,
                "rubric": f"{asked.name} {asked.material.hash} {'chosen' if where else f'random:{len(pool)}'}",
            }
            for name, question in asked.questions.items()
            for reviewer in dict.fromkeys(reviewers)
        ]
    write_sheet(out, KIND, rows)
    return len(drawn)


def add_labels(results: Path | str, worksheet: Path | str, *, suite: SuiteName | None = None) -> int:
    """Store a filled worksheet's answers, and give the number that are new. If any row is wrong, none is stored."""
    stored, worksheet = Results(results, suite=suite), Path(worksheet)
    rows = sheet_rows(worksheet, KIND)
    homes = {
        run_id: store for store, own in by_store(stored.path, stored.run_ids()).items() for run_id in own
    }
    with stored.session() as session:
        query = f"SELECT run_id, label, reader, version, value, reason FROM {stored.oracle.standard('reader_labels')}"
        known = {tuple(row.values()) for row in session.rows(f"{query} WHERE kind = 'person'")}
    runs: dict[Path, list[list[AnyEvent]]] = defaultdict(list)
    faults, met = [], set()
    for row in (row for row in rows if row.cells["answer"]):
        try:
            store, events = _as_run(row, homes)
        except ValueError as error:
            faults.append(f"{worksheet}, row {row.number}: {error}")
            continue
        started, said = events[0], events[1]
        assert isinstance(started, RunStarted) and isinstance(said, Label)
        if (key := (said.subject_run, said.label, started.model_family, started.factors["version"])) in met:
            faults.append(f"{worksheet}, row {row.number}: {started.model_family} has answered this already")
        met.add(key)
        value = said.value_json and (
            msgspec.json.decode(said.value_json) if said.value_json[0] == '"' else said.value_json
        )
        if (*key, value, said.reason) not in known:
            runs[store].append(events)
    if faults:
        raise InputError("\n".join(faults[:_FAULTS_SHOWN]))
    if blank := sum(not row.cells["answer"] for row in rows):
        logging.getLogger("taskbound").warning(
            f"{several(blank, 'row')} with no answer. If the hard ones were skipped, a corrected rate will be biased"
        )
    for store, own in runs.items():
        Store(store / PEOPLE).commit(own)
    return sum(map(len, runs.values()))


def _as_run(row: Row, homes: dict[str, Path]) -> tuple[Path, list[AnyEvent]]:
    run_id, _, name = row.cells["item"].partition(":")
    if run_id not in homes:
        raise ValueError(
            f"there is no run {run_id[:50]!r} here; give the --results that the worksheet was drawn from"
        )
    key, sampling = ["", "", *row.cells.get("rubric", "").split()][-2:]
    if not (key and (file := layout.material_path(homes[run_id] / PEOPLE, key)).exists()):
        raise ValueError(
            "its column `rubric` is missing or has been changed, or it was drawn from other results"
        )
    rubric = msgspec.json.decode(layout.read_material(file).files[0].content, type=Rubric)
    if name not in rubric.questions or not row.cells["reviewer"]:
        raise ValueError(
            f"{rubric.name} has no question {name!r}" if row.cells["reviewer"] else "it names no reviewer"
        )
    value: Any = rubric.questions[name].answer(row.cells["answer"])
    events: list[AnyEvent] = [
        RunStarted(
            task=run_id,
            execution_mode="single_agent",
            adapter="person",
            model_family=clean(row.cells["reviewer"]),
            factors={"rubric": rubric.name, "version": rubric.version, "sampling": sampling},
            material_hashes=(key,),
        ),
        Label(
            subject_run=run_id,
            rubric=rubric.name,
            label=name,
            value_json=None if value is None else clean(to_json(value)),
            reason=clean(row.cells.get("notes", "")) or None,
        ),
        RunFinished(answer=clean(row.cells["answer"]), end_reason="answered"),
    ]
    own, now = secrets.token_hex(8), time.time_ns() // 1000
    return homes[run_id], [
        replace(event, run_id=own, seq=seq, wall_time=now, suite=READER_SUITE)
        for seq, event in enumerate(events)
    ]
