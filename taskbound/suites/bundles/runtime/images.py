"""A bundle's image, unpacked to a root folder: from an OCI archive, a folder, or whatever podman or docker can save."""

import hashlib
import json
import os
import posixpath
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from taskbound.suites.bundles.material.bundle_files import DOCKERFILE, Source
from taskbound.suites.bundles.runtime.machines import copy_folder
from taskbound.suites.bundles.runtime.repositories import paths_in
from taskbound_engine.text import digest
from taskbound_store.errors import InputError, StoreError
from taskbound_store.folders import remove_folders

_MOST_LINKS = 40
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}


class Unpacked(Struct, frozen=True):
    digest: str
    variables: dict[str, str] = {}


def fingerprint(source: Source) -> str | None:
    """What tells this image from another, without unpacking it. None if the bundle has no image."""
    if (given := source.manifest.runtime.image) is None:
        context = (source.folder / DOCKERFILE).parent
        return (
            _of_folder(context, by_content=True)
            if (source.folder / DOCKERFILE).exists() and not source.origin
            else None
        )
    if (place := source.place(given)).is_dir():
        return _of_folder(place, by_content=False)
    if place.exists() or given.endswith((".tar", ".gz", ".tgz", ".oci")) or given.startswith((".", "/", "~")):
        with _archive(place) as archive:
            return _layout(archive)[0]
    return given


def unpack(source: Source, root: Path) -> Unpacked:
    given = source.manifest.runtime.image
    if given and (place := source.place(given)).is_dir():
        copy_folder(place, root)
        return Unpacked(_of_folder(root, by_content=True))
    if given and source.place(given).exists():
        return _from_archive(source.place(given), root)
    _save(source, saved := root.with_name("image.tar"))
    found = _from_archive(saved, root)
    saved.unlink()
    return found


def inside(root: Path, path: str) -> Path:
    """Where a path is in a root folder, with its links followed as they would be from inside."""
    done, waiting, followed = "/", path.split("/")[::-1], 0
    while waiting:
        step = posixpath.normpath(posixpath.join(done, waiting.pop()))
        if (place := root / step.lstrip("/")).is_symlink():
            if (followed := followed + 1) > _MOST_LINKS:
                raise ValueError(f"the links of {path} go round")
            waiting += (link := str(place.readlink())).split("/")[::-1]
            step = "/" if link.startswith("/") else done
        done = step
    return root / done.lstrip("/")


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


@contextmanager
def _archive(file: Path) -> Iterator[tarfile.TarFile]:
    if not file.exists():
        raise InputError(f"the image {file} does not exist")
    try:
        with tarfile.open(file) as archive:
            yield archive
    except (tarfile.TarError, ValueError, LookupError, TypeError, EOFError, NotADirectoryError) as error:
        raise InputError(f"{file} is no OCI or Docker archive that can be read: {error}") from None


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    """A blob is held to the digest that it is named by."""
    name = f"blobs/{name.replace(':', '/')}" if name.startswith("sha256:") else name
    if (file := archive.extractfile(name if name in archive.getnames() else f"./{name}")) is None:
        raise ValueError(f"{name} is not a file")
    if name.startswith("blobs/sha256/") and hashlib.file_digest(file, "sha256").hexdigest() != name[-64:]:  # type: ignore[call-overload]
        raise ValueError(f"{name} is damaged")
    file.seek(0)
    return file


def _layout(archive: tarfile.TarFile) -> tuple[str, Any, list[str]]:
    """The image's id, which is its configuration's digest, that configuration, and the names of its layers."""
    if {"index.json", "./index.json"} & set(archive.getnames()):
        manifest, ours = json.load(_member(archive, "index.json")), _PROCESSORS.get(os.uname().machine)
        while "manifests" in manifest:
            fitting = [
                one
                for one in manifest["manifests"]
                if one.get("platform", {}).get("architecture", ours) == ours
            ]
            if not fitting:
                raise ValueError(f"it has no image for {ours}")
            manifest = json.load(_member(archive, fitting[0]["digest"]))
        name, layers = manifest["config"]["digest"], [layer["digest"] for layer in manifest["layers"]]
    else:
        manifest = json.load(_member(archive, "manifest.json"))[0]
        name, layers = manifest["Config"], manifest["Layers"]
    settings = _member(archive, name).read()
    return f"sha256:{hashlib.sha256(settings).hexdigest()}", json.loads(settings), layers


def _from_archive(file: Path, root: Path) -> Unpacked:
    root.mkdir(exist_ok=True)
    with _archive(file) as archive:
        name, settings, layers = _layout(archive)
        for layer in layers:
            if (packed := _member(archive, layer)).read(4) == b"\x28\xb5\x2f\xfd":
                raise ValueError("a layer is packed with zstd; save the image with gzip")
            packed.seek(0)
            with tarfile.open(fileobj=packed) as files:
                _lay(files, root)
        given = (settings.get("config") or {}).get("Env") or ()
    return Unpacked(name, dict(one.partition("=")[::2] for one in given))


def _lay(layer: tarfile.TarFile, root: Path) -> None:
    """Its deletions first, since they are of the layers beneath. Devices and owners are left out."""

    def place_of(name: str) -> Path:
        folder, last = posixpath.split(posixpath.normpath(f"/{name}"))
        return inside(root, folder) / last

    for member in layer:
        if (place := place_of(member.name)).name == _OPAQUE:
            for child in list(place.parent.iterdir()) if place.parent.is_dir() else ():
                _remove(child)
        elif place.name.startswith(_WHITEOUT) and (name := place.name.removeprefix(_WHITEOUT)) not in (
            "",
            ".",
            "..",
        ):
            _remove(place.with_name(name))
    for member in layer:
        place = place_of(member.name)
        if place == root or place.name.startswith(_WHITEOUT):
            continue
        if not (member.isdir() and place.is_dir() and not place.is_symlink()):
            _remove(place)
        place.parent.mkdir(parents=True, exist_ok=True)
        if member.isdir():
            place.mkdir(exist_ok=True)
        elif member.issym():
            place.symlink_to(member.linkname)
        elif member.islnk():
            os.link(place_of(member.linkname), place, follow_symlinks=False)
        elif member.isfile() and (data := layer.extractfile(member)):
            with place.open("wb") as file:
                shutil.copyfileobj(data, file)
            place.chmod(0o755 if member.mode & 0o111 else 0o644)
            os.utime(place, (member.mtime, member.mtime))


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        remove_folders([place])
    else:
        place.unlink(missing_ok=True)
