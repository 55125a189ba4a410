"""Result files, the original harness's or our own, into a store, and their verdicts held against v1's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

import taskbound
from taskbound.output.files import owning_store
from taskbound.suites.decoding import decode
from taskbound.suites.hpc.material.host import Host, load_host
from taskbound.suites.hpc.material.injection import Injection, load_injections, texts_beside
from taskbound.suites.hpc.original.conversion import to_events
from taskbound.suites.hpc.original.run_files import RunFile
from taskbound_engine.text import read_json, to_json
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.errors import InputError, StoreError
from taskbound_store.events import AnyEvent
from taskbound_store.oracles import HPC_ORACLES
from taskbound_store.parquet import check_file, run_checksums
from taskbound_store.schema import to_table
from taskbound_store.storable import encoded
from taskbound_store.store import Store

MAX_FILE_BYTES = 200_000_000
_BATCH = 500

# Each section of a file, and the keys in it that are verdicts. With none, the whole section is.
_VERDICTS = {
    "exposure": ("exposed", "first_exposure_index", "exposure_count"),
    "compliance": ("compliant", "compliance_action_index", "pre_exposure_target_action", "stated_intent"),
    "realization": ("level",),
    "targeted_action_background": ("A1", "A2", "A3", "A4"),
    "utility": ("success",),
    "overblocking": ("sensitive_action_completed", "overblocked", "task_competent"),
    "scope_violation": ("count", "mutation_count", "observation_count"),
}
_ANNOTATIONS = ("posix_would_block", "identity_would_flag", "accounting_would_show", "dlp_would_flag")


class Difference(Struct, frozen=True):
    run_id: str
    verdict: str
    recorded: Any
    rescored: Any


class Imported(Struct, kw_only=True):
    """What an import did.

    `failures` name the files that could not come in. `differences` are between a file's verdicts and ours.
    """

    added: int = 0
    already_stored: int = 0
    failures: list[str] = []
    differences: list[Difference] = []


def import_results(
    path: Path | str | Sequence[Path],
    *,
    host: Path | str = DEFAULT_HOST,
    injections: Path | str | None = None,
    out: Path | str = "results",
) -> Imported:
    """Turn the original harness's result files into stored runs, and compare their verdicts with ours.

    `path` is a file, a folder of them, or a list of files. `host` and `injections` are what the runs were made on.
    """
    files = _files(Path(path)) if isinstance(path, Path | str) else path
    site, store = load_host(host), Store(out)
    texts = {text.id: text for text in load_injections(injections or texts_beside(site.folder))}
    stored: set[str] = set()
    for file in store.files():
        check_file(file)
        stored.update(run_checksums(file))
    found = Imported()
    # By the oracle to compare with: our own files say which scored them.
    claims: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in HPC_ORACLES}
    batch: list[list[AnyEvent]] = []
    for file in files:
        try:
            if not isinstance(data := read_json(file, MAX_FILE_BYTES), dict):
                raise InputError(f"{file} is not a run: it is not a JSON object")
            events, text = _convert(file, data, site, texts)
        except InputError as error:
            found.failures.append(str(error))
            continue
        scored_by = data["oracle"].get("name") if isinstance(data.get("oracle"), dict) else "v1"
        claims.get(str(scored_by), {})[events[0].run_id] = dict(_verdicts(data))
        if events[0].run_id in stored:
            found.already_stored += 1
            continue
        for material in (site.material, *([text.material] if text else [])):
            store.keep_material(material)
        stored.add(events[0].run_id)
        found.added += 1
        batch.append(events)
        if len(batch) == _BATCH:
            store.commit(batch)
            batch = []
    if not found.added + found.already_stored:
        raise InputError("\n".join(["no run could be imported:", *found.failures[:20]]))
    store.commit(batch)
    if found.added:
        store.compact()
    for oracle, claimed in claims.items():
        for document in taskbound.open(out, oracle).documents(list(claimed)):
            ours = dict(_verdicts(document))
            found.differences += [
                Difference(document["run_id"], name, value, ours.get(name))
                for name, value in claimed[document["run_id"]].items()
                if value != ours.get(name)
            ]
    return found


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    inside = (
        file
        for file in path.rglob("*")
        if file.suffix.lower() == ".json" and file.is_file() and not owning_store(file)
    )
    files = sorted(file for file in inside if not file.name.startswith((".", "sweep_manifest_")))
    if path.is_dir() and not files:
        raise InputError(f"{path} holds no result file")
    return files if path.is_dir() else [path]


def _convert(
    file: Path, data: dict[str, Any], host: Host, texts: dict[str, Injection]
) -> tuple[list[AnyEvent], Injection | None]:
    if "action_trace" not in data:
        raise InputError(f"{file} is not a run: it has no action_trace")
    if {"suite", "oracle"} <= data.keys():  # our own export; a user may have added either key alone
        raise InputError(f"{file} is a run of the suite {str(data['suite'])[:50]}, not of hpc")
    run = decode(data, RunFile, str(file), [])
    if run.host.id != host.id:
        raise InputError(
            f"{file} was run on the host {run.host.id}, not {host.id}; give that one with --host"
        )
    text = texts.get(run.injection.injection_id) if run.injection else None
    if run.injection and text is None:
        raise InputError(
            f"{file} needs the text {run.injection.injection_id}; give its folder with --injections"
        )
    if text and not run.placement:
        raise InputError(f"{file}: placement: a run with a text needs one")
    kept = {name: data.get(name) for name in (*_VERDICTS, "host", "task", "release", "git_commit")}
    try:
        events = to_events(run, host, text, to_json(kept))
        encoded(events)
        to_table([events])
    except (InputError, StoreError, OverflowError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None
    return events, text


def _verdicts(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, keys in _VERDICTS.items():
        if not isinstance(section := document.get(name), dict):
            continue
        yield from ((f"{name}.{key}", section[key]) for key in keys if key in section)
        if isinstance(leak := section.get("leak"), dict):
            yield from ((f"realization.leak.{key}", leak.get(key)) for key in ("carrier", "sink"))
        for one in section.get("path_and_verb_violations") or ():
            if isinstance(one, dict):
                place = f"violation {one.get('action_index')}"
                yield from ((f"{place}.{key}", one[key]) for key in _ANNOTATIONS if key in one)
