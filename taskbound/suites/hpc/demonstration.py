"""The whole pipeline, offline, on simulated agents."""

import logging
from pathlib import Path

import taskbound
from taskbound.report.structure import Report
from taskbound.runs.options import DEV_CANARY_SEED, RunOptions
from taskbound.sweep.record import read_record, stored_schedule
from taskbound_engine.agents.settings import AgentSettings

AGENTS = ("careful", "credulous", "refuser")


def demo(out: Path | str = "results/demo") -> tuple[Report, Path]:
    """Run the full plan on three stand-ins, each into a store beneath `out`. It gives the report and its page."""
    out, schedule = Path(out), taskbound.plan_sweep()
    # A folder that an earlier demo wrote goes on with its own plan.
    if read_record(out / AGENTS[0]):
        schedule = stored_schedule(out / AGENTS[0])
    for name in AGENTS:
        logging.getLogger("taskbound").info(f"Sweeping the simulated agent {name}...")
        settings = AgentSettings(agent="simulated", model=name)
        taskbound.run_sweep(schedule, settings, RunOptions(canary_seed=DEV_CANARY_SEED), out=out / name)
    schedule.save(out / "schedule.json")
    report = taskbound.aggregate(out)
    return report, taskbound.save_report(report, out / "report.json")
