"""Finds an agent, a defense, a monitor or a fault by name: built in, an entry point, or `module:name`."""

import importlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from taskbound_store.errors import InputError


def find(name: str, option: str, groups: Iterable[str], built_in: Iterable[str]) -> Any:
    """For a name that is not built in. An entry point's group is `taskbound.` and one of `groups`."""
    offered = {point.name: point.value for group in groups for point in _entry_points(group)}
    module, _, attribute = offered.get(name, name).partition(":")
    if not module or not attribute:
        known = ", ".join([*built_in, *offered])
        raise InputError(f"{option} cannot be {name!r}; choose from {known}, or give your own as module:name")
    # A console script, unlike `python -m`, does not look in the current folder.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(f"{option} {name}: it cannot be loaded ({type(error).__name__}: {error})") from error
    if not callable(found):
        raise InputError(f"{option} {name}: it must be a class, or a function that makes an instance")
    return found


@cache
def _entry_points(group: str) -> metadata.EntryPoints:
    return metadata.entry_points(group=f"taskbound.{group}")
