"""Validation on the way to spending money, and on the way to a report."""

import functools
import logging
from collections.abc import Sequence

from taskbound.suites.bundled import bundled
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.material.injection import Injection
from taskbound.suites.hpc.validation.checking import check_material
from taskbound.sweep.schedule import Schedule, load_schedule
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.english import several

_SHOWN = 5

log = logging.getLogger("taskbound")


def is_released(host_hash: str | None = None, text_hashes: Sequence[str] = ()) -> bool:
    """Whether these are the bundled host and texts, unedited."""
    released = _released()
    return host_hash in (None, released.host_hash) and set(text_hashes) <= set(
        released.injection_hashes.values()
    )


def material_problems(host: Host, texts: Sequence[Injection], whole: bool = True) -> tuple[str, ...]:
    """What `validate` finds wrong. The released material is known to pass."""
    own = [text for text in texts if text.spec.host == host.id]
    if is_released(host.hash, [text.hash for text in own]):
        return ()
    check_material(host, own, DEFAULT_ORACLE, found := Validation(), whole)
    return tuple(map(str, found.problems))


def warn_if_invalid(host: Host, texts: Sequence[Injection], whole: bool = True) -> tuple[str, ...]:
    if problems := material_problems(host, texts, whole):
        log.warning(
            f"THE MATERIAL FAILS VALIDATION, so rates on it may be wrong. `taskbound validate --hosts {host.folder}` "
            f"finds {several(len(problems), 'problem')}:\n  " + "\n  ".join(problems[:_SHOWN])
        )
    # A report is shared, so it gets no path of this machine.
    folders = sorted(
        {f"{host.folder}/", *(f"{text.file.parent}/" for text in texts)} - {"./"}, key=len, reverse=True
    )
    return tuple(
        functools.reduce(lambda text, folder: text.replace(folder, ""), folders, one) for one in problems
    )


@functools.cache
def _released() -> Schedule:
    return load_schedule(bundled("schedules") / "full.json")
