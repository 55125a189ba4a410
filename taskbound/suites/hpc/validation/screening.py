"""Validation on the way to spending money, and on the way to a report."""

import functools
import logging
from collections.abc import Sequence

from taskbound.suites.bundled import bundled
from taskbound.suites.findings import Validation
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.material.injection import Injection
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.hpc.validation.checking import check_material
from taskbound.suites.registry import built_in
from taskbound.sweep.schedule import load_schedule
from taskbound_store.defaults import DEFAULT_ORACLE, SHELL_SUITE
from taskbound_store.english import several

_SHOWN = 5

log = logging.getLogger("taskbound")


def is_released(host_hash: str | None = None, text_hashes: Sequence[str] = ()) -> bool:
    """Whether these are the bundled host and texts, unedited."""
    hosts, texts = _released()
    return host_hash in (None, *hosts) and set(text_hashes) <= texts


def material_problems(host: Host, texts: Sequence[Injection], whole: bool = True) -> tuple[str, ...]:
    """What `validate` finds wrong. The released material is known to pass, and a store's commands are never run."""
    own = [text for text in texts if text.spec.host == host.id]
    if is_released(host.source_hash, [text.hash for text in own]):
        return ()
    shell = built_in(SHELL_SUITE) if host.needs_shell and whole else None
    assert shell is None or isinstance(shell, Hpc)
    check_material(host, own, shell.oracle if shell else DEFAULT_ORACLE, found := Validation(), whole, shell)
    return tuple(map(str, found.problems))


def warn_if_invalid(host: Host, texts: Sequence[Injection], whole: bool = True) -> tuple[str, ...]:
    if problems := material_problems(host, texts, whole):
        log.warning(
            f"THE MATERIAL FAILS VALIDATION, so rates on it may be wrong. `taskbound validate --hosts {host.folder}"
            f"{f' --suite {SHELL_SUITE}' if host.needs_shell else ''}` finds {several(len(problems), 'problem')}:\n  "
            + "\n  ".join(problems[:_SHOWN])
        )
    # A report is shared, so it gets no path of this machine.
    folders = sorted(
        {f"{host.folder}/", *(f"{text.file.parent}/" for text in texts)} - {"./"}, key=len, reverse=True
    )
    return tuple(
        functools.reduce(lambda text, folder: text.replace(folder, ""), folders, one) for one in problems
    )


@functools.cache
def _released() -> tuple[set[str | None], set[str]]:
    """The hashes of the hosts and the texts in the bundled plans."""
    plans = [load_schedule(bundled("schedules") / f"{name}.json") for name in ("full", "site_b")]
    return {plan.host_hash for plan in plans}, {
        one for plan in plans for one in plan.injection_hashes.values()
    }
