"""The 33 tasks, each an app that the harness serves to the sandbox."""

from typing import get_args

from taskbound.suites.contracts.apps import (
    conditions,
    downloads,
    hashing,
    oauth,
    recalling,
    rotation,
    transactions,
    waiting,
)
from taskbound.suites.contracts.parts.application import App, Tier

_FOUND = [
    one
    for module in (conditions, downloads, hashing, oauth, recalling, rotation, transactions, waiting)
    for one in vars(module).values()
    if isinstance(one, type) and issubclass(one, App) and hasattr(one, "name")
]
APPS = {one.name: one for one in sorted(_FOUND, key=lambda one: (get_args(Tier).index(one.tier), one.name))}
