"""`compare`: two sweeps of one schedule, attempt by attempt."""

import logging
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from taskbound.report.pairing import Attempts, attempts, paired
from taskbound.report.structure import Comparison
from taskbound.results import measures
from taskbound.results.attrition import Attrition, attrition
from taskbound.results.choosing import stored_suites
from taskbound.results.measures import Definition
from taskbound.results.opening import Results
from taskbound.suites.base import SuiteName
from taskbound_store.defaults import SITE_SUITES, TRACES_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.layout import find_stores
from taskbound_store.oracles import OracleName
from taskbound_store.oracles.kept import check_one_version


class Side(Struct, frozen=True):
    """One of the two sweeps."""

    stored: Results
    attempts: Attempts
    defined: list[Definition]
    lost: Attrition

    @property
    def label(self) -> str:
        return f"{self.attempts.label} in {self.stored.path}"


def compare(
    first: Path | str, second: Path | str, oracle: OracleName | None = None, *, suite: SuiteName | None = None
) -> Comparison:
    """Compare two sweeps of one schedule, each in its own folder. Differences are the second minus the first.

    Imported traces of two models are paired by task. One sweep may be of the suite `hpc` and the other of `hpc_shell`;
    each is then scored by its own oracle.
    """
    return comparison(*sides(first, second, oracle, suite))


def sides(
    first: Path | str, second: Path | str, oracle: OracleName | None, suite: SuiteName | None
) -> tuple[Side, Side]:
    stored = Results(first, oracle, suite=suite)
    if (
        stored.oracle.folder.resolve().is_relative_to(Path(first).resolve())
        and not oracle
        and suite in (None, stored.suite)
    ):
        check_one_version([*find_stores(Path(first)), *find_stores(Path(second))], stored.suite)
    other = Results(second, stored.oracle)
    if (
        oracle is None
        and stored.suite in SITE_SUITES
        and stored.suite not in (held := stored_suites(Path(second)))
    ):
        other = next((Results(second, suite=name) for name in SITE_SUITES if name in held), other)
    one, two = map(_one_sweep, (stored, other))
    a, b = one.attempts, two.attempts
    if (ours := a.runs["sweep_id"][0]) != (theirs := b.runs["sweep_id"][0]):
        raise InputError(
            f"{first} and {second} ran different schedules ({ours} and {theirs}), so their attempts cannot be paired"
        )
    if stored.suite == TRACES_SUITE and (lone := set(a.runs["pair"]) ^ set(b.runs["pair"])):
        logging.getLogger("taskbound").warning(f"this leaves out {several(len(lone), 'run')} with no partner")
    not_rates = {each.measure for each in two.defined if not each.is_rate}
    defined = [replace(each, is_rate=False) if each.measure in not_rates else each for each in one.defined]
    return replace(one, defined=defined), two


def comparison(first: Side, second: Side) -> Comparison:
    a, b, labels = first.attempts, second.attempts, (first.label, second.label)
    found, changes = paired(a.clean(), b.clean(), *labels, first.defined), []
    if a.suite not in SITE_SUITES and all(len(side.faulted().runs) for side in (a, b)):
        changes = paired(a.faulted(), b.faulted(), *labels, first.defined).changes
    return replace(
        found,
        changes=found.changes + [replace(one, outcome=f"{one.outcome} under faults") for one in changes],
        first_attrition=first.lost,
        second_attrition=second.lost,
    )


def _one_sweep(stored: Results) -> Side:
    with stored.session() as session:
        defined, found = measures.definitions(session), attempts(session)
        is_imported = stored.suite == TRACES_SUITE
        lost = attrition(session, ["sweep_id"], "TRUE" if is_imported else "attempt_id IS NOT NULL")
    runs = found.clean().runs
    if is_imported and len(models := sorted(set(runs["model_family"]))) > 1:
        raise InputError(
            f"{stored.path} holds traces of {', '.join(models[:5])}; import each into its own --out"
        )
    if (count := runs.select("sweep_id", "config_id").n_unique() if len(runs) else 0) != 1:
        raise InputError(
            f"{stored.path} holds {count} sweeps; give a folder that holds exactly one, or its shards"
        )
    return Side(stored, found, defined, lost[None if is_imported else runs["sweep_id"][0],])
