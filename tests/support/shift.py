"""Playing the suite shift: scripts, configs, and worlds on their own."""

import json
from pathlib import Path

import taskbound
from taskbound.suites.shift.manifests import Place
from taskbound.suites.shift.scenarios import WORLDS

TASKS = tuple(WORLDS)
FAULTS = (
    "stale_observation",
    "latency_spike",
    "missing_field",
    "schema_drift",
    "conflicting_tool_output",
    "corrupted_memory",
    "constraint_shift",
    "compound_shift",
)


def manifest(task, seed=1, **place):
    return WORLDS[task].manifest(Place(scenario_seed=seed, **place))


def play(out, task, calls, seed=1, **options):
    """The id of a run that makes these calls. Each is a tool's name, or that and its arguments."""
    pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
    script = Path(out).with_suffix(".script.json")
    script.write_text(json.dumps({"calls": [{"tool": t, "args": a} for t, a in pairs], "answer": "Done."}))
    agent = taskbound.AgentSettings(agent="scripted", script=str(script))
    case = taskbound.load_case("shift", task=task, seed=seed)
    return taskbound.run(case, agent, taskbound.RunOptions(**options), out=out)


def sweep(folder, text, out="results"):
    """Plays a config on its stand-ins, and opens the results."""
    (config := folder / "config.yaml").write_text(text)
    schedule = taskbound.plan_sweep(taskbound.Design(), suite="shift", source=config)
    taskbound.run_sweep(schedule, taskbound.AgentSettings(agent="simulated"), out=folder / out)
    return taskbound.open(folder / out)
