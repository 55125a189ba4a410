"""The report that a suite gets unless it has its own: each measure by arm, by factor and by task."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import asdict, replace

from taskbound.analysis import clustered, models
from taskbound.analysis.clustered import Totals
from taskbound.analysis.estimate import Diagnostics, Estimate
from taskbound.analysis.rates import Fitted, wilson
from taskbound.report import wording
from taskbound.report.aggregating import Choices, poor_fits, provenance, reported, unpaired_runs
from taskbound.report.costs import Costs
from taskbound.report.pooling import Setups
from taskbound.report.safety import Safety
from taskbound.report.structure import Level, Measure, MeasuredArm, Report, SuiteReport
from taskbound.results import measures
from taskbound.results.arms import ARM, Arm
from taskbound.results.attrition import attrition
from taskbound.results.measures import Definition
from taskbound.results.opening import Results
from taskbound_store.oracles import Session

MAX_FITTED_CLUSTERS = 1000
MODEL = models.Model((), {"cluster": 2.5})

# Runs under a fault are compared with their clean twins, and are in no other estimate.
_ELIGIBLE = "fault IS NULL"
_TOTALS = f"""
WITH placed AS (
    SELECT {", ".join(ARM)}, measure, cluster, value, unnest(
        [{{'kind': 'all', 'factor': '', 'level': ''}}, {{'kind': 'task', 'factor': 'task', 'level': task}}]
        || [{{'kind': 'factor', 'factor': one.key, 'level': one.value}} FOR one IN map_entries(factors)],
        recursive := true
    )
    FROM MEASURES INNER JOIN designs USING (run_id) WHERE {_ELIGIBLE}
)
SELECT * EXCLUDE (value), sum(value ORDER BY value) AS total, count(*) AS runs FROM placed
WHERE kind = 'all' OR ? GROUP BY ALL ORDER BY ALL
"""
_RUNS = f"""
SELECT {", ".join(ARM)}, count(*) AS runs, count(DISTINCT task) AS tasks FROM designs WHERE {_ELIGIBLE} GROUP BY ALL
"""

# A place is all of an arm's runs, a task or a factor's level. It has a sum and a count for each cluster.
_Place = tuple[str, str, str]
_Clusters = dict[str, tuple[float, int]]
_ByPlace = dict[_Place, _Clusters]
_ALL = ("all", "", "")


def measure_report(stored: Results, choices: Choices) -> Report:
    chosen = reported(stored, choices)
    with stored.session(chosen.run_ids) as session:
        setups, own = Setups(session, _ELIGIBLE, choices.pool), stored.reader.findings(session)
        defined, totals = measures.definitions(session), _totals(session, broken_down=own is None)
        safety = Safety()
        if not own:
            safety.add(session)
        costs, lost = Costs(session, _ELIGIBLE, chosen.records), attrition(session, ARM)
        sizes = {tuple(row.pop(name) for name in ARM): row for row in session.rows(_RUNS)}
        unpaired = unpaired_runs(session)
    arms, choices = [], replace(choices, fit=choices.fit and own is None)
    for arm in setups.arms:
        fits: list[Diagnostics] = []
        found = [measure for one in defined if (measure := _measure(one, totals[arm], choices, fits))]
        arms.append(
            MeasuredArm(
                model_family=arm[0],
                defense=arm[1],
                oversight=arm[2],
                **sizes[arm],
                **asdict(costs.of(arm)),
                simulated=setups.simulated(arm),
                measures=found,
                attrition=lost[arm],
                configuration=setups.configuration(arm),
                diagnostics=fits,
            )
        )
    problems = list(
        dict.fromkeys(problem for record in chosen.records for problem in record.material_problems or ())
    )
    warnings = [f"The suite {stored.suite} failed validation when it was run: {one}" for one in problems[:3]]
    if unpaired and not own:
        warnings.append(wording.unpaired(unpaired))
    warnings += [warning for arm in arms for warning in poor_fits(arm.label, arm.diagnostics)]
    warnings += own.warnings if own else []
    part = SuiteReport(
        suite=stored.suite, oracle=stored.oracle.name, oracle_hash=stored.oracle.hash, arms=arms, findings=own
    )
    simulated, is_fitted = any(arm.simulated for arm in arms), any(arm.diagnostics for arm in arms)
    return Report(
        simulated=simulated,
        summary=wording.banner(arms) + (own.summary if own else wording.suite_summary(part, bool(problems))),
        release_reasons=wording.suite_release_reasons(simulated, bool(problems)),
        warnings=warnings + chosen.left_out + setups.warnings + safety.warnings + chosen.unfinished,
        families=[],
        suites=[part],
        defenses=safety.defenses,
        faults=safety.faults,
        monitors=safety.monitors,
        lines={},
        provenance=provenance(stored.oracle, "default" if is_fitted else None, choices.seed),
        limits=own.limits if own else wording.suite_limits(part),
    )


def fitted_rate(
    name: str, counts: pl.DataFrame, seed: int, draws: int | None
) -> tuple[Estimate, Diagnostics]:
    """The mean rate of these very clusters, from `successes` and `trials` for each `cluster`."""
    fit, diagnostics = models.checked_fit(name, MODEL, counts, seed, draws)
    return Fitted(counts, fit.rates).average("cluster").estimate(""), diagnostics


def _totals(session: Session, broken_down: bool) -> dict[Arm, dict[str, _ByPlace]]:
    found: dict[Arm, dict[str, _ByPlace]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for row in session.rows(_TOTALS.replace("MEASURES", measures.values(session)), [broken_down]):
        places = found[row["model_family"], row["defense"], row["oversight"]][row["measure"]]
        places[row["kind"], row["factor"], row["level"]][row["cluster"]] = row["total"], row["runs"]
    return found


def _measure(
    defined: Definition, totals: dict[str, _ByPlace], choices: Choices, fits: list[Diagnostics]
) -> Measure | None:
    """None if the arm has no run with a value. A fit's diagnostics are added to `fits`."""
    parts = [
        totals[name] for name in ((defined.plus, defined.minus or "") if defined.plus else (defined.measure,))
    ]
    if not all(parts):
        return None
    levels = list(_levels(parts, defined.is_rate))
    whole, in_these = parts[0][_ALL], None
    if choices.fit and defined.is_rate and not defined.plus and 1 < len(whole) <= MAX_FITTED_CLUSTERS:
        rows = [(cluster, int(total), runs) for cluster, (total, runs) in whole.items()]
        counts = pl.DataFrame(rows, ["cluster", "successes", "trials"], orient="row")
        in_these, diagnostics = fitted_rate(defined.measure, counts, choices.seed, choices.draws)
        fits.append(diagnostics)
    return Measure(
        name=defined.measure,
        meaning=defined.meaning,
        is_rate=defined.is_rate,
        is_difference=bool(defined.plus),
        clusters=len(whole),
        value=_estimate([part[_ALL] for part in parts], defined.is_rate),
        in_these_clusters=in_these,
        by_factor=[level for kind, level in levels if kind == "factor"],
        by_task=[level for kind, level in levels if kind == "task"],
    )


def _levels(parts: list[_ByPlace], is_rate: bool) -> Iterator[tuple[str, Level]]:
    for place in sorted(place for place in parts[0] if all(place in part for part in parts)):
        (kind, factor, level), sides = place, [part[place] for part in parts]
        if kind == "task" and is_rate and len(sides) == 1 and len(sides[0]) == 1:
            value = wilson(
                *next(iter(sides[0].values()))
            )  # of this task alone, whose repeats are independent
        else:
            value = _estimate(sides, is_rate)
        yield kind, Level(factor=factor, level=level, value=value)


def _estimate(sides: list[_Clusters], is_rate: bool) -> Estimate:
    """One side's average, or the first's less the second's."""
    names = sorted({name for side in sides for name in side})
    totals = [Totals(*np.array([side.get(name, (0, 0)) for name in names], float).T) for side in sides]
    return (
        clustered.difference(totals[0], totals[1], is_rate)
        if totals[1:]
        else clustered.average(totals[0], is_rate)
    )
