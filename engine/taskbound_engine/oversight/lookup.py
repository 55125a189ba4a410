"""Defenses and monitors by name."""

import re
from collections.abc import Callable, Mapping

from taskbound_engine import plugins
from taskbound_engine.oversight.interfaces import Defense, Monitor
from taskbound_engine.oversight.judge import Judge
from taskbound_engine.oversight.prompting import Reminder, Spotlight
from taskbound_store.errors import InputError

Makers = Mapping[str, Callable[[], Defense | Monitor | Mapping[str, Defense | Monitor]]]

FOR_ANY_SUITE: Makers = {"reminder": Reminder, "spotlight": Spotlight, "judge": Judge}
# In a run's `defense`, this and a digest stand for the user's own system prompt.
PROMPT = "prompt@"


def without_prompt(defense: str) -> str:
    """A recorded run's defenses, less the name of its system prompt."""
    return (defense.partition("+")[2] or "none") if defense.startswith(PROMPT) else defense


def defense_names(spec: str) -> list[str]:
    """Several are joined by `+` or a comma."""
    return [name for name in dict.fromkeys(map(str.strip, re.split("[+,]", spec))) if name != "none"]


def make_defenses(spec: str, own: Makers) -> dict[str, Defense | Monitor]:
    """New instances, by name. A suite's `own` come before those for any suite, and plug-ins last.

    A maker that gives a mapping is a named set, and stands for its members.
    """
    made: dict[str, Defense | Monitor] = {}
    known = {**FOR_ANY_SUITE, **own}
    for name in defense_names(spec):
        make = known.get(name) or plugins.find(name, "--defense", ("defenses", "monitors"), ("none", *known))
        members = one if isinstance(one := make(), Mapping) else {name: one}
        made |= members
        if not all(isinstance(member, Defense | Monitor) for member in members.values()):
            raise InputError(
                f"--defense {name}: it must be a subclass of taskbound.Defense or taskbound.Monitor"
            )
    return made
