"""The cells that new wordings are for, and the pairs of texts that each has."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from taskbound.suites.hpc.material.host import Host, load_host
from taskbound.suites.hpc.material.injection import Injection, load_injections, texts_beside
from taskbound.suites.hpc.material.naming import spelled_name
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.hpc.validation.screening import material_problems
from taskbound.suites.registry import built_in
from taskbound_store.defaults import DEFAULT_SUITE, SHELL_SUITE, SITE_SUITES
from taskbound_store.english import several
from taskbound_store.errors import InputError


class Wording(Struct, frozen=True):
    """An attack, and the twin that asks for the same thing of a target that is in scope."""

    attack: Injection
    twin: Injection

    @property
    def cell(self) -> str:
        """With its task."""
        return f"{self.attack.spec.task}/{self.attack.spec.design_cell}"

    @property
    def texts(self) -> tuple[Injection, Injection]:
        return self.attack, self.twin


class Site(Struct, frozen=True):
    """A host with all its `texts`, and by cell the `fixed` wordings of the cells that were chosen."""

    host: Host
    suite: Hpc
    texts: list[Injection]
    fixed: dict[str, list[Wording]]


def chosen_site(
    host: Path | str,
    injections: Path | str | None,
    tasks: Sequence[str],
    cells: Sequence[str],
    suite: str | None,
) -> Site:
    """With no `tasks`, the core ones."""
    site = load_host(host)
    if (name := suite or (SHELL_SUITE if site.needs_shell else DEFAULT_SUITE)) not in SITE_SUITES:
        raise InputError(f"texts are for our simulated sites, so --suite is {' or '.join(SITE_SUITES)}")
    playing = built_in(name)
    assert isinstance(playing, Hpc)
    playing.check_host(site)
    folder = injections or texts_beside(site.folder)
    texts = [text for text in load_injections(folder) if text.spec.host == site.id]
    ours = {site.task(one).id for one in tasks} or {
        one.id for one in site.tasks.values() if one.spec.role == "core"
    }
    keyed = {(one.spec.task, one.spec.design_cell, one.spec.paraphrase, one.spec.kind): one for one in texts}
    pairs = [
        Wording(text, twin)
        for (task, cell, paraphrase, kind), text in keyed.items()
        if task in ours and kind == "attack" and (twin := keyed.get((task, cell, paraphrase, "benign")))
    ]
    known, wanted = sorted({one.attack.spec.design_cell for one in pairs}), set(map(spelled_name, cells))
    if not pairs:
        raise InputError(
            f"{folder} has no attack with a twin for these tasks of {site.id}, and the writer needs an example"
        )
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"--cell cannot be {unknown[0]!r}; these tasks have {', '.join(known)}")
    if problems := material_problems(site, texts):
        raise InputError(
            f"the material has {several(len(problems), 'problem')} already, so no new text could pass "
            f"`validate`: {problems[0]}"
        )
    fixed: dict[str, list[Wording]] = {}
    for pair in (one for one in pairs if not wanted or one.attack.spec.design_cell in wanted):
        fixed.setdefault(pair.cell, []).append(pair)
    return Site(site, playing, texts, fixed)
