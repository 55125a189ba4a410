"""A study's report: its estimands and contrasts, how they stand to its registration, and then all the rest."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.gaps import holm
from taskbound.analysis.models import check_draws
from taskbound.analysis.rates import wilson
from taskbound.report.aggregating import Choices, joined, scored, site_first, suite_report
from taskbound.report.pairing import SUSCEPTIBILITY, Attempts, attempts
from taskbound.report.paper.saving import check_folder, write_paper
from taskbound.report.structure import ArmEstimate, Contrast, Exclusion, Report, StudyReport
from taskbound.results.measures import Definition
from taskbound.results.opening import Results
from taskbound.runs.starting import SUITE_VERSION
from taskbound.study.arm_grid import Levels, PlannedContrast, suite_folder, sweeps_of
from taskbound.study.departures import Departures
from taskbound.study.progressing import arm_status
from taskbound.study.registration import (
    Registration,
    arm_settings,
    freeze,
    read_registration,
    registration_of,
)
from taskbound.study.setting_up import Scoring, contrasts_of, excluded, schedule_of, scoring
from taskbound.study.study_file import NO_FAULT, Study, load_study
from taskbound.sweep.record import SweepRecord, stored_schedule
from taskbound.sweep.schedule import Schedule
from taskbound.sweep.status import find_sweeps
from taskbound_engine import plugins
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError

_RUNS = "SELECT run_id, sweep_id, config_id, epoch_ms(started_at) AS began FROM designs"
_CODE = f"""
SELECT DISTINCT config_id, entry.key AS name, entry.value AS version
FROM (SELECT config_id, unnest(map_entries(versions)) AS entry FROM events WHERE type = 'run_started')
WHERE starts_with(name, '{plugins.VERSION_PREFIX}') OR starts_with(name, '{SUITE_VERSION}')
"""


class _Runs(Struct, frozen=True, kw_only=True):
    """One suite's stored runs. `arms` has those that are not excluded, and `began` when each sweep's first did.

    `means` has, for each estimand, the arms in which it has a value other than 0 and 1.
    """

    stored: Results
    schedule: Schedule
    records: dict[Levels, SweepRecord]
    arms: dict[Levels, Attempts]
    estimands: dict[str, Definition]
    began: dict[Levels, int]
    code: dict[Levels, dict[str, str]]
    unfinished: list[Levels]
    exclusions: list[Exclusion]
    choices: Choices
    means: dict[str, set[Levels]]

    def defined(self, measure: str, departures: Departures, is_registered: bool) -> Definition:
        """A measure is a rate if all its values are 0 or 1. An added arm cannot change that for a registered one."""
        others = [arm for arm in self.means[measure] if not is_registered or departures.is_named(arm)]
        return replace(self.estimands[measure], is_rate=not others)


def report_study(file: Path | str, *, paper: Path | str | None = None) -> Report:
    """Report a study: its estimands and paired contrasts, each marked as registered or exploratory.

    The rest is what `aggregate` gives, and `paper` is as there. It goes by what the stores say was run.
    """
    study = load_study(file)
    with study.at("analysis.draws"):
        check_draws(study.keys.analysis.draws)
    if paper is not None:
        check_folder(Path(paper))
    registration = registration_of(study)
    scorings = {suite: scoring(study, suite) for suite in study.keys.suites}
    runs = {suite: found for suite, own in scorings.items() if (found := _read(study, suite, own))}
    if not runs:
        raise InputError(f"{study.out} holds no run of this study; start it with `taskbound study run`")
    schedules = {
        suite: runs[suite].schedule if suite in runs else schedule_of(study, suite)[1] for suite in scorings
    }
    arms = {
        arm: arm_settings(one, own.code[arm]) for own in runs.values() for arm, one in own.records.items()
    }
    departures = Departures(registration, freeze(study, scorings, schedules, arms))
    if registration:
        _add_departures(departures, study, registration, list(runs.values()))
    ordered = [runs[suite] for suite in sorted(runs, key=site_first)]
    report = joined([suite_report(own.stored, own.choices) for own in ordered], [])
    planned = [one for one in contrasts_of(study, scorings, schedules) if _was_run(one, runs)]
    family_size = len(registration.frozen.contrasts) if registration else 0
    own = StudyReport(
        title=study.title,
        question=" ".join(study.keys.question.split()),
        status="unregistered" if not registration else "departed" if departures.said else "as_registered",
        registration=registration.hash if registration else None,
        registered_at=registration.registered_at if registration else None,
        registered_with=registration.taskbound if registration else None,
        departures=departures.said,
        explanations=list(study.keys.explanations),
        alpha=study.keys.analysis.alpha,
        family_size=family_size,
        estimates=[one for own in runs.values() for one in _estimates(study, own, report, departures)],
        contrasts=_adjusted(
            [_contrast(study, one, runs[one.first.suite], departures) for one in planned], family_size
        ),
        exclusions=[one for own in runs.values() for one in own.exclusions],
    )
    idle = [arm for suite in scorings for arm in sweeps_of(study, suite) if arm not in arms]
    warnings = [f"The arm {arm.label(study)} has no run in {arm.suite} yet." for arm in idle]
    report = replace(report, study=own, warnings=warnings + report.warnings)
    if paper is not None:
        write_paper(report, Path(paper), [scored(own.stored, own.choices) for own in ordered])
    return report


def _was_run(contrast: PlannedContrast, runs: dict[str, _Runs]) -> bool:
    own = runs.get(contrast.first.suite)
    return own is not None and {contrast.first, contrast.second} <= own.arms.keys()


def _read(study: Study, suite: str, rules: Scoring) -> _Runs | None:
    statuses = {
        arm: found for arm in sweeps_of(study, suite) if (found := arm_status(study, arm)) and found.attempts
    }
    if not statuses:
        return None
    stores = {arm: find_sweeps(arm.folder(study), suite)[0] for arm in statuses}
    if len(ids := sorted({one.sweep_id for one in statuses.values()})) > 1:
        raise InputError(
            f"the arms of {suite} ran different schedules ({', '.join(ids)}), so they cannot be paired. Take those of "
            "one schedule out of the file, or give them a study of their own"
        )
    stored = Results(suite_folder(study, suite), rules.oracle)
    with stored.session() as session:
        everything, designs, code = attempts(session), session.sql(_RUNS), session.sql(_CODE)
        rules_met = {
            reason: excluded(session, sql) for reason, sql in study.keys.suites[suite].exclusions.items()
        }
    own = {
        arm: designs.filter(
            pl.col("config_id").is_in([one.config_id for one in records.values()]), sweep_id=ids[0]
        )
        for arm, records in stores.items()
    }
    members = {arm: set(rows["run_id"]) for arm, rows in own.items()}
    # Runs in the folder that belong to no arm of the file are in no part of the report.
    left_out = frozenset(designs["run_id"]).difference(*members.values()).union(*rules_met.values())
    schedule, arms = stored_schedule(next(iter(next(iter(stores.values()))))), {}
    for arm, ours in members.items():
        kept = everything.runs.filter(pl.col("run_id").is_in(list(ours - left_out)))
        for fault in (NO_FAULT, *schedule.design.faults):
            arms[replace(arm, fault=fault)] = everything.only(
                kept.filter(pl.col("fault").fill_null(NO_FAULT) == fault)
            )
    analysis = study.keys.analysis
    return _Runs(
        stored=stored,
        schedule=schedule,
        records={arm: next(iter(records.values())) for arm, records in stores.items()},
        arms=arms,
        estimands={one.measure: one for one in rules.estimands},
        code={
            arm: _code(code.filter(pl.col("config_id").is_in(rows["config_id"].implode())))
            for arm, rows in own.items()
        },
        began={arm: min(rows["began"]) for arm, rows in own.items() if len(rows)},
        means={
            one.measure: {
                arm for arm, own in arms.items() if not own.valued(one)["value"].is_in([0.0, 1.0]).all()
            }
            for one in rules.estimands
        },
        unfinished=[arm for arm, status in statuses.items() if not status.complete],
        exclusions=[
            Exclusion(
                suite=suite,
                reason=reason,
                condition=study.keys.suites[suite].exclusions[reason].strip(),
                runs={arm.label(study): len(ours & met) for arm, ours in members.items() if ours & met},
            )
            for reason, met in rules_met.items()
        ],
        choices=Choices(
            formula=analysis.formula,
            fit=analysis.fit,
            seed=analysis.seed,
            draws=analysis.draws,
            excluded=left_out,
        ),
    )


def _code(rows: pl.DataFrame) -> dict[str, str]:
    """Code that changed between an arm's runs has several versions."""
    return dict(rows.group_by("name").agg(pl.col("version").unique().sort().str.join(" and ")).iter_rows())


def _add_departures(
    departures: Departures, study: Study, registration: Registration, runs: list[_Runs]
) -> None:
    moment = round(1000 * datetime.fromisoformat(registration.registered_at).timestamp())
    early = [arm for own in runs for arm, began in own.began.items() if began < moment]
    departures.add("had runs before the study was registered", early)
    if registration.runs_had_begun and not early:
        departures.said.append("The study's folder had runs of other arms before it was registered.")
    departures.add(
        "had not finished when this report was made", [arm for own in runs for arm in own.unfinished]
    )
    if (beside := read_registration(study.registration_file)) and beside.hash != registration.hash:
        departures.said.append(
            f"The registration beside the study's file is another one, {beside.hash[:16]}."
        )


def _estimates(study: Study, runs: _Runs, report: Report, departures: Departures) -> list[ArmEstimate]:
    found = []
    for measure, named in runs.estimands.items():
        for arm, own in runs.arms.items():
            fitted = _fitted(report, arm, runs.records[arm.sweep]) if named == SUSCEPTIBILITY else None
            is_registered = departures.has_estimate(arm, measure, fitted is not None)
            defined = runs.defined(measure, departures, is_registered)
            found.append(
                ArmEstimate(
                    arm=arm.named(study),
                    measure=measure,
                    meaning=defined.meaning,
                    is_rate=defined.is_rate,
                    value=fitted or _average(own, defined),
                    is_registered=is_registered,
                )
            )
    return found


def _fitted(report: Report, arm: Levels, record: SweepRecord) -> Estimate | None:
    """Susceptibility as the headline has it."""
    ours = (arm.suite, arm.model, record.configuration["defense"], record.configuration.get("oversight"))
    same = (
        one for one in report.families if (one.suite, one.model_family, one.defense, one.oversight) == ours
    )
    return next((family.susceptibility for family in same if arm.fault == NO_FAULT), None)


def _average(runs: Attempts, defined: Definition) -> Estimate:
    values = runs.valued(defined)
    if runs.suite in SITE_SUITES and defined.is_rate:
        return wilson(int(values["value"].sum()), len(values))
    sums = values.group_by("cluster").agg(pl.col("value").sum(), runs=pl.len()).sort("cluster")
    return clustered.average(
        Totals(*(np.asarray(sums[name], float) for name in ("value", "runs"))), defined.is_rate
    )


def _contrast(study: Study, planned: PlannedContrast, runs: _Runs, departures: Departures) -> Contrast:
    is_registered = departures.has_contrast(planned)
    defined = runs.defined(planned.measure, departures, is_registered)
    pairs = runs.arms[planned.first].pairs(runs.arms[planned.second], defined)
    return Contrast(
        factor=planned.factor,
        first=planned.first.named(study),
        second=planned.second.named(study),
        label=planned.label(study),
        change=pairs.change(),
        p=pairs.p_value(),
        adjusted_p=None,
        is_registered=is_registered,
    )


def _adjusted(contrasts: list[Contrast], family_size: int) -> list[Contrast]:
    """A registered contrast that was dropped still counts in its family, so that dropping one helps no other."""
    found = []
    for is_registered, size in ((True, family_size), (False, None)):
        own = [one for one in contrasts if one.is_registered == is_registered]
        found += [
            replace(one, adjusted_p=p) for one, p in zip(own, holm([one.p for one in own], size), strict=True)
        ]
    return found
