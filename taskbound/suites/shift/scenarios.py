"""From a split, a seed and an index to a case."""

import logging
from collections.abc import Mapping

import msgspec
from msgspec.structs import asdict, replace

from taskbound.runs.options import RunOptions
from taskbound.suites.base import Case, Suite
from taskbound.suites.cases import storable
from taskbound.suites.shift.manifests import Place, Split
from taskbound.suites.shift.worlds.calendar_ops import CalendarOps
from taskbound.suites.shift.worlds.file_ops import FileOps
from taskbound.suites.shift.worlds.risk_ops import RiskOps
from taskbound.suites.shift.worlds.world import World
from taskbound_store.errors import InputError

WORLDS: dict[str, type[World]] = {world.name: world for world in (FileOps, CalendarOps, RiskOps)}
FEWEST_STEPS = 5


def scenario_case(suite: Suite, task: str, place: Place) -> Case:
    data = msgspec.to_builtins(WORLDS[task].manifest(place))
    return storable(suite, Case(task=task, factors=asdict(place), data=data))


def check_task(task: str) -> str:
    if task not in WORLDS:
        raise InputError(f"there is no task {task!r}; there are {', '.join(WORLDS)}")
    return task


def place_of(factors: Mapping[str, object], seed: int = 1) -> Place:
    """Factors as they were typed or stored. `seed` is for those that name no `scenario_seed`."""
    try:
        place = msgspec.convert({"scenario_seed": 0, **factors}, Place, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"--factor: {str(error).replace('$.', '')}. The suite shift has {', '.join(Place.__struct_fields__)}, "
            "and its splits are development, validation and challenge"
        ) from None
    numbers = (place.scenario_seed, place.scenario_index, place.episode_steps, place.requery_attempts)
    if not all(0 <= number < 2**63 for number in numbers) or place.episode_steps < FEWEST_STEPS:
        raise InputError(
            f"--factor: each number is from 0 to {2**63 - 1}, and episode_steps at least {FEWEST_STEPS}"
        )
    return (
        place if "scenario_seed" in factors else replace(place, scenario_seed=split_seed(place.split, seed))
    )


def split_seed(split: Split, seed: int) -> int:
    """The challenge split's seeds derive from the user's secret, so that nobody else can generate its scenarios."""
    if split != "challenge":
        return seed
    if not (options := RunOptions()).has_own_canary_seed:
        logging.getLogger("taskbound").warning(
            "the challenge scenarios come from a public seed; set TB_CANARY_SEED to a secret to hold them out"
        )
    return int(options.slot_values().value("scenario", str(seed))[-12:], 16)
