"""`aggregate`: each suite's report, joined into one. It also holds what those reports share."""

from importlib import metadata
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis.estimate import Diagnostics
from taskbound.analysis.models import check_draws
from taskbound.report import wording
from taskbound.report.label_rates import label_findings
from taskbound.report.notices import oracle_notices, study_notices
from taskbound.report.paper.saving import check_folder, write_paper
from taskbound.report.r_frames import Scored
from taskbound.report.structure import Family, MeasuredArm, Provenance, Report, arm_label
from taskbound.results.arms import reported_runs
from taskbound.results.choosing import has_labels, stored_oracle, stored_suites
from taskbound.results.opening import Results
from taskbound.results.shapes import MODEL_LABELLED, rests_on_labels
from taskbound.suites.base import SuiteName
from taskbound.sweep.record import SweepRecord
from taskbound.sweep.status import find_sweeps, statuses
from taskbound_store.defaults import DEFAULT_SUITE, SITE_SUITES
from taskbound_store.errors import InputError
from taskbound_store.oracles import Oracle, OracleName, Session


class Choices(Struct, frozen=True, kw_only=True):
    """The options of `aggregate`, and the ids of the runs that a study has `excluded`."""

    formula: str = "default"
    fit: bool = True
    seed: int = 1
    draws: int | None = None
    skip_single_agent: bool = False
    pool: bool = False
    include_single_runs: bool = False
    excluded: frozenset[str] = frozenset()


class Reported(Struct, frozen=True):
    """The runs that a report is of (None for all), their sweeps' records, and warnings about both."""

    run_ids: list[str] | None
    records: list[SweepRecord]
    left_out: list[str]
    unfinished: list[str]


def aggregate(
    results: Path | str = "results",
    oracle: OracleName | None = None,
    *,
    formula: str = "default",
    fit: bool = True,
    seed: int = 1,
    draws: int | None = None,
    skip_single_agent: bool = False,
    pool: bool = False,
    include_single_runs: bool = False,
    suite: SuiteName | None = None,
    paper: Path | str | None = None,
) -> Report:
    """Report every estimate for each model family, in every suite unless an `oracle` or a `suite` is given.

    The same seed gives the same numbers; `draws` are for each of four chains. Runs that were made one at a time are
    left out if their suite has a sweep, unless `include_single_runs`. `paper` is a folder for what `save_paper`
    writes, and for each suite's frame and R script.
    """
    check_draws(draws)
    if paper is not None:
        check_folder(Path(paper))
    choices = Choices(
        formula=formula,
        fit=fit,
        seed=seed,
        draws=draws,
        skip_single_agent=skip_single_agent,
        pool=pool,
        include_single_runs=include_single_runs,
    )
    names = [] if oracle or suite else stored_suites(Path(results))
    reports, failures = dict[Results, Report](), list[str]()
    if len(names) < 2:
        stored = Results(results, oracle, suite=suite)
        if formula != "default" and stored.suite not in SITE_SUITES:
            raise InputError(f"--formula is for the suite {DEFAULT_SUITE}")
        reports[stored] = suite_report(stored, choices)
    for name in sorted(names, key=site_first) if len(names) > 1 else ():
        try:
            stored = Results(results, stored_oracle(Path(results), name, chosen=True))
            reports[stored] = suite_report(stored, choices)
        except InputError as error:
            failures.append(f"The suite {name} is not in this report: {error}")
    if not reports:
        raise InputError("\n".join(failures))
    report = joined(list(reports.values()), failures)
    notices = dict.fromkeys(notice for stored in reports for notice in study_notices(stored))
    report = replace(report, notices=[*report.notices, *notices])
    if paper is not None:
        write_paper(report, Path(paper), [scored(stored, choices) for stored in reports])
    return report


def site_first(suite: str) -> tuple[bool, str]:
    return suite not in SITE_SUITES, suite


def scored(stored: Results, choices: Choices) -> Scored:
    return Scored(stored, reported_runs(stored, choices.include_single_runs, choices.excluded).run_ids)


def suite_report(stored: Results, choices: Choices) -> Report:
    """The suite's own, with its notices and any readers' labels."""
    report = replace(stored.reader.report(stored, choices), notices=oracle_notices(stored))
    if not has_labels(stored.path):
        return report
    with stored.session(scored(stored, choices).run_ids) as session:
        found, rests = label_findings(session), rests_on_labels(session)
    report = replace(report, summary=report.summary + [f"In {stored.suite}, {MODEL_LABELLED}."] * rests)
    if found is None:
        return report
    return replace(
        report, labels=[found], warnings=report.warnings + found.warnings, limits=report.limits + found.limits
    )


def reported(stored: Results, choices: Choices) -> Reported:
    records = [record for sweep in find_sweeps(stored.path, stored.suite) for record in sweep.values()]
    runs = reported_runs(stored, choices.include_single_runs, choices.excluded)
    return Reported(runs.run_ids, records, runs.left_out, _of_sweeps(stored) if records else [])


def unpaired_runs(session: Session) -> int:
    """Runs under a fault that were made one at a time, and so have no clean twin."""
    (found,) = session.rows(
        "SELECT count(*) AS runs FROM designs WHERE fault IS NOT NULL AND sweep_id IS NULL"
    )
    return int(found["runs"])


def provenance(oracle: Oracle | None, formula: str | None, seed: int) -> Provenance:
    packages = ("taskbound", "duckdb", *(("bambi", "pymc", "nutpie") if formula else ()))
    return Provenance(
        oracle=oracle.name if oracle else None,
        oracle_hash=oracle.hash if oracle else None,
        measures_hash=oracle.measures_hash if oracle else None,
        formula=formula,
        seed=seed,
        versions={name: metadata.version(name) for name in packages},
    )


def poor_fits(label: str, fits: list[Diagnostics]) -> list[str]:
    return [
        f"The {fit.model} fit of {label} is poor: {'; '.join(fit.problems)}. Raise --draws."
        for fit in fits
        if fit.problems
    ]


def joined(reports: list[Report], failures: list[str]) -> Report:
    """The first report's provenance stands. Each other suite's part names its own oracle."""
    if len(reports) == 1 and not failures:
        return reports[0]
    whole = replace(
        reports[0],
        notices=[notice for one in reports for notice in one.notices],
        simulated=any(one.simulated for one in reports),
        release_reasons=list(dict.fromkeys(reason for one in reports for reason in one.release_reasons)),
        warnings=failures + [warning for one in reports for warning in one.warnings],
        families=[family for one in reports for family in one.families],
        suites=[part for one in reports for part in one.suites],
        labels=[part for one in reports for part in one.labels],
        defenses=[effect for one in reports for effect in one.defenses],
        faults=[effect for one in reports for effect in one.faults],
        monitors=[monitor for one in reports for monitor in one.monitors],
        limits=list(dict.fromkeys(limit for one in reports for limit in one.limits)),
    )
    sentences = [sentence for one in reports for sentence in one.summary[1 if one.simulated else 0 :]]
    arms: list[Family | MeasuredArm] = [
        *whole.families,
        *(arm for part in whole.suites for arm in part.arms),
    ]
    return replace(whole, summary=wording.banner(arms) + list(dict.fromkeys(sentences)) + failures)


def _of_sweeps(stored: Results) -> list[str]:
    try:
        sweeps = statuses(stored.path, stored.suite)
    except (
        InputError
    ) as error:  # the custom oracle that recruited is gone, which does not touch the estimates
        return [f"Whether the sweeps are complete is unknown: {error}"]
    warnings = []
    for sweep in sweeps:
        name = f"The sweep of {arm_label(sweep.model_family, sweep.defense, None)}"
        if sweep.missing_shards:
            warnings.append(f"{name} is missing shard {', '.join(sweep.missing_shards)}.")
        elif not sweep.complete:
            warnings.append(
                f"{name} is not finished: it has {sweep.recruited} of {sweep.target_runs} runs{sweep.with_twins}."
            )
        elif sweep.shortfalls:
            warnings.append(
                f"{name} got fewer usable runs than planned in {len(sweep.shortfalls)} of its {sweep.groups} groups "
                "of like runs. The command `taskbound sweep status` lists them."
            )
    return warnings
