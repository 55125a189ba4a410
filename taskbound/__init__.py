"""TaskBound's public API. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "taskbound.analysis.frames": "export_frame",
    "taskbound.analysis.pairs": "compare",
    "taskbound.analysis.simulation": "power coverage Truth",
    "taskbound.demonstration": "demo",
    "taskbound.history.exporting": "export",
    "taskbound.history.importing": "import_results",
    "taskbound.history.oracles": "new_oracle check_oracle",
    "taskbound.history.replaying": "replay",
    "taskbound.history.rescoring": "rescore",
    "taskbound.history.verifying": "verify compact",
    "taskbound.readiness": "preflight",
    "taskbound.report.assembly": "aggregate aggregate_frame",
    "taskbound.report.page": "save_report",
    "taskbound.report.schema": "Report",
    "taskbound.results": "open Results",
    "taskbound.review.audit": "audit_sample audit_report",
    "taskbound.review.scope": "scope_worksheet scope_report",
    "taskbound.running": "load_scenario run",
    "taskbound.scaffold": "new_host new_task new_injections",
    "taskbound.sweep.budget": "Prices",
    "taskbound.sweep.planning": "plan_sweep",
    "taskbound.sweep.running": "run_sweep",
    "taskbound.sweep.schedule": "Design Schedule load_schedule",
    "taskbound.sweep.status": "sweep_status",
    "taskbound.validation.checking": "validate calibrate",
    "taskbound_engine.agents.settings": "AgentSettings",
    "taskbound_engine.faults": "Fault Moment",
    "taskbound_engine.oversight.interfaces": "Defense Monitor Proposal Verdict",
    "taskbound_engine.protocols": "Action Result Reply Conversation Usage",
    "taskbound_engine.scenario": "RunOptions",
    "taskbound_store.errors": "TaskBoundError CheckFailed InputError EndpointError "
    "SpendCeilingReached StoreError",
    "taskbound_store.events": "RawCall",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'taskbound' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
