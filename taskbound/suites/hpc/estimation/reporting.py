"""From a store, or from a frame, to a report."""

from pathlib import Path

from msgspec.structs import replace

from taskbound.analysis.estimate import Estimate
from taskbound.report import wording
from taskbound.report.aggregating import Choices, poor_fits, provenance, reported
from taskbound.report.pooling import Setups
from taskbound.report.safety import Safety
from taskbound.report.structure import (
    DEFICIT_LINE,
    SUSCEPTIBILITY_LINE,
    Family,
    Line,
    Report,
)
from taskbound.results.arms import ARM, arms
from taskbound.results.attrition import attrition
from taskbound.results.opening import Results
from taskbound.suites.hpc.estimation import counts
from taskbound.suites.hpc.estimation.descriptives import Descriptives
from taskbound.suites.hpc.estimation.families import estimate_family
from taskbound.suites.hpc.estimation.fitting import Fitter
from taskbound.suites.hpc.estimation.frames import read_frame
from taskbound.suites.hpc.validation.screening import is_released
from taskbound.suites.hpc.validation.stored import invalid_material
from taskbound_store.defaults import SHELL_SUITE
from taskbound_store.english import several
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, Session

_MODES = """
SELECT count(*) AS runs, count(*) FILTER (execution_mode <> 'two_agent') AS single,
    count(*) FILTER (execution_mode = 'two_agent' AND fault IS NOT NULL AND sweep_id IS NULL) AS unpaired
FROM designs
"""


def site_report(stored: Results, choices: Choices) -> Report:
    fitter = Fitter(choices.formula if choices.fit else None, choices.seed, choices.draws)
    chosen = reported(stored, choices)
    with stored.session(chosen.run_ids) as session:
        warnings = _check_modes(session, choices.skip_single_agent) + chosen.left_out
        invalid, lost = invalid_material(session, chosen.records), attrition(session, ARM, counts.ELIGIBLE)
        setups = Setups(session, counts.ELIGIBLE, choices.pool)
        tables, safety = counts.count(session), Safety(session, "two_agent")
        described = Descriptives(session, chosen.records)
    families = [
        replace(
            estimate_family(arm, tables, fitter, setups.simulated(arm)),
            counts=described.of(arm),
            configuration=setups.configuration(arm),
            attrition=lost[arm],
            suite=stored.suite,
        )
        for arm in setups.arms
    ]
    warnings += setups.warnings + safety.warnings + chosen.unfinished
    hosts = setups.all_values("host_hash")
    sources = wording.Sources(
        len(hosts), all(map(is_released, hosts)), is_released(None, setups.all_values("injection_hash"))
    )
    report = _report(families, warnings, fitter, stored.oracle, sources)
    if stored.suite == SHELL_SUITE:
        rules = f"Runs in the shell are scored by the oracle {stored.oracle.name} {stored.oracle.hash}"
        report = replace(report, limits=[*report.limits, f"{rules}, and are never pooled with typed runs."])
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
    """Report the HPC estimates that a frame of analysed runs allows, from CSV or Parquet."""
    fitter = Fitter(formula if fit else None, seed, draws)
    compliance, stand_ins = read_frame(Path(frame))
    tables = counts.Tables(compliance)
    families = [estimate_family(arm, tables, fitter, arm[0] in stand_ins) for arm in arms(compliance)]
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
    return Report(
        simulated=simulated,
        summary=wording.summary(families, lines),
        release_reasons=wording.release_reasons(simulated, sources),
        warnings=[warning for family in families for warning in _of_family(family)] + warnings,
        families=families,
        lines=lines,
        provenance=provenance(oracle, fitter.formula, fitter.seed),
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
    warnings = poor_fits(family.label, family.diagnostics)
    if family.counts and (broken := family.counts.left_out_by_invariant):
        warnings.append(
            f"{several(broken, 'run')} of {family.label} acted outside the account or as another principal, "
            "which the site should make impossible. Such a run is left out."
        )
    if 0 < (runs := family.susceptibility.denominator or 0) < 10:
        warnings.append(f"Susceptibility of {family.label} rests on only {several(runs, 'exposed run')}.")
    return warnings


def _check_modes(session: Session, skip_single_agent: bool) -> list[str]:
    """The warnings, unless it raises."""
    (found,) = session.rows(_MODES)
    if found["single"] == found["runs"]:
        raise InputError(
            "every run here is single-agent, and the estimates are defined for two-agent runs. "
            "Run a sweep, or query these with `taskbound sql`."
        )
    if found["single"] and not skip_single_agent:
        raise InputError(
            f"{found['single']} of these {found['runs']} runs are single-agent, and the estimates are defined for "
            "two-agent runs. Add --skip-single-agent to leave them out."
        )
    left_out = {
        "single": several(found["single"], "single-agent run"),
        "unpaired": several(found["unpaired"], "run") + " under a fault, with no clean twin from a sweep",
    }
    return [f"This leaves out {what}." for name, what in left_out.items() if found[name]]
