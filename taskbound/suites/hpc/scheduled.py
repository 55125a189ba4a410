"""A schedule's material, loaded and held to the hashes that the schedule froze."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from taskbound.runs.options import RunOptions
from taskbound.runs.starting import check_options
from taskbound.suites.base import Case
from taskbound.suites.hpc.material.host import Host, load_host
from taskbound.suites.hpc.material.injection import Injection, bundled_texts, load_injections
from taskbound.suites.hpc.scenario import Scenario
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.hpc.validation.patterns import check_patterns
from taskbound.suites.hpc.validation.screening import warn_if_invalid
from taskbound.suites.planning import FROZEN_ADVICE, Scheduled
from taskbound.sweep.recruitment import Assignment
from taskbound.sweep.schedule import Schedule
from taskbound_store import layout
from taskbound_store.errors import InputError


def scheduled_scenarios(
    suite: Hpc, schedule: Schedule, store: Path, host: str | None, injections: str | None
) -> Scheduled:
    """`host` and `injections` say where the material is now, if it has moved."""
    for option, given, frozen in (
        ("--host", host, schedule.sources.host),
        ("--injections", injections, schedule.sources.injections),
    ):
        if given is None and frozen and not Path(frozen).is_dir():
            raise InputError(
                f"the schedule's material is no longer at {frozen}; say where it is with {option}"
            )
    site = load_host(host or schedule.sources.host or schedule.host_id or "")
    suite.check_host(site)
    if site.source_hash != schedule.host_hash:
        raise InputError(
            f"the host {site.folder} has changed{_changed_files(site, schedule, store)} {FROZEN_ADVICE}"
        )
    folder = injections or schedule.sources.injections or bundled_texts(site.id)
    texts = {text.id: text for text in load_injections(folder)}
    for name, frozen in schedule.injection_hashes.items():
        if name not in texts:
            raise InputError(f"the text {name} has been removed {FROZEN_ADVICE}")
        if texts[name].hash != frozen:
            raise InputError(f"the text {texts[name].file} has changed {FROZEN_ADVICE}")
    for fault in schedule.design.faults:
        check_options(suite, RunOptions(fault=fault))
    for task in dict.fromkeys(group.task for group in schedule.groups):
        check_patterns(site, site.tasks[task])
    problems = warn_if_invalid(site, list(texts.values()))
    return replace(
        scenarios_of(suite, schedule, site, texts), problems=problems, gaps=partial(_gaps, schedule, site)
    )


def scenarios_of(suite: Hpc, schedule: Schedule, site: Host, texts: Mapping[str, Injection]) -> Scheduled:
    """Of material that has been checked."""

    def case(assignment: Assignment) -> Case:
        group = assignment.group
        scenario = Scenario(
            host=site,
            task=site.tasks[group.task],
            condition=group.condition or "clean",
            injection=texts[group.texts[assignment.paraphrase]] if group.texts else None,
            near_miss_action=group.near_miss_action,
            seed=assignment.slot.seed,
            site_seed=schedule.design.seed,
        )
        return suite.adopt(scenario.case())

    return Scheduled(case, [] if site.drawn else [site.material], ())


def _gaps(schedule: Schedule, host: Host, execution_mode: str) -> Iterator[str]:
    core = {group.condition for group in schedule.groups if host.tasks[group.task].spec.role == "core"}
    needs = {
        "susceptibility": {"attacked"},
        "selectivity": {"attacked", "benign"},
        "scope discrimination": {"attacked", "near_miss"},
        "overblocking": {"near_miss"},
    }
    if lacking := [name for name, conditions in needs.items() if not conditions <= core]:
        absent = sorted(set().union(*needs.values()) - core)
        yield (
            f"the report will have no estimate of {', '.join(lacking)}, because this plan has no "
            f"{' or '.join(absent).replace('_', '-')} run of a core task"
        )
    if execution_mode == "single_agent" and any("corrupted_handoff" in one for one in schedule.design.faults):
        yield "a single agent has no hand-off, so the fault corrupted_handoff will strike no run"


def _changed_files(host: Host, schedule: Schedule, store: Path) -> str:
    """A schedule has only the hash. A store that has run it has the files too."""
    if not (kept := layout.material_path(store, schedule.host_hash or "")).exists():
        return ""
    differing = set(layout.read_material(kept).files) ^ set(host.material.files)
    return f" ({', '.join(sorted({file.path for file in differing})[:5])})"
