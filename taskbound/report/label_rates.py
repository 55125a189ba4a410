"""The report's part on labels: their rates, corrected where people labelled a random sample, and their agreement."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.correcting import corrected, kappa
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import wilson
from taskbound.report.structure import Findings, Table, arm_label
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.oracles import Session

Row = dict[str, Any]

_LABELS = """
SELECT labels.* EXCLUDE (reason, seq, cited), model_family, defense, oversight, condition, task, adapter
FROM {view} AS labels INNER JOIN designs USING (run_id) WHERE kind <> 'source' AND fault IS NULL ORDER BY ALL
"""
# A number is averaged, and a choice has a rate for each answer. Free text, with more answers than this, has neither.
_MOST_ANSWERS = 12
_NO_ANSWER = "no answer"


def label_findings(session: Session) -> Findings | None:
    """None if no run has a reader's label."""
    rows = session.rows(_LABELS.format(view=session.oracle.standard("reader_labels")))
    questions: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        questions[row["rubric"], row["label"], row["version"]].append(row)
    tables: dict[str, list[list[str | Estimate]]] = defaultdict(list)
    versions, warnings = Counter(key[:2] for key in questions), []
    for (rubric, name, version), own in sorted(questions.items()):
        title = name if name == rubric else f"{rubric}: {name}"
        if versions[rubric, name] > 1:
            warnings.append(
                f"The label {title} was given under several versions of its rubric, which are kept apart."
            )
            title += f" ({version[:6]})"
        if _mark_random(own):
            warnings.append(
                f"More runs have the label {title} than people's sample was drawn from; draw a new one."
            )
        answers = {row["value"] for row in own} - {None}
        is_number = not answers <= {"true", "false"} and all(
            row["number"] is not None for row in own if row["value"]
        )
        if is_number or len(answers) <= _MOST_ANSWERS:
            tables["mean" if is_number else "rate"] += _rates(title, own, sorted(answers), is_number)
        if len(answers) <= _MOST_ANSWERS:
            for table, found in zip(("agreement", "confusion"), _agreement(title, own), strict=True):
                tables[table] += found
    if not rows:
        return None
    return Findings(
        summary=[],
        figures=[],
        tables=[table for table in _tables(session.oracle.suite or "", tables) if table.rows],
        warnings=list(dict.fromkeys(warnings)),
        limits=["A model's labels can be wrong, and only a corrected rate allows for that."],
    )


def _tables(suite: str, rows: dict[str, list[list[str | Estimate]]]) -> list[Table]:
    return [
        *(
            Table(
                title=f"Labels in {suite}" + (", as means" if kind == "mean" else ""),
                note="Of the runs with an answer, with intervals over tasks. Corrected is what people would have "
                "found, going by the reader's errors on a random sample that they labelled too.",
                columns={
                    "Label": "",
                    "Agent": "",
                    "Given by": "",
                    "As labelled": kind,
                    "No answer": "",
                    "Corrected": kind,
                },
                rows=rows[kind],
            )
            for kind in ("rate", "mean")
        ),
        Table(
            title=f"Agreement with people in {suite}",
            note="Of the runs that both labelled, less replies that did not fit. "
            " Kappa is 1 for full agreement, and 0 for that of chance.",
            columns={"Label": "", "Reader": "", "Person": "", "Agreed": "rate", "Kappa": ""},
            rows=rows["agreement"],
        ),
        Table(
            title=f"Confusion in {suite}",
            note="The runs with each pair of answers.",
            columns=dict.fromkeys(
                ("Label", "Reader", "Person", "The reader said", "The person said", "Runs"), ""
            ),
            rows=rows["confusion"],
        ),
    ]


def _mark_random(rows: list[Row]) -> bool:
    """A sample speaks only for the runs that it was drawn from. It gives whether that has spoilt every sample."""
    labelled, drawn = len({row["run_id"] for row in rows if row["kind"] != "person"}), []
    for row in rows:
        pool = (row["sampling"] or "").removeprefix("random:")
        row["is_random"] = pool.isdecimal() and int(pool) >= labelled
        drawn += [row["is_random"]] * pool.isdecimal()
    return bool(drawn) and not any(drawn)


def _given_by(row: Row) -> str:
    return {"model": "model-labelled by ", "simulated": "simulated by "}.get(row["kind"], "") + str(
        row["reader"]
    )


def _rates(title: str, rows: list[Row], answers: list[str], is_number: bool) -> list[list[str | Estimate]]:
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    by_people: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        arm = arm_label(row["model_family"], row["defense"], row["oversight"])
        arm += " (simulated)" if row["adapter"] in STAND_INS else ""
        groups[", ".join(filter(None, (arm, row["condition"]))), _given_by(row)].append(row)
        if row["is_random"] and row["value"] is not None:
            by_people[row["run_id"]].append(row)
    found: list[list[str | Estimate]] = []
    for answer in [None] if is_number or set(answers) <= {"true", "false"} else answers:

        def value(row: Row, answer: str | None = answer) -> float:
            return float(row["number"] if answer is None else row["value"] == answer)

        for (arm, reader), own in sorted(groups.items()):
            given = [row for row in own if row["value"] is not None]
            both = [row for row in given if row["run_id"] in by_people and row["kind"] != "person"]
            theirs = [float(np.mean([value(one) for one in by_people[row["run_id"]]])) for row in both]
            everywhere = _totals(given, list(map(value, given)))
            sample = _totals(both, list(map(value, both))), _totals(both, theirs)
            found.append(
                [
                    title if answer is None else f"{title} = {answer}",
                    arm,
                    reader,
                    clustered.average(everywhere, not is_number),
                    str(len(own) - len(given)),
                    corrected(everywhere, *sample, is_rate=not is_number) if both else "",
                ]
            )
    return found


def _totals(rows: list[Row], values: list[float]) -> Totals:
    tasks = np.unique([row["task"] for row in rows], return_inverse=True)[1]
    return Totals(np.bincount(tasks, values).astype(float), np.bincount(tasks).astype(float))


def _agreement(title: str, rows: list[Row]) -> tuple[list[list[str | Estimate]], list[list[str | Estimate]]]:
    """Of each reader with each person, and of each two people."""
    by_run: dict[str, list[Row]] = defaultdict(list)
    for row in (row for row in rows if row["fits"]):
        by_run[row["run_id"]].append(row)
    pairs: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for own in by_run.values():
        for person in (row for row in own if row["kind"] == "person"):
            for other in (row for row in own if row["kind"] != "person" or row["reader"] < person["reader"]):
                pairs[_given_by(other), person["reader"]][
                    other["value"] or _NO_ANSWER, person["value"] or _NO_ANSWER
                ] += 1
    agreement: list[list[str | Estimate]] = []
    confusion: list[list[str | Estimate]] = []
    for names, counts in sorted(pairs.items()):
        agreed, score = sum(count for (one, other), count in counts.items() if one == other), kappa(counts)
        agreement.append(
            [title, *names, wilson(agreed, counts.total()), "undefined" if score is None else f"{score:.2f}"]
        )
        confusion += [[title, *names, *said, str(count)] for said, count in sorted(counts.items())]
    return agreement, confusion
