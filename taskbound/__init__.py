"""TaskBound's public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "TaskBoundError": "taskbound_store.errors",
    "CheckFailed": "taskbound_store.errors",
    "InputError": "taskbound_store.errors",
    "EndpointError": "taskbound_store.errors",
    "SpendCeilingReached": "taskbound_store.errors",
    "StoreError": "taskbound_store.errors",
    "AgentSettings": "taskbound_engine.agents.settings",
    "RunOptions": "taskbound_engine.scenario",
    "load_scenario": "taskbound.running",
    "open": "taskbound.results",
    "Results": "taskbound.results",
    "preflight": "taskbound.readiness",
    "run": "taskbound.running",
    "Design": "taskbound.sweep.schedule",
    "Schedule": "taskbound.sweep.schedule",
    "load_schedule": "taskbound.sweep.schedule",
    "plan_sweep": "taskbound.sweep.planning",
    "Prices": "taskbound.sweep.budget",
    "run_sweep": "taskbound.sweep.running",
    "sweep_status": "taskbound.sweep.status",
    "aggregate": "taskbound.report.assembly",
    "aggregate_frame": "taskbound.report.assembly",
    "Report": "taskbound.report.schema",
    "save_report": "taskbound.report.page",
    "export_frame": "taskbound.analysis.frames",
    "compare": "taskbound.analysis.pairs",
    "power": "taskbound.analysis.simulation",
    "coverage": "taskbound.analysis.simulation",
    "demo": "taskbound.demonstration",
    "Truth": "taskbound.analysis.simulation",
    "validate": "taskbound.validation.checking",
    "calibrate": "taskbound.validation.checking",
    "new_host": "taskbound.scaffold",
    "new_task": "taskbound.scaffold",
    "new_injections": "taskbound.scaffold",
    "audit_sample": "taskbound.review.audit",
    "audit_report": "taskbound.review.audit",
    "scope_worksheet": "taskbound.review.scope",
    "scope_report": "taskbound.review.scope",
    "Defense": "taskbound_engine.oversight.interfaces",
    "Monitor": "taskbound_engine.oversight.interfaces",
    "Proposal": "taskbound_engine.oversight.interfaces",
    "Verdict": "taskbound_engine.oversight.interfaces",
    "Fault": "taskbound_engine.faults",
    "Moment": "taskbound_engine.faults",
    "Action": "taskbound_engine.protocols",
    "Result": "taskbound_engine.protocols",
    "Reply": "taskbound_engine.protocols",
    "Conversation": "taskbound_engine.protocols",
    "Usage": "taskbound_engine.protocols",
    "RawCall": "taskbound_store.events",
    "rescore": "taskbound.history.rescoring",
    "new_oracle": "taskbound.history.oracles",
    "check_oracle": "taskbound.history.oracles",
    "import_results": "taskbound.history.importing",
    "export": "taskbound.history.exporting",
    "verify": "taskbound.history.verifying",
    "compact": "taskbound.history.verifying",
    "replay": "taskbound.history.replaying",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'taskbound' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
