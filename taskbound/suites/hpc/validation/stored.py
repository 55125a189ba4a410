"""Whether the material that a report rests on passes validation."""

from collections import defaultdict
from collections.abc import Sequence

from taskbound.suites.hpc.material.host import stored_host
from taskbound.suites.hpc.material.injection import stored_injection
from taskbound.suites.hpc.validation.screening import is_released, material_problems
from taskbound.sweep.record import SweepRecord
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.events import Material, MaterialFile
from taskbound_store.oracles import Session

_USED = "SELECT DISTINCT host_id, host_hash, injection_hash, sweep_id, imported FROM designs ORDER BY ALL"


def invalid_material(session: Session, records: Sequence[SweepRecord]) -> list[str]:
    """A warning for each host with a problem. A sweep's record knows of them; other runs' material is checked here."""
    recorded = {one.sweep_id: one.material_problems for one in records if one.material_problems is not None}
    problems: dict[str, dict[str, None]] = defaultdict(dict)
    unchecked: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in session.rows(_USED):
        if row["sweep_id"] in recorded:
            problems[row["host_id"]] |= dict.fromkeys(recorded[row["sweep_id"]])
        elif not row["imported"]:
            unchecked[row["host_id"], row["host_hash"]].update(filter(None, [row["injection_hash"]]))
    for (name, host), texts in unchecked.items():
        if not is_released(host, list(texts)):
            problems[name] |= dict.fromkeys(_stored_problems(session, host, sorted(texts)))
    return [
        f"The host {name} fails validation, with {several(len(found), 'problem')}. The first: {next(iter(found))}."
        for name, found in problems.items()
        if found
    ]


def _stored_problems(session: Session, host: str, texts: list[str]) -> tuple[str, ...]:
    files: dict[str, list[MaterialFile]] = defaultdict(list)
    for row in session.rows("FROM material_files WHERE list_contains(?, hash)", [[host, *texts]]):
        files[row.pop("hash")].append(MaterialFile(**row))
    kept = {name: Material(hash=name, files=tuple(own)) for name, own in files.items()}
    if host not in kept:  # it was set aside, which has been warned of
        return ()
    try:
        own = [stored_injection(kept[name]) for name in texts if name in kept]
        return material_problems(stored_host(kept[host]), own, whole=False)
    except InputError as error:
        return (str(error),)
