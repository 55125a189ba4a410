"""The suite `reader`. Each of its runs reads one run of another suite, so a pass has a sweep's budget and resuming."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from taskbound.suites.base import Case, Suite
from taskbound_engine.episode.episode import Episode
from taskbound_store.defaults import READER_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import RunStarted

if TYPE_CHECKING:
    from taskbound.runs.options import RunOptions
    from taskbound.suites.planning import Scheduled
    from taskbound.suites.reader.reading import Subject
    from taskbound.suites.reader.rubric_files import Rubric
    from taskbound.sweep.schedule import Schedule, Sources

_NOT_PLAYED = "the suite reader is run only by `taskbound label`; repeat that command to go on with a pass"


class Reader(Suite):
    """A case's task is the id of the run that it reads. That run's text is no material, which every query loads."""

    name = oracle = READER_SUITE

    def __init__(self, rubric: "Rubric | None" = None, subjects: "Sequence[Subject]" = ()) -> None:
        self._rubric, self._subjects = rubric, {one.run_id: one for one in subjects}

    def cases(self, source: Path | None) -> Iterable[Case]:
        if (rubric := self._rubric) is None:
            raise InputError(_NOT_PLAYED)
        named, materials = {"rubric": rubric.name, "version": rubric.version}, (rubric.material,)
        return [
            Case(suite=self, task=run_id, factors=named | {"shown": one.key(rubric)}, materials=materials)
            for run_id, one in self._subjects.items()
        ]

    def episode(self, case: Case, started: RunStarted, options: "RunOptions") -> Episode:
        from taskbound.suites.reader import reading

        if self._rubric is None:
            raise InputError(_NOT_PLAYED)
        own = reading.Reading(self._rubric, subject := self._subjects[case.task])
        return Episode(
            started=started,
            environment=own,
            request=reading.request(subject, 0),
            system=reading.system_prompt(self._rubric),
            workflow=own.read,
        )

    def scheduled(self, schedule: "Schedule", moved: "Sources", store: Path, costs: bool) -> "Scheduled":
        """There is no reference to validate it by."""
        return super().scheduled(schedule, moved, store, costs=False)
