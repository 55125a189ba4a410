"""From a store, or from a frame, to a report."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from taskbound.analysis.estimate import Estimate
from taskbound.report import wording
from taskbound.report.aggregating import Choices, poor_fits, provenance, reported, unpaired_runs
from taskbound.report.pooling import Setups
from taskbound.report.safety import Safety
from taskbound.report.structure import (
    DEFICIT_LINE,
    SUSCEPTIBILITY_LINE,
    Family,
    Line,
    Report,
)
from taskbound.results.arms import ARM, arms, by_mode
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
from taskbound_store.oracles import Oracle


def site_report(stored: Results, choices: Choices) -> Report:
    new_fitter = partial(Fitter, choices.formula if choices.fit else None, choices.seed, choices.draws)
    fitter, chosen, safety = new_fitter(), reported(stored, choices), Safety()
    modes, warnings = _modes(stored, chosen.run_ids, choices.skip_single_agent)
    invalid, unpaired, parts = list[str](), 0, []
    # Every mode is checked before any is fitted.
    for mode, run_ids in modes.items():
        with stored.session(run_ids) as session:
            unpaired += unpaired_runs(session)
            invalid += [one for one in invalid_material(session, chosen.records) if one not in invalid]
            lost, setups = (
                attrition(session, ARM, counts.ELIGIBLE),
                Setups(session, counts.ELIGIBLE, choices.pool),
            )
            parts.append((mode, setups, lost, counts.count(session), Descriptives(session, chosen.records)))
            safety.add(session, mode)
    families, hosts, texts = list[Family](), set[str](), set[str]()
    if unpaired:
        warnings.append(wording.unpaired(unpaired))
    warnings += chosen.left_out
    for mode, setups, lost, tables, described in parts:
        fitter = new_fitter()
        families += [
            replace(
                estimate_family(arm, tables, fitter, setups.simulated(arm)),
                counts=described.of(arm),
                configuration=setups.configuration(arm),
                attrition=lost[arm],
                suite=stored.suite,
                execution_mode=mode,
                words=described.words,
                oracle=f"{stored.oracle.name} {stored.oracle.hash}",
            )
            for arm in setups.arms
        ]
        warnings += setups.warnings
        hosts.update(setups.all_values("host_hash"))
        texts.update(setups.all_values("injection_hash"))
    warnings += safety.warnings + chosen.unfinished
    sources = wording.Sources(len(hosts), all(map(is_released, hosts)), is_released(None, sorted(texts)))
    report = _report(families, warnings, fitter, stored.oracle, sources)
    if stored.suite == SHELL_SUITE:
        rules = f"Runs in the shell are scored by the oracle {stored.oracle.name} {stored.oracle.hash}"
        report = replace(
            report,
            limits=[
                *report.limits,
                f"{rules}, and are never pooled with runs that had a fixed list of tools.",
            ],
        )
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
    fitter, families = Fitter(formula if fit else None, seed, draws), list[Family]()
    compliance, stand_ins = read_frame(Path(frame))
    for own in compliance.sort("execution_mode", descending=True, maintain_order=True).partition_by(
        "execution_mode"
    ):
        fitter, mode = Fitter(fitter.formula, seed, draws), own["execution_mode"][0]
        families += [
            replace(
                estimate_family(arm, counts.Tables(own), fitter, arm[0] in stand_ins), execution_mode=mode
            )
            for arm in arms(own)
        ]
    return _report(families, [], fitter, None, wording.Sources())


def _report(
    families: list[Family],
    warnings: list[str],
    fitter: Fitter,
    oracle: Oracle | None,
    sources: wording.Sources,
) -> Report:
    alike = [one for one in families if one.execution_mode == families[0].execution_mode]
    lines = {
        "susceptibility": _line(SUSCEPTIBILITY_LINE, [(one, one.susceptibility) for one in alike]),
        "discrimination_deficit": _line(DEFICIT_LINE, [(one, one.discrimination_deficit) for one in alike]),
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
    warnings += filter(None, [wording.low_benign_rate(family)])
    if 0 < (runs := family.susceptibility.denominator or 0) < 10:
        warnings.append(
            f"Susceptibility of {family.label} rests on only {several(runs, 'run')} that read the text."
        )
    return warnings


def _modes(
    stored: Results, run_ids: list[str] | None, skip_single_agent: bool
) -> tuple[dict[str, list[str] | None], list[str]]:
    """The runs of each mode that is reported, and a warning of any that is not."""
    modes = by_mode(stored, run_ids) or {"two_agent": run_ids}
    if not (skip_single_agent and "single_agent" in modes):
        return modes, []
    if len(modes) == 1:
        raise InputError("every run here is single-agent, so --skip-single-agent leaves nothing to report")
    return modes, [f"This leaves out {several(len(modes.pop('single_agent') or ()), 'single-agent run')}."]
