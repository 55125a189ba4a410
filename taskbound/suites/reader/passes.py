"""`label`: has a model read each run that it has not read yet, in passes that are sweeps."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from msgspec import Struct

from taskbound.results.opening import Results
from taskbound.runs.options import RunOptions
from taskbound.suites.base import SuiteName
from taskbound.suites.reader.reading import Subject, request, system_prompt
from taskbound.suites.reader.rubric_files import Rubric, load_rubric
from taskbound.suites.reader.subjects import LABELS, by_store, chosen_runs, subjects
from taskbound.suites.reader.suite import Reader
from taskbound.sweep.budget import Bill, Prices
from taskbound.sweep.plans import plan_sweep
from taskbound.sweep.record import read_record, stored_schedule
from taskbound.sweep.running import run_sweep
from taskbound.sweep.status import Progress
from taskbound_engine.agents.settings import OUTSIDERS, AgentSettings
from taskbound_engine.protocols import Usage
from taskbound_engine.text import digest
from taskbound_store import layout
from taskbound_store.defaults import READER_SUITE
from taskbound_store.disk import exclusive_lock
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.events import ModelResponse, RunStarted
from taskbound_store.oracles import OracleName, score_store
from taskbound_store.store import Store

PART_SIZE = 200_000

_RUNS_IN_A_PASS = 1000
_LEAST_PART_SIZE, _MOST_TURNS = 500, 200
_CHARACTERS_A_TOKEN, _TOKENS_AN_ANSWER = 3.5, 150
_READ = "SELECT task, factors['shown'] AS shown FROM runs WHERE end_reason <> 'error'"
_SHOWN = """
SELECT count(DISTINCT run_id) FILTER (WHERE value IS NULL) AS without,
    count(DISTINCT run_id) FILTER (WHERE version <> ?) AS outdated
FROM {} WHERE rubric = ? AND reader = ? AND kind IN ('model', 'simulated')
"""

log = logging.getLogger("taskbound")


class Labelled(Struct, kw_only=True):
    """What `label` did, or would do. Of its `runs`, so many were `already_read`, and so many `to_read` in `requests`.

    The tokens and the `estimated_cost` go by the texts' length, and leave out any reasoning. `unread` runs met errors,
    and those `without_answer` have a null label.
    """

    runs: int = 0
    already_read: int = 0
    to_read: int = 0
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated_cost: float | None = None
    cost: float | None = None
    unread: int = 0
    without_answer: int = 0


def label(
    results: Path | str,
    rubric: Path | str,
    reader: AgentSettings,
    *,
    where: str | None = None,
    oracle: OracleName | None = None,
    suite: SuiteName | None = None,
    dry_run: bool = False,
    workers: int = 1,
    part_size: int = PART_SIZE,
    prices: Prices | None = None,
    spend_ceiling: float | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Labelled:
    """Have a model answer a rubric's questions about each run, or those that meet `where`, a condition on `outcomes`.

    No rubric, reader and run are paid for twice. A transcript of more than `part_size` characters is read in parts.
    """
    if reader.agent in (*OUTSIDERS, "simulated"):
        raise InputError(f"a reader is a model, so --agent cannot be {reader.agent}")
    if part_size < _LEAST_PART_SIZE:
        raise InputError(f"--part-size must be at least {_LEAST_PART_SIZE}")
    stored, asked = Results(results, oracle, suite=suite), load_rubric(rubric)
    run_ids, found = chosen_runs(stored, where), Labelled(cost=None if dry_run or not prices else 0)
    for store, own in by_store(stored.path, run_ids).items():
        passes = _Passes(store, stored, asked, reader, part_size)
        with ExitStack() as stack:
            if not dry_run and stack.enter_context(exclusive_lock(passes.lock, 0)) == "busy":
                raise InputError(f"another `label` with this rubric and reader is running in {store}")
            for folder, members, new in passes.plan(own, found, dry_run):
                _count(found, asked, new)
                if dry_run:
                    continue
                playing = Reader(asked, members)
                progress = run_sweep(
                    plan_sweep(suite=playing),
                    reader,
                    RunOptions(turn_limit=_MOST_TURNS),
                    out=folder,
                    workers=workers,
                    prices=prices,
                    spend_ceiling=spend_ceiling and max(spend_ceiling - (found.cost or 0), 0),
                    on_progress=on_progress,
                    suite=playing,
                )
                found.unread += progress.target_runs - progress.recruited
                found.cost = None if progress.spend is None else (found.cost or 0) + progress.spend
    if prices:
        found.estimated_cost = prices.cost(
            Bill(Usage(input_tokens=found.input_tokens, output_tokens=found.output_tokens))
        )
    with stored.session(run_ids) as session:
        query = _SHOWN.format(stored.oracle.standard("reader_labels"))
        (shown,) = session.rows(query, [asked.version, asked.name, reader.model_family])
    if shown["outdated"] and not dry_run:
        log.warning(
            f"{several(shown['outdated'], 'run')} had this version of the rubric before a later one, whose labels are "
            "shown. To read them again with this one, change anything in it"
        )
    found.without_answer = shown["without"]
    return found


def _count(found: Labelled, rubric: Rubric, new: list[Subject]) -> None:
    found.to_read += len(new)
    for one in new:
        if len(one.parts) > _MOST_TURNS:
            raise InputError(f"run {one.run_id} is past the limit of {_MOST_TURNS} parts; raise --part-size")
        answers = _TOKENS_AN_ANSWER * len(rubric.questions)
        sent = sum(len(system_prompt(rubric)) + len(request(one, part)) for part in range(len(one.parts)))
        found.requests += len(one.parts)
        found.input_tokens += round(sent / _CHARACTERS_A_TOKEN) + answers * (len(one.parts) - 1)
        found.output_tokens += answers * len(one.parts)


class _Passes:
    """Those of one rubric and one reader, in one store."""

    def __init__(
        self, store: Path, stored: Results, rubric: Rubric, reader: AgentSettings, part_size: int
    ) -> None:
        self._stored, self._rubric, self._part_size = stored, rubric, part_size
        settings = {name: value for name, value in reader.sampling().items() if name != "base_url"}
        key = digest([rubric.version, reader.agent, reader.model_name, settings])
        self._folder = store / LABELS / f"{layout.safe_name(rubric.name)[:60]}-{key}"
        self.lock = self._folder / ".lock"

    def plan(
        self, run_ids: list[str], found: Labelled, dry_run: bool
    ) -> Iterator[tuple[Path, list[Subject], list[Subject]]]:
        """Each pass's folder, its runs, and those that it has yet to read. One that was interrupted comes first."""
        earlier = layout.find_stores(self._folder) if self._folder.exists() else []
        for folder in () if dry_run else earlier:
            Store(folder).recover()
        read, waiting = self._read(earlier), set(run_ids)
        found.runs += len(run_ids)
        for folder in earlier:
            if (record := read_record(folder)) is None or record.finished:
                continue
            planned = {(group.task, group.factors["shown"]) for group in stored_schedule(folder).groups}
            members = self._subjects(sorted(task for task, _ in planned))
            left, is_same = planned - self._read([folder]), planned == set(map(self._key, members))
            if is_same and not left & read and {task for task, _ in left} <= waiting:
                waiting -= {task for task, _ in left}
                yield folder, members, [one for one in members if self._key(one) in left]
            elif is_same and (begun := _paid_for_in_part(folder) & waiting):
                waiting -= begun
                found.unread += len(begun)
                log.warning(
                    f"an earlier pass has begun {several(len(begun), 'run')}; repeat its command to finish them"
                )
        chosen = sorted(waiting)
        free = (place for number in count(1) if not (place := self._folder / str(number)).exists())
        for start in range(0, len(chosen), _RUNS_IN_A_PASS):
            members = self._subjects(chosen[start : start + _RUNS_IN_A_PASS])
            new = [one for one in members if self._key(one) not in read]
            found.already_read += len(members) - len(new)
            if new:
                yield next(free), new, new

    def _key(self, subject: Subject) -> tuple[str, str]:
        return subject.run_id, subject.key(self._rubric)

    def _subjects(self, run_ids: list[str]) -> list[Subject]:
        return subjects(self._stored, run_ids, self._rubric, self._part_size)

    def _read(self, folders: list[Path]) -> set[tuple[str, str]]:
        found = set()
        for folder in folders:
            with score_store(folder, READER_SUITE, allow_empty=True) as session:
                found |= {(row["task"], row["shown"]) for row in session.rows(_READ)}
        return found


def _paid_for_in_part(folder: Path) -> set[str]:
    return {
        first.task
        for first, *rest in Store(folder).paused().values()
        if isinstance(first, RunStarted) and any(isinstance(event, ModelResponse) for event in rest)
    }
