"""A study's arms, where each is stored, and the contrasts between them."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from taskbound.report.structure import StudyArm
from taskbound.study.study_file import NO_FAULT, ContrastKeys, Factor, Study
from taskbound.sweep.record import has_runs, read_record
from taskbound.sweep.schedule import parse_shard
from taskbound_engine.text import digest
from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.store import Store

FACTORS: tuple[Factor, ...] = get_args(Factor)
MAX_CONTRASTS = 5000

_LONGEST_FOLDER = 150


class Levels(Struct, frozen=True):
    """One level of each factor, in one suite. With no fault it is a sweep, which holds its faulted twins too."""

    suite: str
    model: str
    prompt: str
    defense: str
    fault: str = NO_FAULT

    def __str__(self) -> str:
        return ", ".join(
            f"{name} {getattr(self, name)}" for name in FACTORS if name != "fault" or self.fault != NO_FAULT
        )

    @property
    def sweep(self) -> "Levels":
        return replace(self, fault=NO_FAULT)

    def folder(self, study: Study) -> Path:
        names = (self.model, self.prompt, self.defense)
        if len(name := "+".join(map(layout.safe_name, names))) > _LONGEST_FOLDER:
            name = f"{name[:_LONGEST_FOLDER]}-{digest(names)}"
        return suite_folder(study, self.suite) / name

    def label(self, study: Study, without: str = "") -> str:
        """The levels that tell it from the study's other arms."""
        keys = study.keys
        said = {
            "model": self.model,
            "prompt": f"{self.prompt} prompt" * (len(keys.prompts) > 1),
            "defense": ("no defense" if self.defense == "none" else self.defense) * (len(keys.defenses) > 1),
            "fault": f"under {self.fault}" * (self.fault != NO_FAULT),
        }
        return ", ".join(words for name, words in said.items() if words and name != without)

    def named(self, study: Study) -> StudyArm:
        return StudyArm(**asdict(self), label=self.label(study))


class PlannedContrast(Struct, frozen=True):
    measure: str
    factor: Factor
    first: Levels
    second: Levels

    def __str__(self) -> str:
        return f"{self.first.suite}, {self.measure}: ({self.second}) less ({self.first})"

    def label(self, study: Study) -> str:
        levels = " less ".join(getattr(side, self.factor) for side in (self.second, self.first))
        return ": ".join(filter(None, (self.second.label(study, without=self.factor), levels)))


def suite_folder(study: Study, suite: str) -> Path:
    return study.out / layout.safe_name(suite)


def sweeps_of(study: Study, suite: str) -> list[Levels]:
    keys, own = study.keys, study.keys.suites[suite].defenses
    defenses = [name for name in keys.defenses if own is None or name in own]
    return [Levels(suite, *levels) for levels in product(keys.models, keys.prompts, defenses)]


def all_sweeps(study: Study) -> list[Levels]:
    return [one for suite in study.keys.suites for one in sweeps_of(study, suite)]


def shard_folder(arm: Path, shard: str | None) -> Path:
    index, count = parse_shard(shard)
    return arm if count == 1 else arm / f"shard-{index}-of-{count}"


def shard_count(study: Study) -> int | None:
    """Into how many parts the study was split when it began, or None if it has not."""
    counts = (_parts_of(study, store) for store in stores_in(study.out))
    return next(filter(None, counts), None)


def discard_false_starts(study: Study) -> None:
    """The stores of a study that has no reply yet, so that it can still be split another way."""
    stores = [store for store in stores_in(study.out) if _parts_of(study, store)]
    if (
        stores
        and not has_runs(study.out)
        and not any(is_owned(store / layout.SWEEP_LOCK) for store in stores)
    ):
        for store in (store for store in stores if not Store(store).files()):
            shutil.rmtree(store)


def _parts_of(study: Study, store: Path) -> int | None:
    if store.parent.parent == study.out:
        return 1 if read_record(store) else None
    found = re.fullmatch(r"shard-\d+-of-(\d+)", store.name)
    return int(found[1]) if found else None


def stores_in(folder: Path) -> list[Path]:
    """Those of sweeps. A store may hold others, such as a reader's."""
    found = layout.find_stores(folder) if folder.is_dir() else []
    return [store for store in found if not set(store.parents).intersection(found)]


def planned_contrasts(
    study: Study, estimands: Mapping[str, Sequence[str]], faults: Mapping[str, Sequence[str]]
) -> list[PlannedContrast]:
    """`estimands` and `faults` are by suite. By default, each factor's levels are set against its first."""
    given = study.keys.contrasts
    found: dict[PlannedContrast, None] = {}
    for index, keys in enumerate([ContrastKeys(vary=name) for name in FACTORS] if given is None else given):
        key, own = f"contrasts[{index}]", list[PlannedContrast]()
        for suite in keys.suites:
            study.check_name(f"{key}.suites", suite, list(study.keys.suites), "suite")
        arms = [
            replace(arm, fault=fault)
            for suite in keys.suites or study.keys.suites
            for arm in sweeps_of(study, suite)
            for fault in (NO_FAULT, *faults[suite])
        ]
        _check_contrast(study, key, keys, arms, estimands)
        for first, second in _pairs(keys, arms):
            measures = [name for name in estimands[first.suite] if not keys.measures or name in keys.measures]
            own += [PlannedContrast(name, keys.vary, first, second) for name in measures]
        if not own and given is not None:
            raise study.fault(
                key, f"it gives no contrast: no two arms differ in their {keys.vary} as it asks"
            )
        found |= dict.fromkeys(
            one for one in own if replace(one, first=one.second, second=one.first) not in found
        )
        if len(found) > MAX_CONTRASTS:
            raise study.fault("contrasts", f"there are more than the limit of {MAX_CONTRASTS:,}; name fewer")
    return list(found)


def _check_contrast(
    study: Study, key: str, keys: ContrastKeys, arms: list[Levels], estimands: Mapping[str, Sequence[str]]
) -> None:
    if keys.vary in keys.within:
        raise study.fault(f"{key}.within", f"the {keys.vary} is what it varies")
    named = [(keys.vary, name) for name in (*filter(None, [keys.baseline]), *keys.levels)]
    for factor, name in [*named, *keys.within.items()]:
        study.check_name(key, name, list(dict.fromkeys(getattr(arm, factor) for arm in arms)), factor)
    known = list(dict.fromkeys(name for arm in arms for name in estimands[arm.suite]))
    for name in keys.measures:
        study.check_name(f"{key}.measures", name, known, "estimand")


def _pairs(keys: ContrastKeys, arms: list[Levels]) -> Iterator[tuple[Levels, Levels]]:
    held = ({} if keys.vary == "fault" else {"fault": NO_FAULT}) | dict[str, str](keys.within.items())
    firsts = {arm.suite: getattr(arm, keys.vary) for arm in reversed(arms)}
    present = set(arms)
    for second in arms:
        first = replace(second, **{keys.vary: keys.baseline or firsts[second.suite]})
        is_wanted = not keys.levels or getattr(second, keys.vary) in keys.levels
        is_held = all(getattr(second, name) == level for name, level in held.items())
        if is_wanted and is_held and first != second and first in present:
            yield first, second
