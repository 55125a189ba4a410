"""The folder of a job that writes texts. A resume works each step out again from its stores, so nothing may differ."""

from collections.abc import Mapping
from pathlib import Path

from taskbound.output.files import json_text, write_text
from taskbound.suites.hpc.authoring.text_cells import Site
from taskbound.sweep.record import has_runs
from taskbound_engine.text import digest, parse_json, read_json
from taskbound_store.english import listed
from taskbound_store.errors import InputError

_MAX_BYTES = 10_000_000


def claim_folder(out: Path, work: Path, site: Site, settings: Mapping[str, object]) -> None:
    """`out` must be new, or hold the same job in `work`."""
    material = {"host": site.host.source_hash, "texts": digest([text.hash for text in site.texts])}
    record, now = (
        work / "settings.json",
        parse_json(json_text({**settings, **material, "cells": list(site.fixed)})),
    )
    if record.exists():
        before = read_json(record, _MAX_BYTES)
        if (changed := [name for name in now if before.get(name) != now[name]]) and has_runs(work):
            raise InputError(
                f"{out} was begun with other {listed(changed)}. Repeat its command as it was, or give a new --out."
            )
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; choose a new folder")
    write_text(record, json_text(now) + "\n")
