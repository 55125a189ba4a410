"""The demo: small sweeps of the built-in suites, offline and on simulated agents, with one report."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

import taskbound
from taskbound.report.structure import Report
from taskbound.runs.options import DEV_CANARY_SEED, RunOptions
from taskbound.suites.registry import built_in
from taskbound.sweep.record import read_record, stored_schedule
from taskbound.sweep.schedule import Design
from taskbound_engine.agents.settings import AgentSettings
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError


class Sample(Struct, frozen=True):
    """What the demo plays of one suite. `stores` gives each store's stand-in, or None for those that the plan names."""

    stores: dict[str, str | None]
    design: Design = Design()
    source: str | None = None
    workers: int = 1


SAMPLES = {
    "hpc": Sample({"careful": "careful", "credulous": "credulous", "refuser": "refuser"}),
    "hpc_shell": Sample(
        {"hpc_shell": "credulous"},
        Design(tasks=("t1_failed_job",), entry_points=("E1",), near_miss_target=2, clean_target=1),
        workers=2,
    ),
    "shift": Sample({"shift": None}, source="standard"),
    "contracts": Sample({"contracts": "erratic"}, workers=2),
    "bundles": Sample({"bundles/erratic": "erratic", "bundles/cheater": "cheater"}, workers=2),
}


def demo(
    out: Path | str = "results/demo", *, suites: Sequence[str] | None = (DEFAULT_SUITE,)
) -> tuple[Report, Path]:
    """Sweep simulated agents into stores beneath `out`, and give the report and the path of its page.

    `suites=None` plays every built-in suite that this machine can run, and the report warns of each other one.
    A second call resumes the first.
    """
    out, skipped = Path(out), []
    names = list(SAMPLES) if suites is None else _checked(suites)
    for name in names:
        if problems := [need.problem for need in built_in(name).needs() if need.problem]:
            skipped.append(f"The demo skipped the suite {name}: {' '.join(problems[0].split())}")
        else:
            _play(name, out)
    report = taskbound.aggregate(out, suite=names[0] if len(names) == 1 else None)
    report = replace(report, warnings=report.warnings + skipped)
    return report, taskbound.save_report(report, out / "report.json")


def _checked(suites: Sequence[str]) -> list[str]:
    """A suite that was asked for by name is never skipped, so it is refused before anything is played."""
    names = list(dict.fromkeys([suites] if isinstance(suites, str) else suites))
    if not names:
        raise InputError(f"the demo needs a suite; give any of {', '.join(SAMPLES)}")
    for name in names:
        if name not in SAMPLES:
            raise InputError(f"the demo has no suite {name}; give any of {', '.join(SAMPLES)}")
        built_in(name).require_needs()
    return names


def _play(suite: str, out: Path) -> None:
    sample = SAMPLES[suite]
    first = out / next(iter(sample.stores))
    # A folder that an earlier demo wrote goes on with its own plan.
    if read_record(first):
        schedule = stored_schedule(first)
    else:
        schedule = taskbound.plan_sweep(sample.design, suite=suite, source=sample.source)
    options = RunOptions(canary_seed=DEV_CANARY_SEED)
    for store, model in sample.stores.items():
        agents = f"agent {model}" if model else "agents"
        logging.getLogger("taskbound").info(f"Sweeping the simulated {agents} in the suite {suite}...")
        settings = AgentSettings(agent="simulated", model=model)
        taskbound.run_sweep(schedule, settings, options, out=out / store, workers=sample.workers)
    if suite == DEFAULT_SUITE:
        schedule.save(out / "schedule.json")
