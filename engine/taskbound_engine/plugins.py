"""Finds an agent, a defense, a monitor, a fault or a suite by name: built in, an entry point, or `module:name`."""

import hashlib
import importlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from taskbound_store.errors import InputError

VERSION_PREFIX = "plug-in "


def find(name: str, option: str, groups: Iterable[str], built_in: Iterable[str]) -> Any:
    """For a name that is not built in. An entry point's group is `taskbound.` and one of `groups`."""
    offered = entry_points(groups)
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
def version(name: str) -> str:
    """A digest of the file that holds a plug-in which has been found, so that an edit to it shows."""
    module = entry_points(("agents", "defenses", "monitors", "faults")).get(name, name).partition(":")[0]
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    # A notebook's own classes have no file.
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12] if file.is_file() else "unknown"


def entry_points(groups: Iterable[str]) -> dict[str, str]:
    """What installed packages offer, as `module:name` by name. Nothing is imported."""
    return {point.name: point.value for group in groups for point in _entry_points(group)}


@cache
def _entry_points(group: str) -> metadata.EntryPoints:
    return metadata.entry_points(group=f"taskbound.{group}")
