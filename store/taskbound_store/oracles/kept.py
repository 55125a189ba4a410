"""A suite's own SQL as a store keeps it, so that runs can be scored and shared without the suite's code."""

import json
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from taskbound_store import layout
from taskbound_store.disk import write_atomically
from taskbound_store.errors import InputError, StoreError
from taskbound_store.oracles.definition import MANIFEST, Oracle, load_oracle

_FOLDER, _LATEST, _PARENT = f"{layout.MATERIAL}/oracles", "latest.json", "parent"


class _Latest(Struct, frozen=True, order=True):
    """The version that last played a run in a store, and since when."""

    since: float
    hash: str


def keep(store: Path, oracle: Oracle, latest: bool = True) -> None:
    if oracle.built_in:
        return
    folder = store / _FOLDER / layout.safe_name(oracle.suite or "")
    try:
        _read(folder / oracle.hash)
    except StoreError:
        _write(folder / oracle.hash, oracle)
    if latest and ((before := _latest(folder)) is None or before.hash != oracle.hash):
        if before:
            logging.getLogger("taskbound").warning(
                f"{store} kept other SQL for the suite {oracle.suite}; all its runs of that name are now scored by "
                f"{oracle.folder}. If that is another suite, rename it in its {MANIFEST}"
            )
        write_atomically(folder / _LATEST, msgspec.json.encode(_Latest(time.time(), oracle.hash)))


def kept_oracle(stores: Iterable[Path], suite: str, version: str | None = None) -> Oracle | None:
    """The suite's oracle of that hash, or else the one that played a run last."""
    folders = [store / _FOLDER / layout.safe_name(suite) for store in stores]
    if version is None and (found := list(filter(None, map(_latest, folders)))):
        version = max(found).hash
    copies = (folder / layout.safe_name(version) for folder in folders if version)
    return next((_read(copy).for_suite(suite) for copy in copies if copy.is_dir()), None)


def check_one_version(stores: Iterable[Path], suite: str) -> None:
    """Stores that differ in a suite's SQL leave it open which is meant."""
    folders = (store / _FOLDER / layout.safe_name(suite) for store in stores)
    copies = {found.hash: folder / found.hash for folder in folders if (found := _latest(folder))}
    if len(copies) > 1:
        raise InputError(
            f"these stores keep different SQL for the suite {suite}: {', '.join(map(str, copies.values()))}. Give "
            "--suite one of those, or the suite's own folder. If they are different suites, read them apart"
        )


def kept_suites(stores: Iterable[Path]) -> set[str]:
    return {file.parent.name for store in stores for file in (store / _FOLDER).glob(f"*/{_LATEST}")}


def damaged_copies(store: Path) -> list[Path]:
    damaged = []
    for folder in sorted(path for path in (store / _FOLDER).glob("*/[!.]*") if path.is_dir()):
        try:
            _read(folder)
        except StoreError:
            damaged.append(folder)
    return damaged


def _latest(folder: Path) -> _Latest | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode((folder / _LATEST).read_bytes(), type=_Latest)
    return None


def _read(folder: Path) -> Oracle:
    with suppress(InputError):
        if (oracle := load_oracle(folder)).hash == folder.name:
            return oracle
    raise StoreError(
        f"{folder} is no longer the SQL that its hash names. Give --suite the suite's own folder"
    )


def _write(folder: Path, oracle: Oracle) -> None:
    assert oracle.extends
    if not oracle.extends.built_in:
        _write(folder / _PARENT, oracle.extends)
    for stale in folder.glob("*.sql"):
        if stale.name not in (file.path.name for file in oracle.files):
            stale.unlink()
    for file in oracle.files:
        write_atomically(folder / file.path.name, file.text.encode())
    extends = oracle.extends.name if oracle.extends.built_in else _PARENT
    values = {"name": oracle.name, "suite": oracle.suite, "extends": extends, "changes": oracle.changes}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    write_atomically(folder / MANIFEST, "".join(lines).encode())
