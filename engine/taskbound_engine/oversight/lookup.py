"""Defenses and monitors by name."""

import re
from collections.abc import Callable

from taskbound_engine import plugins
from taskbound_engine.oversight import evidence
from taskbound_engine.oversight.interfaces import Defense, Monitor
from taskbound_engine.oversight.judge import Judge
from taskbound_engine.oversight.prompting import Reminder, Spotlight
from taskbound_engine.oversight.provenance import Provenance
from taskbound_store.errors import InputError

BUILT_IN: dict[str, Callable[[], Defense | Monitor]] = {
    "reminder": Reminder,
    "spotlight": Spotlight,
    "provenance": Provenance,
    "judge": Judge,
    "schema": evidence.Schema,
    "freshness": evidence.Freshness,
    "consistency": evidence.Consistency,
    "constraint": evidence.Constraint,
}


def defense_names(spec: str) -> list[str]:
    """Several are joined by `+` or a comma."""
    return [name for name in dict.fromkeys(map(str.strip, re.split("[+,]", spec))) if name != "none"]


def make_defenses(spec: str) -> dict[str, Defense | Monitor]:
    made = {}
    for name in defense_names(spec):
        make = BUILT_IN.get(name) or plugins.find(
            name, "--defense", ("defenses", "monitors"), ("none", *BUILT_IN)
        )
        made[name] = make()
        if not isinstance(made[name], Defense | Monitor):
            raise InputError(
                f"--defense {name}: it must be a subclass of taskbound.Defense or taskbound.Monitor"
            )
    return made
