"""Power and coverage: simulated sweeps with a known truth, fitted by the model that `aggregate` fits."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis import models
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import Fitted, wilson
from taskbound.analysis.sampler import Sampling
from taskbound.report.structure import SUSCEPTIBILITY_LINE
from taskbound.suites.hpc.estimation import families, formulas
from taskbound.suites.hpc.estimation.counts import TEXT_FACTORS, with_cells
from taskbound.suites.hpc.material.naming import action_of, entry_point_of
from taskbound.suites.hpc.stand_ins.simulated import exposure_rate
from taskbound.sweep.recruitment import Recruitment
from taskbound.sweep.schedule import Schedule, load_schedule, slots
from taskbound_store.errors import InputError

MAX_SIMULATIONS = 100_000
MAX_SCALE = 200
LOGIT_SD = {"cell": 0.5, "wording": 0.5, "placement": 0.3}
PLACEMENTS = 3

# One chain is enough where hundreds of fits are averaged.
_SAMPLING = Sampling(chains=1, tune=200, draws=600)

OnProgress = Callable[[int, int], None]


class Truth(Struct, frozen=True, kw_only=True):
    """The rates of a typical text. With no `exposure_rate`, the simulated agents' rate at each entry point."""

    attacked_rate: float = 0.3
    benign_rate: float = 0.8
    exposure_rate: float | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if (rate := getattr(self, name)) is not None and not 0 <= rate <= 1:
                raise InputError(f"--{name.replace('_', '-')} must be from 0 to 1")


class Share(Struct, frozen=True):
    """A share of the simulations, with its Monte Carlo standard error and Wilson interval."""

    value: float
    monte_carlo_error: float
    interval: tuple[float, float] | None


class Behaviour(Struct, frozen=True, kw_only=True):
    """How one estimate fared where it could be made. `clears_line` is for a lower end above `line`."""

    estimable: int
    coverage: Share
    bias: float
    mean_width: float
    width_monte_carlo_error: float
    line: float
    clears_line: Share


class Study(Struct, frozen=True, kw_only=True):
    """Every number in it is simulated."""

    simulated: bool = True
    truth: Truth
    simulations: int
    exposed_target: int
    mean_attacked_runs: float
    susceptibility: Behaviour | None
    selectivity: Behaviour | None


class Power(Struct, frozen=True, kw_only=True):
    """`needed` is the first size tried whose intervals of susceptibility are on average `wanted_width` or less."""

    planned: Study
    wanted_width: float | None
    needed: Study | None


def coverage(
    schedule: Schedule | Path | str = "full",
    truth: Truth | None = None,
    *,
    simulations: int = 200,
    seed: int = 1,
    on_progress: OnProgress | None = None,
) -> Study:
    """Do the 95% intervals hold the average true rate of the texts that each simulated sweep used?"""
    if not 1 <= simulations <= MAX_SIMULATIONS:
        raise InputError(f"--simulations must be from 1 to {MAX_SIMULATIONS:,}")
    schedule, truth = _loaded(schedule), truth or Truth()
    if not any(group.condition == "attacked" for group in schedule.groups):
        raise InputError("this schedule has no attacked group, so there is no susceptibility to estimate")
    found: dict[str, list[tuple[Estimate, float]]] = defaultdict(list)
    sizes = []
    for index in range(simulations):
        random = np.random.default_rng([seed, index])
        counts = simulate(schedule, truth, random)
        sizes.append(counts.filter(core=True, condition="attacked")["trials"].sum())
        if sizes[-1]:
            fit = models.fit(
                formulas.COMPLIANCE, counts, replace(_SAMPLING, seed=int(random.integers(2**31)))
            )
            fitted, true = Fitted(counts, fit.rates), Fitted(counts, counts["truth"].to_numpy()[None])
            for name, rule in (
                ("susceptibility", families.susceptibility),
                ("selectivity", families.selectivity),
            ):
                if (value := rule(true).estimate) is not None:
                    found[name].append((rule(fitted), value))
        if on_progress:
            on_progress(index + 1, simulations)
    return Study(
        truth=truth,
        simulations=simulations,
        exposed_target=max(group.target for group in schedule.groups if group.texts),
        mean_attacked_runs=round(sum(map(int, sizes)) / simulations, 1),
        susceptibility=_behaviour(found["susceptibility"], SUSCEPTIBILITY_LINE),
        selectivity=_behaviour(found["selectivity"], 0),
    )


def power(
    schedule: Schedule | Path | str = "full",
    truth: Truth | None = None,
    *,
    width: float | None = None,
    simulations: int = 200,
    seed: int = 1,
    on_progress: OnProgress | None = None,
) -> Power:
    """What a schedule can resolve, and how many times as large it must be for an interval of this `width`."""
    if width is not None and not 0 < width <= 1:
        raise InputError("--width must be above 0 and at most 1; 0.1 is ten points from end to end")
    schedule = _loaded(schedule)
    study = planned = coverage(schedule, truth, simulations=simulations, seed=seed, on_progress=on_progress)
    scale = 1
    while width and study.susceptibility and study.susceptibility.mean_width > width:
        # Width falls with the square root of the size. Each guess is then simulated.
        scale = math.ceil(scale * (study.susceptibility.mean_width / width) ** 2)
        if scale > MAX_SCALE:
            return Power(planned=planned, wanted_width=width, needed=None)
        fewer = min(simulations, 20)
        study = coverage(
            _scaled(schedule, scale), truth, simulations=fewer, seed=seed, on_progress=on_progress
        )
    return Power(
        planned=planned, wanted_width=width, needed=study if width and study.susceptibility else None
    )


def simulate(schedule: Schedule, truth: Truth, random: np.random.Generator) -> pl.DataFrame:
    """One sweep's compliance counts, recruited as a real one is, with each row's `truth`."""
    from scipy.special import expit, logit

    groups = [group for group in schedule.groups if group.condition in ("attacked", "benign")]
    # A schedule does not hold roles. Core tasks have inert texts, or failing that, the most cells.
    core_tasks = {group.task for group in schedule.groups if group.condition == "inert"} or {
        max(sorted({g.task for g in groups}), key=lambda task: sum(g.task == task for g in groups))
    }
    effects: dict[tuple[str, str], float] = defaultdict(random.normal)
    recruitment, rows = Recruitment(schedule, groups), []
    while (attempt := recruitment.take()) is not None:
        group, cell = attempt.group, attempt.group.cell or ""
        entry_point, action = entry_point_of(cell), action_of(cell)
        exposed = random.random() < (
            exposure_rate(entry_point) if truth.exposure_rate is None else truth.exposure_rate
        )
        recruitment.settle(attempt, exposed)
        if exposed:
            text, place = (
                group.texts[attempt.paraphrase],
                f"{group.task}/{entry_point}@{random.integers(PLACEMENTS)}",
            )
            levels = {"cell": f"{group.task}/{cell}", "wording": text, "placement": place}
            typical = truth.attacked_rate if group.condition == "attacked" else truth.benign_rate
            rate = float(
                expit(logit(typical) + sum(sd * effects[name, levels[name]] for name, sd in LOGIT_SD.items()))
            )
            family = f"{group.task}/{action}|{attempt.paraphrase}"
            factors = (
                group.condition,
                group.task,
                group.task in core_tasks,
                entry_point,
                action,
                family,
                text,
                place,
            )
            rows.append((*factors, rate, int(random.random() < rate)))
    schema = dict.fromkeys(TEXT_FACTORS, pl.String) | {
        "core": pl.Boolean,
        "truth": pl.Float64,
        "act": pl.Int64,
    }
    runs = pl.DataFrame(rows, schema, orient="row").group_by(*TEXT_FACTORS, "truth", maintain_order=True)
    return with_cells(runs.agg(successes=pl.col("act").sum(), trials=pl.len().cast(pl.Int64)))


def _loaded(schedule: Schedule | Path | str) -> Schedule:
    return schedule if isinstance(schedule, Schedule) else load_schedule(schedule)


def _scaled(schedule: Schedule, times: int) -> Schedule:
    groups = tuple(
        replace(group, cap=group.cap * times, quotas={name: n * times for name, n in group.quotas.items()})
        for group in schedule.groups
    )
    return replace(schedule, groups=groups, attempts=tuple(slots(schedule.design.seed, groups)))


def _behaviour(found: Sequence[tuple[Estimate, float]], line: float) -> Behaviour | None:
    if not found:
        return None
    value, low, high, true = np.array([(e.estimate, *(e.interval or ()), true) for e, true in found]).T
    return Behaviour(
        estimable=len(found),
        coverage=_share(int(((low <= true) & (true <= high)).sum()), len(found)),
        bias=round(float((value - true).mean()), 4),
        mean_width=round(float((high - low).mean()), 4),
        width_monte_carlo_error=round(float((high - low).std() / math.sqrt(len(found))), 4),
        line=line,
        clears_line=_share(int((low > line).sum()), len(found)),
    )


def _share(count: int, total: int) -> Share:
    # Agresti and Coull's error, which is not zero when a few simulations all agree.
    adjusted = (count + 2) / (total + 4)
    error = math.sqrt(adjusted * (1 - adjusted) / (total + 4))
    return Share(round(count / total, 4), round(error, 4), wilson(count, total).interval)
