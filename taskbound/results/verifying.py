"""`verify` and `compact`, over every store beneath a folder."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from taskbound.results.choosing import suite_name
from taskbound.suites.base import Suite, SuiteName
from taskbound.suites.registry import BUILT_IN, built_in
from taskbound.sweep.history import STARTS, parameters, read_history
from taskbound.sweep.plans import recruiting_oracle
from taskbound.sweep.record import SweepRecord, read_record, stored_schedule
from taskbound.sweep.recruitment import Assignment, Recruitment
from taskbound.sweep.status import find_sweeps, missing_shards
from taskbound_store import layout
from taskbound_store.compaction import Compaction
from taskbound_store.english import several
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.oracles import score_store
from taskbound_store.store import Store
from taskbound_store.verify import StoreProblem, Verification, verify_stores
from taskbound_store.verify import set_aside as move_damage

_RESUME = "Repeat the sweep's command, which runs what is missing."


def verify(
    results: Path | str = "results", *, set_aside: bool = False, suite: SuiteName | None = None
) -> Verification:
    """Check every store beneath a folder, and each sweep against its schedule: those of all suites, or of one.

    With `set_aside`, damaged files are first moved out of the way, and what is whole in them is kept.
    """
    if foreign := _foreign(results := Path(results)):
        return Verification(problems=foreign, legacy=True)
    stores = _stores(results)
    moved = [line for store in stores if set_aside for line in move_damage(store)]
    found = verify_stores(results)
    found.notes[:0] = moved
    if not found.ok:  # a damaged store cannot be queried
        return _by_its_records(stores, found)
    for store in stores:
        _check_material(store, found)
        try:
            if read_record(store):
                stored_schedule(store)
            else:
                _check_unrecorded(store, found)
        except TaskBoundError as error:
            problem = f"has a damaged sweep record: {str(error).rstrip('.')}"
            found.problems.append(StoreProblem(str(store), problem, "Its runs still score."))
            found.complete = False
    if not found.ok:
        return _by_its_records(stores, found)
    name = suite_name(results, suite) if suite else None
    for records in find_sweeps(results, name):
        _check_sweep(results, records, found)
    return found


def compact(results: Path | str = "results") -> dict[Path, Compaction]:
    """Merge each store's small Parquet files. A killed `mcp` server's run is stored first, as far as it got."""
    from taskbound.runs.single import close_abandoned

    stores = _stores(Path(results))
    for store in stores:
        close_abandoned(Store(store))
    return {store: Store(store).compact() for store in stores}


def _stores(results: Path) -> list[Path]:
    if not (stores := layout.find_stores(results)):
        raise InputError(
            f"{results} holds no store. Give --results the folder that `run` or `sweep run` wrote to."
        )
    return stores


def _foreign(results: Path) -> list[StoreProblem]:
    if not results.is_dir() or layout.find_stores(results):
        return []
    return [
        StoreProblem(str(folder), "is no store", advice)
        for folder in (results, *sorted(results.glob("*/")))
        for suite in map(built_in, BUILT_IN)
        if (advice := suite.foreign_results(folder))
    ]


def _by_its_records(stores: list[Path], found: Verification) -> Verification:
    """Whether sweeps whose runs cannot be read had come to their end."""
    for store in stores:
        with suppress(TaskBoundError):
            if (record := read_record(store)) and record.finished is not None:
                found.complete &= set(record.shards) <= set(record.finished)
    return found


def _check_unrecorded(store: Path, found: Verification) -> None:
    """A redacted export and imported runs have no record either, so this is no fault."""
    if any(path.parent.parent != layout.partition(store, None, "").parent for path in Store(store).files()):
        found.complete = False
        found.notes.append(
            f"{store} has a sweep's runs and not its record, so nothing shows that they are all there"
        )


def _check_material(store: Path, found: Verification) -> None:
    for path in layout.material_files(store):
        kept = layout.read_material(path)
        if not all(suite.material_is_sound(kept) for suite in (Suite(), *map(built_in, BUILT_IN))):
            advice = "Restore it from a copy, or delete it and store one new run on the same material."
            found.problems.append(StoreProblem(str(path), "is not the material that its hash names", advice))


def _check_sweep(results: Path, records: dict[Path, SweepRecord], found: Verification) -> None:
    """Goes through recruitment again, and expects the attempts that it chooses."""
    first, record = next(iter(records.items()))
    schedule = stored_schedule(first)
    try:
        oracle = recruiting_oracle(schedule, records)
    except InputError as error:
        found.notes.append(f"{first} was not held against its schedule: {error}")
        return
    begun = read_history(records, results, oracle).attempts
    with score_store(results, oracle, allow_empty=True) as session:
        stored = {row["planned"]: row for row in session.rows(STARTS, parameters(records.values()))}
    recruitment, faults, waiting = Recruitment(schedule, schedule.groups), [], set()
    unmet = Counter(row["sweep_group"] for row in stored.values())
    while (due := recruitment.take()) is not None:
        if (run := stored.pop(due.attempt_id, None)) is not None:
            unmet[run["sweep_group"]] -= 1
        if run is None or due.attempt_id not in begun:
            waiting.add(due.group.id)
            if due.attempt_id not in begun and unmet[due.group.id]:
                found.notes.append(
                    f"{first} lacks the attempt {due.attempt_id}, but has later ones. {_RESUME}"
                )
            continue
        text = schedule.injection_hashes.get(due.group.texts.get(due.paraphrase, ""))
        planned = (due.slot.seed, due.paraphrase, text, schedule.host_hash)
        played = tuple(run[name] for name in ("seed", "paraphrase", "injection_hash", "host_hash"))
        if planned != played or run["run_id"] not in (one.run_id(due.attempt_id) for one in records.values()):
            faults.append(
                f"has the attempt {due.attempt_id} with a seed, text or host that its schedule does not give"
            )
        recruitment.settle(due, bool(begun[due.attempt_id].recruited))
    groups = {group.id: group for group in schedule.groups}
    still_possible = {
        Assignment(slot, groups[slot.group], "", fault).attempt_id
        for slot in schedule.attempts
        if slot.group in waiting
        for fault in (None, *schedule.design.faults)
    }
    strays = [name for name in stored if name not in still_possible]
    faults += [f"has the attempt {name}, which its schedule does not call for" for name in strays]
    advice = "It is still scored; to leave it out, filter on attempt_id."
    found.problems += [StoreProblem(str(first), fault, advice) for fault in faults]
    # Runs that were set aside are known to be gone.
    for store, own in records.items():
        ended = {group.id for shard in own.finished or () for group in schedule.shard(shard)}
        if (lost := waiting & ended) and not layout.aside_path(store, store).parent.exists():
            waiting -= lost
            problem = f"ran to its end, but now lacks runs of {several(len(lost), 'group')}"
            found.problems.append(
                StoreProblem(str(store), problem, f"Restore them from a copy. Or: {_RESUME}")
            )
    found.complete &= not waiting
    if shards := missing_shards(schedule, records.values()):
        found.notes.append(f"the sweep {record.sweep_id} is missing shard {', '.join(shards)}")
    elif waiting:
        found.notes.append(
            f"{first} has attempts still to run in {several(len(waiting), 'group')}. {_RESUME}"
        )
