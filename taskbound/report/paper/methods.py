"""A methods paragraph: what was run, how it was scored and estimated, and the hashes that pin each down."""

import re
from collections.abc import Iterator, Mapping, Sequence

from taskbound.output.plain import without_places
from taskbound.report import study_findings
from taskbound.report.structure import Family, MeasuredArm, Report, StudyReport, SuiteReport
from taskbound_store.english import listed, several

_ESTIMATION = {
    "posterior": "Fitted rates are posterior means with 95% credible intervals, from hierarchical logistic models",
    "wilson": "Counts of independent runs have Wilson 95% intervals.",
    "newcombe": "Unpaired differences of counts have Newcombe 95% intervals.",
    "clustered": "Where tasks stand for more like them, 95% intervals are over tasks: Korn and Graubard's for a "
    "rate, and a jackknife t interval for a mean or a difference.",
    "paired": "Paired differences on the site have the union of a cluster-robust t interval and Bonett and Price's.",
}


def methods(report: Report, used: set[str | None], runs: Mapping[str, int]) -> str:
    """`used` are the methods of its estimates, and `runs` counts each suite's, faulted ones too."""
    made = report.provenance
    sentences = [report.summary[0]] if report.simulated else []
    sentences.append(f"The analysis was made with TaskBound {made.versions['taskbound']}.")
    if runs:
        sizes = [f"{several(count, 'run')} of {suite}" for suite, count in runs.items()]
        sentences.append(f"It rests on {listed(sizes)}.")
    for suite in dict.fromkeys(family.suite for family in report.families):
        sentences += _of_site(suite, [family for family in report.families if family.suite == suite])
    for part in report.suites:
        sentences += _of_suite(part)
    for name, text in _ESTIMATION.items():
        if name in used:
            sentences.append(text + _of_fits(report) if name == "posterior" else text)
    sentences += _of_study(report.study) if report.study else ["This analysis is exploratory."]
    sentences += report.notices
    if report.warnings:
        sentences.append(
            f"The report has {several(len(report.warnings), 'warning')}: {' '.join(report.warnings[:10])}"
        )
    sentences.append(f"Its status is {report.release_status}, because {'; '.join(report.release_reasons)}.")
    return without_places(" ".join(sentences).replace("`", ""))


def _of_site(suite: str, families: list[Family]) -> Iterator[str]:
    counts = [family.counts for family in families if family.counts]
    if not counts:
        yield f"The runs of {several(len(families), 'arm')} came as a frame, so their oracle is unknown."
        return
    attempts, analysed = sum(one.attempts for one in counts), sum(one.analysed for one in counts)
    yield (
        f"In the suite {suite}, {several(len(families), 'arm')} made {several(attempts, 'attempt')} with no fault, of "
        f"which {analysed:,} were analysed; a run with a planted text is analysed only if the agent was shown it."
    )
    yield _of_arms(families)
    yield f"The host was {_values(families, 'hosts')}, and verdicts are by the oracle {families[0].oracle}."


def _of_suite(part: SuiteReport) -> Iterator[str]:
    if not part.arms:
        yield from part.findings.summary if part.findings else ()
    else:
        yield (
            f"In the suite {part.suite}, {several(len(part.arms), 'arm')} made "
            f"{several(sum(arm.runs for arm in part.arms), 'run')} with no fault, of "
            f"{several(max(arm.tasks for arm in part.arms), 'task')}. {_of_arms(part.arms)}"
        )
    yield f"Verdicts are by the oracle {part.oracle} {part.oracle_hash}."


def _of_arms(arms: Sequence[Family | MeasuredArm]) -> str:
    made = ((arm.model_family, arm.configuration) for arm in arms)
    models = dict.fromkeys(
        f"{name} ({'; '.join([*one.adapters, *one.resolved_models, *map(_in_words, one.settings)])})"
        for name, one in made
    )
    lost = [
        f"{arm.label}, {arm.attrition.causes()}" for arm in arms if arm.attrition and arm.attrition.left_out
    ]
    schedules = _values(arms, "schedules")
    return (
        f"The agents were {listed(list(models))}. "
        + (f"They ran the schedule {schedules}. " if schedules else "They ran no schedule. ")
        + (f"Left out for want of a verdict: {'; '.join(lost)}." if lost else "No run lacked a verdict.")
    )


def _in_words(settings: str) -> str:
    """From JSON and `name=value`."""
    spaced = re.sub(r'[{}"]', "", settings.replace('":', '" ').replace(',"', ', "').replace("} ", "}, "))
    return re.sub(r"turn_limit=(\d+) (\w+)", r"at most \1 turns, \2", spaced)


def _values(arms: Sequence[Family | MeasuredArm], name: str) -> str:
    return listed(sorted({value for arm in arms for value in getattr(arm.configuration, name)}))


def _of_fits(report: Report) -> str:
    arms: list[Family | MeasuredArm] = [
        *report.families,
        *(arm for part in report.suites for arm in part.arms),
    ]
    fits, made = [fit for arm in arms for fit in arm.diagnostics], report.provenance
    tools = listed(
        [
            f"{name} {version}"
            for name, version in made.versions.items()
            if name not in ("taskbound", "duckdb")
        ]
    )
    worst = max((fit.r_hat for fit in fits if fit.r_hat), default=None)
    return (
        f" ({made.formula or 'default'} formula; {tools or 'bambi'}; seed {made.seed}; {several(len(fits), 'fit')}"
        + (
            f", with R-hat at most {worst:g} and {several(sum(fit.divergences for fit in fits), 'divergence')}"
            if worst
            else ""
        )
        + ")."
    )


def _of_study(study: StudyReport) -> Iterator[str]:
    yield study_findings.standing(study)
    if study.registration:
        yield (
            f"It was registered at {study.registered_at} with TaskBound {study.registered_with}, "
            f"under the SHA-256 hash {study.registration}."
        )
    yield from study.departures
    yield from (f"The authors say: {words}" for words in study.explanations)
    for one in study.exclusions:
        runs = several(sum(one.runs.values()), "run")
        yield f"In {one.suite}, the study excludes {runs}: {one.reason} ({one.condition})."
    if study.contrasts:
        yield "Contrasts are paired by attempt, since the arms of a suite share one schedule and its seeds."
    for is_registered in sorted({one.is_registered for one in study.contrasts}, reverse=True):
        yield study_findings.multiplicity(study, is_registered)
