"""Which suite a reader is shown, and under which oracle. No suite's folder is run for this, and nothing that a store
names is loaded."""

import logging
from contextlib import suppress
from pathlib import Path

from taskbound.suites.base import Suite, SuiteName
from taskbound.suites.registry import BUILT_IN, built_in, load_suite, suite_folder
from taskbound_engine import plugins
from taskbound_store import layout
from taskbound_store.defaults import DEFAULT_ORACLE, DEFAULT_SUITE, READER_SUITE
from taskbound_store.errors import InputError, StoreError
from taskbound_store.oracles import HPC_ORACLES, Oracle, OracleName, load_oracle
from taskbound_store.oracles.definition import COMMON, MANIFEST
from taskbound_store.oracles.kept import check_one_version, kept_oracle, kept_suites
from taskbound_store.oracles.sources import find_run
from taskbound_store.snapshot import snapshot

log = logging.getLogger("taskbound")


def choose_oracle(results: Path, oracle: OracleName | None, suite: SuiteName | None) -> Oracle:
    """With neither given: HPC's if the folder has such runs, and else that of its only suite."""
    if oracle is not None and ((given := load_oracle(oracle)).suite and suite is None):
        return given
    if suite is None:
        chosen = stored_oracle(results, name := _only_suite(results), chosen=oracle is None)
        if others := [one for one in stored_suites(results) if one != name]:
            log.info(f"This leaves out the runs of {', '.join(others)}; --suite chooses one.")
    elif isinstance(suite, str) and _is_only_stored(results, suite):
        chosen = stored_oracle(results, suite, chosen=oracle is None)
    else:
        chosen = own_oracle(suite)
    return chosen if oracle is None else load_oracle(oracle).for_suite(chosen.suite or "")


def suite_name(results: Path, suite: SuiteName) -> str | None:
    return suite if isinstance(suite, str) and _is_only_stored(results, suite) else own_oracle(suite).suite


def own_oracle(suite: SuiteName) -> Oracle:
    """The oracle of a suite that the user named."""
    if not isinstance(suite, Suite):
        folder = suite_folder(suite) or Path(suite)
        if suite != DEFAULT_SUITE and (folder / MANIFEST).is_file():
            return load_oracle(folder)
    return load_oracle(load_suite(suite).oracle)


def stored_oracle(results: Path, suite: str, chosen: bool = False) -> Oracle:
    """The oracle of a suite that a store named: ours, or the SQL that was last kept with its runs.

    One that is `chosen` will give the verdicts, so the stores must agree on it.
    """
    if suite in BUILT_IN:
        return load_oracle(DEFAULT_ORACLE if suite == DEFAULT_SUITE else built_in(suite).oracle)
    if (kept := kept_oracle(layout.find_stores(results), suite)) is None:
        log.warning(
            f"{results} lacks the SQL of the suite {suite}, so most verdicts are null; give it with --suite"
        )
        return load_oracle(COMMON).for_suite(suite)
    if chosen:
        check_one_version(layout.find_stores(results), suite)
        log.info(f"Scoring {suite} by the SQL kept with its runs; --suite FOLDER takes that folder's.")
    return kept


def stored_suites(results: Path) -> list[str]:
    """Those with a stored run, or else those that have begun one. Labels count only where there is nothing else."""
    with suppress(StoreError), snapshot(results, allow_empty=True) as steady:  # a query will name the damage
        suites = steady.suites()
        return (
            [name for name in suites if name != READER_SUITE] or suites or sorted(kept_suites(steady.stores))
        )
    return []


def has_labels(results: Path) -> bool:
    with snapshot(results, allow_empty=True) as steady:
        return READER_SUITE in steady.suites()


def suite_of_run(results: Path, prefix: str) -> str | None:
    """The suite of the run whose id starts so, in a folder that has several."""
    if len(stored_suites(results)) < 2:
        return None
    with snapshot(results) as steady:
        return steady.read_run(find_run(steady, prefix, results))[0].suite or DEFAULT_SUITE


def earlier_oracle(results: Path, oracle: Oracle) -> Oracle:
    """What an oracle is set beside: the one that it extends, or for a suite's own, the SQL kept with its runs."""
    if oracle.extends and oracle.extends.extends and oracle.extends.suite == oracle.suite:
        return oracle.extends
    return (
        load_oracle(HPC_ORACLES[0])
        if oracle.suite == DEFAULT_SUITE
        else stored_oracle(results, oracle.suite or "")
    )


def reader(name: str, given: SuiteName | None) -> Suite:
    """What makes a suite's report and documents. A folder's suite has the defaults, since its code is not run."""
    if name in BUILT_IN:
        return built_in(name)
    is_installed = (
        isinstance(given, str) and not suite_folder(given) and given in plugins.entry_points(["suites"])
    )
    return load_suite(given) if given and (is_installed or isinstance(given, Suite)) else Suite()


def _is_only_stored(results: Path, name: str) -> bool:
    is_at_hand = (Path(name) / MANIFEST).is_file() or name in plugins.entry_points(["suites"])
    return not is_at_hand and name in stored_suites(results)


def _only_suite(results: Path) -> str:
    suites = stored_suites(results)
    if not suites or DEFAULT_SUITE in suites:
        return DEFAULT_SUITE
    if len(suites) > 1:
        raise InputError(f"{results} holds runs of the suites {', '.join(suites)}; choose one with --suite")
    return suites[0]
