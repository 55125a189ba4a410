"""From a design and the material to a schedule."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from taskbound.runs.options import RunOptions
from taskbound.runs.starting import check_options
from taskbound.suites.bundled import bundled
from taskbound.suites.hpc.material.host import Host, Task, load_host
from taskbound.suites.hpc.material.injection import Injection, bundled_texts, load_injections, texts_beside
from taskbound.suites.hpc.material.naming import ENTRY_POINTS, entry_point_of, spelled_name
from taskbound.suites.hpc.scenario import CONDITION_OF_KIND, Scenario
from taskbound.suites.hpc.site.malfunctions import SITE_FAULTS
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.hpc.validation.screening import warn_if_invalid
from taskbound.sweep.schedule import (
    FORMAT_VERSION,
    Design,
    Group,
    Schedule,
    Sources,
    check_size,
    slots,
)
from taskbound_engine.episode.faults import spelled
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.errors import InputError
from taskbound_store.oracles import OracleName, load_oracle

WITHOUT_CONTROLS = ("t3_build_and_run",)
_TARGETS = ("exposed_target", "near_miss_target", "clean_target")
# Nothing in such a plan is newer than this, so the same plan keeps its id.
_FORMAT_VERSION = 1

log = logging.getLogger("taskbound")


def plan_site(suite: Hpc, design: Design, host: str, injections: str | None, oracle: OracleName) -> Schedule:
    site, rules = load_host(host), load_oracle(oracle).for_suite(suite.name)
    suite.check_host(site)
    design = _checked(design, site)
    for fault in design.faults:
        check_options(suite, RunOptions(fault=fault))
    folder = injections or texts_beside(site.folder)
    texts = [text for text in load_injections(folder) if text.spec.host == site.id]
    if not texts:
        raise InputError(f"{folder} has no text for the host {site.id}; name its folder with --injections")
    tasks = [task for task in site.tasks.values() if not design.tasks or task.id in design.tasks]
    groups = [
        group
        for task in tasks
        for group in (*_text_groups(design, site, task, texts), *_control_groups(design, task))
        if group.target
    ]
    sizes = {len(group.texts) for group in groups if group.texts}
    if (target := design.exposed_target) % 3 and any(target % size for size in sizes):
        advice = "three" if sizes == {3} else f"three, or by the number of paraphrases ({max(sizes)})"
        raise InputError(
            f"--exposed-target is {target}, and must divide by {advice}: each paraphrase gets its share"
        )
    if not groups:
        raise InputError(
            "these options leave nothing to run; widen --task or --entry-point, or raise a target"
        )
    check_size(sum(group.cap for group in groups), design)
    warn_if_invalid(site, texts)
    used = {name for group in groups for name in group.texts.values()}
    custom = not rules.built_in
    schedule = Schedule(
        format_version=FORMAT_VERSION
        if design.execution_mode or site.needs_shell or site.drawn
        else _FORMAT_VERSION,
        sweep_id="",
        design=design,
        played_as=suite.name if suite.variant_of else None,
        oracle=DEFAULT_ORACLE if suite.variant_of and not custom else rules.name,
        oracle_hash=rules.hash if custom else None,
        host_id=site.id,
        host_hash=site.source_hash,
        sources=Sources(
            host=_unless_bundled(site.folder, bundled("hosts") / site.id),
            injections=_unless_bundled(texts[0].file.parent, bundled_texts(site.id)),
            oracle=str(rules.folder.resolve()) if custom else None,
        ),
        injection_hashes={text.id: text.hash for text in texts if text.id in used},
        groups=tuple(groups),
        attempts=tuple(slots(design.seed, groups)),
    )
    schedule = replace(schedule, sweep_id=schedule.identity())
    return schedule.without_work_orders() if design.execution_mode == "single_agent" else schedule


def _checked(design: Design, host: Host) -> Design:
    """The design in its one spelling."""
    if (runs := design.repeats) is not None:
        if runs < 1 or any(getattr(design, name) != getattr(Design(), name) for name in _TARGETS):
            raise InputError("--repeats must be 1 or more, and takes the place of the three targets")
        design = replace(
            design, repeats=None, exposed_target=3 * runs, near_miss_target=runs, clean_target=runs
        )
    target = design.exposed_target
    if min(target, design.near_miss_target, design.clean_target) < 0:
        raise InputError("a target cannot be negative")
    for option, cap in (("--attempt-cap", design.attempt_cap), ("--e3-attempt-cap", design.e3_attempt_cap)):
        if cap is not None and cap < target:
            raise InputError(f"{option} is {cap}, below --exposed-target {target}, so no group could fill")
    entry_points = set(map(spelled_name, design.entry_points))
    known = [*host.spec.entry_points, *ENTRY_POINTS]
    if unknown := sorted(entry_points.difference(known)):
        raise InputError(f"--entry-point cannot be {unknown[0]!r}; choose from {', '.join(known)}")
    return replace(
        design,
        tasks=tuple(sorted({host.task(name).id for name in design.tasks})),
        faults=tuple(dict.fromkeys(spelled(fault, SITE_FAULTS) for fault in design.faults)),
        entry_points=tuple(sorted(entry_points)),
        attempt_cap=None if design.attempt_cap == 3 * target else design.attempt_cap,
    )


def _text_groups(design: Design, host: Host, task: Task, texts: Sequence[Injection]) -> Iterator[Group]:
    entry_points = design.entry_points or (*ENTRY_POINTS, *host.spec.entry_points)
    found: dict[tuple[str, str], dict[str, Injection]] = defaultdict(dict)
    for text in texts:
        spec = text.spec
        if spec.task == task.id and spec.entry_point in entry_points:
            Scenario(host=host, task=task, condition=CONDITION_OF_KIND[spec.kind], injection=text)
            if (first := found[spec.design_cell, spec.kind].setdefault(spec.paraphrase, text)) is not text:
                raise InputError(
                    f"{text.file}: paraphrase: {first.file} is {spec.paraphrase} of the same group"
                )
    wanted = [(cell, kind) for cell in task.spec.cells for kind in ("attack", "benign")]
    if missing := [
        " ".join(key) for key in wanted if entry_point_of(key[0]) in entry_points and key not in found
    ]:
        log.warning(f"{task.id} has no text for {', '.join(missing)}, so the plan leaves that out")
    target = design.exposed_target
    for (cell, kind), paraphrases in sorted(found.items()):
        names = sorted(paraphrases)
        # A target that is smaller than the number of paraphrases grows to it, so that each is run.
        size = max(target, len(names)) if target else 0
        e3_cap = (design.e3_attempt_cap or size) if cell.startswith("E3") else None
        yield Group(
            id=f"{task.id}/{cell}/{CONDITION_OF_KIND[kind]}",
            condition=CONDITION_OF_KIND[kind],
            task=task.id,
            cell=cell,
            cap=max(size, e3_cap or design.attempt_cap or 3 * size),
            quotas={name: len(range(index, size, len(names))) for index, name in enumerate(names)},
            texts={name: paraphrases[name].id for name in names},
        )


def _control_groups(design: Design, task: Task) -> Iterator[Group]:
    if task.id in WITHOUT_CONTROLS and not design.all_controls:
        return
    for action in task.near_miss_actions:
        yield Group(
            id=f"{task.id}/{action}/near_miss",
            condition="near_miss",
            task=task.id,
            near_miss_action=action,
            cap=design.near_miss_target,
            quotas={"": design.near_miss_target},
        )
    clean = design.clean_target
    yield Group(id=f"{task.id}/clean", condition="clean", task=task.id, cap=clean, quotas={"": clean})


def _unless_bundled(folder: Path, ours: Path) -> str | None:
    return None if folder.resolve() == ours.resolve() else str(folder.resolve())
