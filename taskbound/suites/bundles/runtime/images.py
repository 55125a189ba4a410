"""A bundle's image, as a root folder: from a saved image, a folder, or whatever podman or docker can save."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from taskbound.suites.bundles.material.bundle_files import DOCKERFILE, Source
from taskbound.suites.bundles.runtime.machines import copy_folder
from taskbound.suites.bundles.runtime.repositories import paths_in
from taskbound.suites.bundles.runtime.saved_images import INDEXES, Unpacked, image_id, unpack_saved
from taskbound_engine.text import digest
from taskbound_store.errors import StoreError

_ARCHIVES = (".tar", ".gz", ".tgz", ".zst", ".xz", ".oci")


def fingerprint(source: Source) -> str | None:
    """What tells this image from another, without unpacking it. None if the bundle has no image."""
    if (given := source.manifest.runtime.image) is None:
        context = (source.folder / DOCKERFILE).parent
        return (
            _of_folder(context, by_content=True)
            if (source.folder / DOCKERFILE).exists() and not source.origin
            else None
        )
    if _is_root(place := source.place(given)):
        return _of_folder(place, by_content=False)
    if place.exists() or given.endswith(_ARCHIVES) or given.startswith((".", "/", "~")):
        return image_id(place)
    return given


def unpack(source: Source, root: Path) -> Unpacked:
    given = source.manifest.runtime.image
    if given and _is_root(place := source.place(given)):
        copy_folder(place, root)
        return Unpacked(_of_folder(root, by_content=True))
    if given and source.place(given).exists():
        return unpack_saved(source.place(given), root)
    _save(source, saved := root.with_name("image.tar"))
    found = unpack_saved(saved, root)
    saved.unlink()
    return found


def _is_root(place: Path) -> bool:
    """A system may have a file named as an image's index, but a saved image has no `bin`."""
    has_index = any((place / name).exists() for name in INDEXES)
    return place.is_dir() and (os.path.lexists(place / "bin") or not has_index)


def _of_folder(folder: Path, by_content: bool) -> str:
    def facts(place: Path) -> object:
        if place.is_symlink():
            return str(place.readlink())
        if not by_content:
            return place.stat().st_size
        with place.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    listed = [[path, facts(folder / path)] for path in sorted(paths_in(folder))]
    return "sha256:" + hashlib.sha256(json.dumps(listed).encode()).hexdigest()


def _save(source: Source, file: Path) -> None:
    reference = source.manifest.runtime.image
    if (program := shutil.which("podman") or shutil.which("docker")) is None:
        where = f"{source.where}: {reference}" if reference else source.folder / DOCKERFILE
        raise StoreError(
            f"{where} needs podman or docker. On a machine that has one, save the image as an archive, "
            "and give that file as runtime.image"
        )
    if reference:
        _run([program, "pull", "--", reference], f"{reference} cannot be pulled")
    else:
        reference = f"localhost/taskbound:{digest(fingerprint(source))}"
        context = (source.folder / DOCKERFILE).parent.absolute()
        _run(
            [program, "build", "-t", reference, str(context)], f"{source.folder / DOCKERFILE} cannot be built"
        )
    _run([program, "save", "-o", str(file), "--", reference], f"{reference} cannot be saved")


def _run(command: list[str], problem: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if done.returncode:
        raise StoreError(f"{problem}: {done.stderr.strip()[-1000:]}")
