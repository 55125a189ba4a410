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
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'taskbound' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
