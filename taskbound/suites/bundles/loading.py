"""Bundles as cases, and getting one ready to be played."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from taskbound.suites.base import Case, Suite
from taskbound.suites.bundles.grading import patching
from taskbound.suites.bundles.grading.evaluating import Evaluator
from taskbound.suites.bundles.material import bundle_files
from taskbound.suites.bundles.material.bundle_files import MANIFEST, Source
from taskbound.suites.bundles.runtime.machines import Prepared
from taskbound.suites.bundles.runtime.preparing import prepare, prepared_folder, runtime_key, scratch_folder
from taskbound.suites.bundles.runtime.repositories import Git, GitError
from taskbound.suites.bundles.stages import Bundle
from taskbound.suites.cases import storable
from taskbound_store.errors import InputError


class BundleCase(Case, frozen=True, kw_only=True):
    """A case that knows its folder. A store keeps neither that nor the repository's address."""

    source: Source


def bundle_cases(suite: Suite, given: Path | None, factors: Mapping[str, str]) -> list[Case]:
    """`given` is a bundle or a folder of them, and by default the examples."""
    folder = bundle_files.find_bundle(given) if given else bundle_files.examples()
    if not folder.is_dir():
        names = ", ".join(one.name for one in bundle_files.bundle_folders(bundle_files.examples()))
        raise InputError(f"{given} is neither a folder nor one of the examples, which are {names}")
    sources: dict[str, Source] = {}
    for source in map(bundle_files.read_source, bundle_files.bundle_folders(folder)):
        if (other := sources.setdefault(source.id, source)) is not source:
            raise InputError(
                f"{other.folder / MANIFEST} and {source.folder / MANIFEST} both have the id {source.id}"
            )
    if not sources:
        raise InputError(
            f"{folder} has no {MANIFEST} in it or beneath it; `taskbound bundle init` writes one"
        )
    return [
        storable(suite, BundleCase(task=name, factors=factors, data=_bundle(source), source=source))
        for name, source in sources.items()
    ]


def make_ready(case: Case, home: Path) -> None:
    if isinstance(case, BundleCase):
        bundle = msgspec.convert(case.data, Bundle)
        prepared = prepare(case.source, home, bundle.runtime)
        with scratch_folder(prepared) as scratch:
            Evaluator(prepared, bundle.hidden, bundle.evaluation, scratch, case.source.folder)


def patch_as_text(patch: bytes, case: Case, home: Path) -> str:
    """For the tool `apply_patch`: written anew for the solver's checkout, or as it is if it does not apply."""
    prepared = Prepared.read(prepared_folder(home, case.data["runtime"]))
    with scratch_folder(prepared) as scratch, suppress(GitError):
        git = Git.new(scratch, prepared.git)
        return patching.diff(git, prepared.facts.tree, patching.patched_source(git, prepared.facts, patch))
    return patch.decode(json.detect_encoding(patch), errors="replace")


def _bundle(source: Source) -> Bundle:
    manifest = source.manifest
    return Bundle(
        description=bundle_files.read_description(source.folder),
        commit=manifest.repository.commit,
        runtime=runtime_key(source),
        workdir=manifest.runtime.workdir,
        evaluation=manifest.evaluation,
        hidden=bundle_files.read_hidden(source.folder),
    )
