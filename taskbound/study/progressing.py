"""How far a study has got, and what it has cost."""

from pathlib import Path

from msgspec import Struct

from taskbound.report.structure import StudyArm
from taskbound.study.arm_grid import Levels, all_sweeps, stores_in
from taskbound.study.registration import registration_of
from taskbound.study.study_file import Study, load_study
from taskbound.sweep.status import SweepStatus, find_sweeps, statuses
from taskbound_store.errors import InputError


class ArmStatus(Struct, frozen=True):
    """There is no `sweep` until the arm has begun."""

    arm: StudyArm
    sweep: SweepStatus | None

    @property
    def state(self) -> str:
        if self.sweep is None:
            return "not begun"
        return "running" if self.sweep.running else "complete" if self.sweep.complete else "stopped"


class StudyStatus(Struct, frozen=True, kw_only=True):
    """A study's arms. Its `spend` includes that of any arm which has since been taken out of the file."""

    registration: str | None
    arms: list[ArmStatus]
    spend: float
    ceiling: float | None

    @property
    def complete(self) -> bool:
        return all(arm.sweep and arm.sweep.complete for arm in self.arms)


def study_status(file: Path | str | Study) -> StudyStatus:
    """Tell how far each arm of a study has got. It works while the study runs."""
    study = load_study(file)
    arms = [
        ArmStatus(arm.named(study), arm_status(study, arm, with_attrition=True)) for arm in all_sweeps(study)
    ]
    registration = registration_of(study)
    return StudyStatus(
        registration=registration.hash if registration else None,
        arms=arms,
        spend=sum(arm.sweep.spend or 0 for arm in arms if arm.sweep)
        + sum(map(spent_in, other_stores(study))),
        ceiling=study.keys.ceiling,
    )


def arm_status(study: Study, arm: Levels, with_attrition: bool = False) -> SweepStatus | None:
    folder = arm.folder(study)
    if not folder.is_dir() or not (sweeps := find_sweeps(folder, arm.suite)):
        return None
    if len(sweeps) > 1:
        raise InputError(
            f"{folder} holds {len(sweeps)} sweeps, and an arm is one; move the others out of the study"
        )
    return statuses(folder, arm.suite, with_attrition)[0]


def other_stores(study: Study) -> list[Path]:
    """Those in the study's folder that belong to none of its arms."""
    ours = {arm.folder(study) for arm in all_sweeps(study)}
    return [store for store in stores_in(study.out) if not {store, store.parent} & ours]


def spent_in(store: Path) -> float:
    return sum(one.spend or 0 for one in statuses(store, None)) if find_sweeps(store) else 0
