"""The runs that are to be labelled, the stores that hold them, and what a reader is shown of each."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from taskbound.results.opening import Results
from taskbound.suites.reader.reading import Subject, split
from taskbound.suites.reader.rubric_files import Rubric
from taskbound_store import layout
from taskbound_store.defaults import READER_SUITE
from taskbound_store.errors import InputError
from taskbound_store.parquet import run_checksums
from taskbound_store.store import Store

LABELS = "labels"


def chosen_runs(stored: Results, where: str | None) -> list[str]:
    """`where` is a condition on `outcomes`."""
    if stored.suite == READER_SUITE:
        raise InputError(f"{stored.path} holds only labels; give --results the runs that they are of")
    if not where:
        return sorted(stored.run_ids())
    with stored.session() as session:
        rows = session.rows(f"SELECT DISTINCT run_id FROM outcomes WHERE (\n{where}\n) ORDER BY 1")
    if not rows:
        raise InputError("no run meets --where")
    return [row["run_id"] for row in rows]


def by_store(results: Path, run_ids: Iterable[str]) -> dict[Path, list[str]]:
    """Labels are kept inside their runs' store, so that any folder which shows the runs shows them too."""
    found, waiting = {}, set(run_ids)
    for store in layout.find_stores(results):
        with layout.reading([store]):
            own = {run_id for file in Store(store).files() for run_id in run_checksums(file)} & waiting
        if own:
            found[store], waiting = sorted(own), waiting - own
    return found


def subjects(stored: Results, run_ids: Sequence[str], rubric: Rubric, part_size: int) -> list[Subject]:
    with stored.session(run_ids) as session:
        criteria = stored.reader.criteria(session) if rubric.criteria else {}
        rows = session.rows(f"FROM {stored.oracle.standard('transcripts')} ORDER BY run_id")
    return [
        Subject(row["run_id"], split(row["text"], part_size), criteria.get(row["run_id"])) for row in rows
    ]
