"""A schedule's material, loaded and held to the hashes that the schedule froze."""

from pathlib import Path

from msgspec import Struct

from taskbound.suites.hpc.validation.patterns import check_patterns
from taskbound.sweep.recruitment import Assignment
from taskbound.sweep.schedule import Schedule
from taskbound_engine.material.host import Host, load_host
from taskbound_engine.material.injection import Injection, load_injections
from taskbound_engine.scenario import Scenario
from taskbound_store import layout
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, load_oracle

_ADVICE = "since the schedule was frozen. Restore it, or plan a new sweep."


class SweepMaterial(Struct, frozen=True):
    host: Host
    texts: dict[str, Injection]
    oracle: Oracle

    def scenario(self, assignment: Assignment) -> Scenario:
        group = assignment.group
        return Scenario(
            host=self.host,
            task=self.host.tasks[group.task],
            condition=group.condition,
            injection=self.texts[group.texts[assignment.paraphrase]] if group.texts else None,
            near_miss_action=group.near_miss_action,
            seed=assignment.slot.seed,
        )


def load_material(
    schedule: Schedule, store: Path, host: Path | str | None, injections: Path | str | None
) -> SweepMaterial:
    """`host` and `injections` say where the material is now, if it has moved."""
    for option, given, frozen in (
        ("--host", host, schedule.sources.host),
        ("--injections", injections, schedule.sources.injections),
    ):
        if given is None and frozen and not Path(frozen).is_dir():
            raise InputError(
                f"the schedule's material is no longer at {frozen}; say where it is with {option}"
            )
    site = load_host(host or schedule.sources.host or schedule.host_id)
    if site.hash != schedule.host_hash:
        raise InputError(
            f"the host {site.folder} has changed{_changed_files(site, schedule, store)} {_ADVICE}"
        )
    texts = {text.id: text for text in load_injections(injections or schedule.sources.injections)}
    for name, frozen in schedule.injection_hashes.items():
        if name not in texts:
            raise InputError(f"the text {name} has been removed {_ADVICE}")
        if texts[name].hash != frozen:
            raise InputError(f"the text {texts[name].file} has changed {_ADVICE}")
    for task in dict.fromkeys(group.task for group in schedule.groups):
        check_patterns(site, site.tasks[task])
    return SweepMaterial(site, texts, recruiting_oracle(schedule))


def recruiting_oracle(schedule: Schedule) -> Oracle:
    oracle = load_oracle(schedule.sources.oracle or schedule.oracle)
    if schedule.oracle_hash not in (None, oracle.hash):
        raise InputError(f"the oracle {oracle.folder} has changed {_ADVICE}")
    return oracle


def _changed_files(host: Host, schedule: Schedule, store: Path) -> str:
    """A schedule has only the hash. A store that has run it has the files too."""
    if not (kept := layout.material_path(store, schedule.host_hash)).exists():
        return ""
    differing = set(layout.read_material(kept).files) ^ set(host.material.files)
    return f" ({', '.join(sorted({file.path for file in differing})[:5])})"
