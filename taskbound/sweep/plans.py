"""Making a schedule, and finding again the suite and the oracle that it names."""

from collections.abc import Iterable
from pathlib import Path

from taskbound.runs.options import RunOptions
from taskbound.runs.starting import check_options
from taskbound.suites.base import Suite, SuiteName
from taskbound.suites.registry import BUILT_IN, already_loaded, built_in, load_suite
from taskbound.sweep.schedule import Design, Schedule, Sources
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, load_oracle
from taskbound_store.oracles.kept import kept_oracle


def plan_sweep(
    design: Design | None = None,
    *,
    host: Path | str = DEFAULT_HOST,
    injections: Path | str | None = None,
    oracle: Path | str | None = None,
    suite: SuiteName = DEFAULT_SUITE,
    source: Path | str | None = None,
) -> Schedule:
    """Plan a sweep of a suite. The same design and material give the same schedule, byte for byte.

    `oracle` says which attempts count, and is by default the suite's. `host` and `injections` are for the suite `hpc`.
    """
    sources = Sources.of(host=None if host == DEFAULT_HOST else host, injections=injections, source=source)
    playing, design = load_suite(suite), design or Design()
    check_options(playing, RunOptions(execution_mode=design.execution_mode))
    if design.factors and type(playing).plan is not Suite.plan and playing.file is None:
        raise InputError(f"the suite {playing.name} has plans of its own, which --factor cannot narrow")
    return playing.plan(design, sources, oracle)


def scheduled_suite(schedule: Schedule, given: SuiteName | None) -> Suite:
    name, place = schedule.suite_name, schedule.sources.suite
    if given is None and name not in BUILT_IN and place:
        if Path(place).is_absolute() and not Path(place).is_dir():
            raise InputError(f"the schedule's suite is no longer at {place}; say where it is with --suite")
        given = place
    if (suite := load_suite(given) if given else already_loaded(name)) is None:
        raise InputError(f"this schedule is for the suite {name}; give its folder with --suite")
    if (suite.variant_of or suite.name) != (schedule.suite or DEFAULT_SUITE):
        raise InputError(f"this schedule is for the suite {name}, and not {suite.name}")
    return suite


def recruiting_oracle(schedule: Schedule, stores: Iterable[Path]) -> Oracle:
    kept = (
        schedule.suite and schedule.oracle_hash and kept_oracle(stores, schedule.suite, schedule.oracle_hash)
    )
    own = built_in(schedule.played_as).oracle if schedule.played_as in BUILT_IN else schedule.oracle
    oracle = kept or load_oracle(schedule.sources.oracle or own)
    if schedule.oracle_hash not in (None, oracle.hash):
        raise InputError(
            f"the oracle {oracle.folder} has changed since the schedule was frozen. Restore it, or plan a new sweep."
        )
    return oracle.for_suite(schedule.suite_name)
