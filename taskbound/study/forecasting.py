"""What a study will take and what it can show, from a rehearsal with a stand-in that costs nothing."""

import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis.paired_power import Pairing
from taskbound.report.pairing import measure_values
from taskbound.report.structure import StudyArm
from taskbound.results.measures import definitions
from taskbound.results.opening import Results
from taskbound.runs.agents import open_agents, wait_for
from taskbound.study.arm_grid import Levels, shard_count, sweeps_of
from taskbound.study.progressing import arm_status
from taskbound.study.setting_up import SetUp, moved_sources, said_once, set_up, suite_options
from taskbound.study.study_file import Assumed, load_study
from taskbound.sweep.budget import Bill, Purse
from taskbound.sweep.running import prepare_sweep, run_together
from taskbound.sweep.schedule import Group
from taskbound.sweep.status import statuses
from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.protocols import Usage
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError

_MOST_REHEARSED = 2000
_ATTEMPTS = """
SELECT sweep_group, count(*) AS attempts, count_if(recruited) AS recruited
FROM designs INNER JOIN recruitment USING (run_id) WHERE fault IS NULL GROUP BY 1
"""
_VALUED = """
SELECT measure, sweep_group, count(*) AS runs, min(cluster) AS cluster
FROM ({}) INNER JOIN designs USING (run_id) WHERE fault IS NULL GROUP BY ALL
"""


class ArmForecast(Struct, frozen=True, kw_only=True):
    """One sweep. Its cost has a `basis`: its own `runs` so far, the `tokens` that the file gives, or else those of the
    `rehearsal`, which makes it a floor."""

    arm: StudyArm
    runs: int
    expected_attempts: int
    max_attempts: int
    cost: float | None
    basis: Literal["runs", "tokens", "rehearsal"] | None


class Power(Struct, frozen=True, kw_only=True):
    """Of each contrast of one estimand: the chance of finding the assumed difference, and the least difference that has
    a chance of 80%."""

    suite: str
    measure: str
    contrasts: int
    pairs: int
    clusters: int
    power: float | None = None
    detectable: float | None = None
    reason: str | None = None


class StudyPlan(Struct, frozen=True, kw_only=True):
    """A study's size, cost and power. Power is at `alpha_for_each`, the strictest of Holm's steps."""

    arms: list[ArmForecast]
    runs: int
    cost: float | None
    ceiling: float | None
    contrasts: int
    alpha_for_each: float
    assumed: Assumed
    power: list[Power]


class _Rehearsal(Struct, frozen=True):
    """`pairs` are by measure and cluster, as two arms can expect them. `usage` is that of one attempt."""

    attempts_for_a_run: float = 1
    usage: Usage | None = None
    pairs: dict[str, Counter[str]] = {}
    means: frozenset[str] = frozenset()
    failure: str | None = None


def plan_study(file: Path | str) -> StudyPlan:
    """Check a study, and give its runs, cost and power. It makes no request, and writes nothing."""
    study = load_study(file)
    ready = set_up(study, Purse(study.keys.ceiling), [f"1/{shard_count(study) or 1}"])
    for arm, (sweep,) in ready.sweeps.items():
        if sweep.agent.agent in STAND_INS and not sweep.options.judge_for(sweep.agent):
            with study.at(f"{arm.suite}, {arm}"):
                wait_for(_try_agent(ready, arm))
    with said_once():
        rehearsals = {suite: _rehearse(ready, suite) for suite in ready.scorings}
    arms = [_forecast(ready, arm, rehearsals[arm.suite]) for arm in ready.sweeps]
    contrasts = Counter((one.first.suite, one.measure) for one in ready.contrasts())
    alpha = study.keys.analysis.alpha / max(contrasts.total(), 1)
    costs = [arm.cost for arm in arms if arm.cost is not None]
    return StudyPlan(
        arms=arms,
        runs=sum(arm.runs for arm in arms),
        cost=sum(costs) if len(costs) == len(arms) else None,
        ceiling=study.keys.ceiling,
        contrasts=contrasts.total(),
        alpha_for_each=alpha,
        assumed=study.keys.power,
        power=[
            _power(*key, count, rehearsals[key[0]], study.keys.power, alpha)
            for key, count in contrasts.items()
        ],
    )


async def _try_agent(ready: SetUp, arm: Levels) -> None:
    sweep = ready.sweeps[arm][0]
    async with open_agents(sweep.agent, sweep.options, sweep.suite) as agents:
        await sweep.try_episodes(agents)


def _rehearse(ready: SetUp, suite: str) -> _Rehearsal:
    study, first = ready.study, ready.sweeps[sweeps_of(ready.study, suite)[0]][0]
    schedule, playing, is_site = first.schedule, first.suite, suite in SITE_SUITES
    model = "reference" if "reference" in playing.stand_ins and not is_site else playing.stand_ins[0]
    # On the site a run may never meet its text, and one round would not tell how often.
    size = len(schedule.groups) * (1 + len(schedule.design.faults)) * (3 if is_site else 1)
    logging.getLogger("taskbound").info(f"Rehearsing {suite} with the stand-in {model}.")
    with TemporaryDirectory() as scratch:
        try:
            sweep = prepare_sweep(
                schedule,
                AgentSettings(agent="simulated", model=model),
                replace(
                    suite_options(study, suite), execution_mode=first.record.configuration["execution_mode"]
                ),
                Purse(None),
                out=scratch,
                workers=4,
                shard=None,
                prices=None,
                moved=moved_sources(study, suite),
                suite=playing,
            )
            run_together([sweep], 4, [min(size, _MOST_REHEARSED)])
            if sweep.budget.cause:
                raise sweep.budget.cause
        except InputError as error:
            return _Rehearsal(failure=f"the rehearsal failed: {error}")
        return _counted(Results(scratch, ready.scorings[suite].oracle), schedule.groups)


def _counted(stored: Results, groups: tuple[Group, ...]) -> _Rehearsal:
    """Groups of one kind are pooled, since each alone has only a few runs."""
    (status,) = statuses(stored.path, stored.suite)
    with stored.session() as session:
        made, valued = session.rows(_ATTEMPTS), session.rows(_VALUED.format(measure_values(session)))
        means = frozenset(one.measure for one in definitions(session) if not one.is_rate)
    kinds = {one.id: (one.task, one.condition, one.factors.get("condition")) for one in groups}
    attempts, recruited, runs = Counter[object](), Counter[object](), Counter[object]()
    for row in made:
        attempts[kinds[row["sweep_group"]]] += row["attempts"]
        recruited[kinds[row["sweep_group"]]] += row["recruited"]
    for row in valued:
        runs[row["measure"], kinds[row["sweep_group"]]] += row["runs"]
    clusters, pairs = {(row["measure"], row["sweep_group"]): row["cluster"] for row in valued}, {}
    for measure in {row["measure"] for row in valued}:
        expected: dict[str, float] = {}
        for group in (group for group in groups if attempts[kinds[group.id]]):
            kind = kinds[group.id]
            cluster = clusters.get(
                (measure, group.id), group.id if stored.suite in SITE_SUITES else group.task
            )
            # A pair needs a value in one arm, and the same attempt to count in the other.
            share = runs[measure, kind] * recruited[kind] / attempts[kind] ** 2
            expected[cluster] = expected.get(cluster, 0) + group.target * share
        pairs[measure] = _whole(expected)
    usage = Usage(
        input_tokens=round((status.usage.input_tokens or 0) / status.attempts),
        output_tokens=round((status.usage.output_tokens or 0) / status.attempts),
    )
    return _Rehearsal(attempts.total() / max(recruited.total(), 1), usage, pairs, means)


def _whole(expected: dict[str, float]) -> Counter[str]:
    """Rounded so that the total is kept."""
    counts, so_far = Counter[str](), 0.0
    for cluster, pairs in sorted(expected.items()):
        counts[cluster], so_far = round(so_far + pairs) - round(so_far), so_far + pairs
    return +counts


def _forecast(ready: SetUp, arm: Levels, rehearsal: _Rehearsal) -> ArmForecast:
    study, sweep = ready.study, ready.sweeps[arm][0]
    schedule, prices, given = sweep.schedule, sweep.budget.prices, study.keys.models[arm.model].tokens
    attempts = min(round(schedule.runs * rehearsal.attempts_for_a_run), schedule.max_attempts)
    found = ArmForecast(
        arm=arm.named(study),
        runs=schedule.runs,
        expected_attempts=attempts,
        max_attempts=schedule.max_attempts,
        cost=None,
        basis=None,
    )
    if prices is None or prices.are_free:
        return replace(found, cost=0) if prices or sweep.agent.agent in STAND_INS else found
    if (status := arm_status(study, arm)) and status.projected_spend is not None:
        ahead = status.attempts + status.expected_attempts
        return replace(found, cost=status.projected_spend, basis="runs", expected_attempts=ahead)
    usage = (
        Usage(input_tokens=round(given.input), output_tokens=round(given.output))
        if given
        else rehearsal.usage
    )
    if usage is None:
        return found
    return replace(found, cost=attempts * prices.cost(Bill(usage)), basis="tokens" if given else "rehearsal")


def _power(
    suite: str, measure: str, contrasts: int, rehearsal: _Rehearsal, assumed: Assumed, alpha: float
) -> Power:
    pairs = rehearsal.pairs.get(measure, Counter())
    found = Power(suite=suite, measure=measure, contrasts=contrasts, pairs=pairs.total(), clusters=len(pairs))
    if not pairs:
        return replace(found, reason=rehearsal.failure or "no run of the rehearsal had this measure")
    if measure in rehearsal.means:
        return replace(found, reason="it is no rate")
    pairing = Pairing(list(pairs.values()), assumed.spread, suite in SITE_SUITES, assumed.unevenness)
    return replace(
        found,
        power=pairing.power(assumed.baseline, assumed.difference, alpha),
        detectable=pairing.detectable(assumed.baseline, assumed.difference, alpha),
    )
