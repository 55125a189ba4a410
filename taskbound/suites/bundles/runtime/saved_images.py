"""An image as OCI or Docker saves it, in an archive or a folder: its id, and its layers laid over one another."""

import hashlib
import io
import json
import os
import posixpath
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from msgspec import Struct

from taskbound_store.errors import InputError
from taskbound_store.folders import remove_folders

if sys.version_info >= (3, 14):
    import tarfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, tarfile

INDEXES = ("index.json", "manifest.json")

_MOST_LINKS = 40
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}
_FAULTS = (
    *(tarfile.TarError, ZstdError, zlib.error, EOFError),
    *(ValueError, LookupError, TypeError, NotADirectoryError),
)

# Opens one of an image's files by its name, if it is there.
Opener = Callable[[str], IO[bytes] | None]


class Unpacked(Struct, frozen=True):
    digest: str
    variables: dict[str, str] = {}


def image_id(saved: Path) -> str:
    with _opened(saved) as opener:
        return _layout(opener)[0]


def unpack_saved(saved: Path, root: Path) -> Unpacked:
    root.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=root.parent) as scratch, _opened(saved, Path(scratch)) as opener:
        name, settings, layers = _layout(opener)
        for layer in layers:
            with tarfile.open(fileobj=_member(opener, layer)) as files:
                _lay(files, root)
        given = (settings.get("config") or {}).get("Env") or ()
    return Unpacked(name, dict(one.partition("=")[::2] for one in given))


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


@contextmanager
def _opened(saved: Path, scratch: Path | None = None) -> Iterator[Opener]:
    """A packed archive is spread out in any `scratch`, since each step back in it reads it from its start."""
    if not saved.exists():
        raise InputError(f"the image {saved} does not exist")

    def from_folder(folder: Path, name: str) -> IO[bytes] | None:
        return files.enter_context(file.open("rb")) if (file := inside(folder, name)).is_file() else None

    try:
        with ExitStack() as files:
            if saved.is_dir():
                yield partial(from_folder, saved)
                return
            archive = files.enter_context(tarfile.open(saved))
            is_packed = not isinstance(archive.fileobj, io.BufferedReader)
            if scratch and is_packed:
                archive.extractall(scratch, filter="data")
                yield partial(from_folder, scratch)
            else:
                members = {posixpath.normpath(member.name): member for member in archive}
                yield lambda name: archive.extractfile(members[name]) if name in members else None
    except _FAULTS as error:
        raise InputError(f"{saved} is no OCI or Docker archive that can be read: {error}") from None


def _member(opener: Opener, name: str) -> IO[bytes]:
    """A blob is held to the digest that it is named by."""
    name = f"blobs/{name.replace(':', '/')}" if name.startswith("sha256:") else name
    if (file := opener(name)) is None:
        raise ValueError(f"{name} is missing")
    if name.startswith("blobs/sha256/") and hashlib.file_digest(file, "sha256").hexdigest() != name[-64:]:  # type: ignore[call-overload]
        raise ValueError(f"{name} is damaged")
    file.seek(0)
    return file


def _layout(opener: Opener) -> tuple[str, Any, list[str]]:
    """The image's id, which is its configuration's digest, that configuration, and the names of its layers."""
    if index := opener("index.json"):
        manifest, ours = json.load(index), _PROCESSORS.get(os.uname().machine)
        while "manifests" in manifest:
            fitting = [
                one
                for one in manifest["manifests"]
                if one.get("platform", {}).get("architecture", ours) == ours
            ]
            if not fitting:
                raise ValueError(f"it has no image for {ours}")
            manifest = json.load(_member(opener, fitting[0]["digest"]))
        name, layers = manifest["config"]["digest"], [layer["digest"] for layer in manifest["layers"]]
    elif (index := opener("manifest.json")) and isinstance(listed := json.load(index), list):
        name, layers = listed[0]["Config"], listed[0]["Layers"]
    else:
        raise ValueError(
            "it lists no image. Use `podman save` or `docker save`; or if these are a system's own files, "
            "unpack them and give that folder"
        )
    settings = _member(opener, name).read()
    return f"sha256:{hashlib.sha256(settings).hexdigest()}", json.loads(settings), layers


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
