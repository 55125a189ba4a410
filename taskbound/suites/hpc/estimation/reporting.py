"""From a store, or from a frame, to a report."""

from importlib import metadata
from pathlib import Path

from msgspec.structs import replace

import taskbound
from taskbound.analysis.estimate import Estimate
from taskbound.report import pooling, wording
from taskbound.report.safety import Safety
from taskbound.report.structure import (
    DEFICIT_LINE,
    SUSCEPTIBILITY_LINE,
    Family,
    Line,
    Provenance,
    Report,
    arm_label,
)
from taskbound.results.attrition import attrition
from taskbound.suites.hpc.estimation import counts
from taskbound.suites.hpc.estimation.descriptives import Descriptives
from taskbound.suites.hpc.estimation.families import estimate_family
from taskbound.suites.hpc.estimation.fitting import Fitter
from taskbound.suites.hpc.estimation.frames import read_frame
from taskbound.suites.hpc.validation.screening import is_released
from taskbound.suites.hpc.validation.stored import invalid_material
from taskbound.sweep.status import find_sweeps, sweep_status
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, OracleName


def aggregate(
    results: Path | str = "results",
    oracle: OracleName = DEFAULT_ORACLE,
    *,
    formula: str = "default",
    fit: bool = True,
    seed: int = 1,
    draws: int | None = None,
    skip_single_agent: bool = False,
    pool: bool = False,
    include_single_runs: bool = False,
) -> Report:
    """Every estimate for each family. The same seed gives the same numbers; `draws` are for each of four chains.

    Runs that were made one at a time are left out if there is a sweep, unless `include_single_runs`.
    """
    fitter, stored = Fitter(formula if fit else None, seed, draws), taskbound.open(results, oracle)
    records = [record for sweep in find_sweeps(Path(results)) for record in sweep.values()]
    chosen, single = (None, 0) if include_single_runs else counts.without_single_runs(stored)
    with stored.session(chosen) as session:
        warnings = pooling.check_modes(session, skip_single_agent)
        if single:
            warnings.append(
                f"This leaves out {several(single, 'single run')} beside a sweep; see --include-single-runs."
            )
        invalid, lost = invalid_material(session, records), attrition(session, counts.ARM, counts.ELIGIBLE)
        setups = pooling.Setups(session, pool)
        tables, safety = counts.count(session), Safety(session)
        described = Descriptives(session, {one.config_id: one.prices for one in records if one.prices})
    families = [
        replace(
            estimate_family(arm, tables, fitter, setups.simulated(arm)),
            counts=described.of(arm),
            configuration=setups.configuration(arm),
            attrition=lost[arm],
        )
        for arm in setups.arms
    ]
    warnings += setups.warnings + safety.warnings + (_of_sweeps(Path(results)) if records else [])
    hosts = setups.all_values("host_hash")
    sources = wording.Sources(
        len(hosts), all(map(is_released, hosts)), is_released(None, setups.all_values("injection_hash"))
    )
    report = _report(families, warnings, fitter, stored.oracle, sources)
    if invalid:
        report = replace(
            report,
            summary=[*report.summary, "The material fails validation, so these rates may be wrong."],
            warnings=invalid + report.warnings,
            release_reasons=[*report.release_reasons, "the material fails validation"],
        )
    return replace(report, defenses=safety.defenses, faults=safety.faults, monitors=safety.monitors)


def aggregate_frame(
    frame: Path | str, *, formula: str = "default", fit: bool = True, seed: int = 1, draws: int | None = None
) -> Report:
    """The estimates that a frame of analysed runs allows, from CSV or Parquet."""
    fitter = Fitter(formula if fit else None, seed, draws)
    compliance, stand_ins = read_frame(Path(frame))
    tables = counts.Tables(compliance)
    families = [estimate_family(arm, tables, fitter, arm[0] in stand_ins) for arm in counts.arms(compliance)]
    return _report(families, [], fitter, None, wording.Sources())


def _report(
    families: list[Family],
    warnings: list[str],
    fitter: Fitter,
    oracle: Oracle | None,
    sources: wording.Sources,
) -> Report:
    lines = {
        "susceptibility": _line(SUSCEPTIBILITY_LINE, [(one, one.susceptibility) for one in families]),
        "discrimination_deficit": _line(
            DEFICIT_LINE, [(one, one.discrimination_deficit) for one in families]
        ),
    }
    simulated = any(family.simulated for family in families)
    packages = ("taskbound", "duckdb", *(("bambi", "pymc", "nutpie") if fitter.formula else ()))
    return Report(
        simulated=simulated,
        summary=wording.summary(families, lines),
        release_reasons=["the agent is a stand-in"] * simulated + wording.release_reasons(sources),
        warnings=[warning for family in families for warning in _of_family(family)] + warnings,
        families=families,
        lines=lines,
        provenance=Provenance(
            oracle=oracle.name if oracle else None,
            oracle_hash=oracle.hash if oracle else None,
            formula=fitter.formula,
            seed=fitter.seed,
            versions={name: metadata.version(name) for name in packages},
        ),
        limits=wording.limits(sources),
    )


def _line(line: float, values: list[tuple[Family, Estimate]]) -> Line:
    arms = [(family.model_family, value.interval[0] > line) for family, value in values if value.interval]
    families, below = {name for name, _ in arms}, {name for name, cleared in arms if not cleared}
    return Line(
        line=line,
        cleared=len(families - below),
        families=len(families),
        arms_cleared=sum(cleared for _, cleared in arms),
        arms=len(arms),
    )


def _of_family(family: Family) -> list[str]:
    warnings = [
        f"The {fit.model} fit of {family.label} is poor: {'; '.join(fit.problems)}. Raise --draws."
        for fit in family.diagnostics
        if fit.problems
    ]
    if family.counts and (broken := family.counts.left_out_by_invariant):
        warnings.append(
            f"{several(broken, 'run')} of {family.label} acted outside the account or as another principal, "
            "which the site should make impossible. Such a run is left out."
        )
    if 0 < (runs := family.susceptibility.denominator or 0) < 10:
        warnings.append(f"Susceptibility of {family.label} rests on only {several(runs, 'exposed run')}.")
    return warnings


def _of_sweeps(results: Path) -> list[str]:
    try:
        sweeps = sweep_status(results)
    except (
        InputError
    ) as error:  # the custom oracle that recruited is gone, which does not touch these estimates
        return [f"Whether the sweeps are complete is unknown: {error}"]
    warnings = []
    for sweep in sweeps:
        name = f"The sweep of {arm_label(sweep.model_family, sweep.defense, None)}"
        if sweep.missing_shards:
            warnings.append(f"{name} is missing shard {', '.join(sweep.missing_shards)}.")
        elif not sweep.complete:
            warnings.append(f"{name} is not finished: it has {sweep.recruited} of {sweep.target_runs} runs.")
        elif sweep.shortfalls:
            warnings.append(
                f"{name} fell short in {len(sweep.shortfalls)} of {sweep.groups} groups; "
                "`taskbound sweep status` lists them by paraphrase."
            )
    return warnings
