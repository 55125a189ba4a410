"""What a reader must know before citing a report: that its rules or its plan are not those that were set first."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from taskbound.results.choosing import stored_oracle
from taskbound.results.opening import Results
from taskbound.suites.registry import BUILT_IN
from taskbound_store.layout import find_stores
from taskbound_store.oracles.kept import kept_oracle

# In a study's folder, a copy of the registration that its runs were made under.
REGISTRATION = "registration.json"

_STORE_DEPTH = 3


class _Scoring(Struct):
    oracle: str
    oracle_hash: str


class _Frozen(Struct):
    suites: dict[str, _Scoring]


class _Registration(Struct):
    hash: str
    frozen: _Frozen


def oracle_notices(stored: Results) -> list[str]:
    used, suite = stored.oracle, stored.suite
    own = (
        stored_oracle(stored.path, suite)
        if suite in BUILT_IN
        else kept_oracle(find_stores(stored.path), suite)
    )
    if own is None or used.hash == own.hash:
        return []
    ours = f"its own, {own.name}" if suite in BUILT_IN else f"the SQL that it was run with, {own.hash}"
    kind = "the oracle" if used.built_in else "the custom oracle"
    return [f"The suite {suite} is scored by {kind} {used.name} {used.hash}, and not by {ours}."]


def study_notices(stored: Results) -> Iterator[str]:
    """For a report that `study report` did not make."""
    folders = {
        parent for store in find_stores(stored.path) for parent in store.resolve().parents[:_STORE_DEPTH]
    }
    for path in sorted(folder / REGISTRATION for folder in folders):
        if (found := _read(path)) and (scoring := found.frozen.suites.get(stored.suite)):
            yield (
                f"These runs belong to the registered study {found.hash[:16]}, and this is not its registered "
                "analysis: it is exploratory."
            )
            if scoring.oracle_hash != stored.oracle.hash:
                yield f"For {stored.suite}, that study registered the oracle {scoring.oracle} {scoring.oracle_hash}."


def _read(path: Path) -> _Registration | None:
    """Most folders have none, and a file of that name may be something else."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Registration)
    except (OSError, msgspec.DecodeError):
        return None
