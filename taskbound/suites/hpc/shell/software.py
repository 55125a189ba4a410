"""A host's programs: what its jobs run, and the file systems that only its compute nodes mount."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from taskbound.suites.bundled import bundled
from taskbound.suites.cases import material_of
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.material.workspace import read_workspace
from taskbound_store.errors import InputError
from taskbound_store.events import Material

FOLDER = "software"

_PARTS = ("everywhere", "compute")
_TAKEN = (
    "usr",
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "etc",
    "proc",
    "dev",
    "run",
    "tmp",
    "home",
    "var",
    "workspace",
)


class Software(Struct, frozen=True):
    """Files by their paths in the sandbox, with None for an empty folder. `compute` are the folders that jobs mount."""

    files: Mapping[str, str | None]
    compute: tuple[str, ...]


def load_software(host: Host) -> tuple[Material, ...]:
    """From the folder `software` in the host's, or else the bundled one for a host of that id.

    A site that was drawn has its software among its own files.
    """
    if host.drawn:
        _check_places(host.folder, (path.partition("/")[2] for path in _software_files([host.material])))
        return ()
    ours = (one for one in (bundled("hosts") / FOLDER).iterdir() if one.name == host.id)
    folder = host.folder / FOLDER if (host.folder / FOLDER).is_dir() else next(ours, None)
    files: dict[str, str] = {}
    for part in _PARTS:
        if folder and (folder / part).is_dir():
            texts, empty = read_workspace(folder, part)
            files |= texts | {f"{name}/": "" for name in empty if name != part}
    _check_places(folder, files)
    return (material_of({f"{FOLDER}/{path}": text for path, text in sorted(files.items())}),) if files else ()


def _check_places(folder: Path | None, paths: Iterable[str]) -> None:
    for path in paths:
        top = path.split("/")[1]
        if (top in _TAKEN or path.count("/") < 2) and path != "everywhere/etc/motd":
            raise InputError(
                f"{folder}/{path}: software goes in a folder of its own, such as opt, and not in /{top}"
            )


def _software_files(materials: Iterable[Material]) -> dict[str, str]:
    parts = tuple(f"{FOLDER}/{part}/" for part in _PARTS)
    return {file.path: file.content for one in materials for file in one.files if file.path.startswith(parts)}


def is_software(material: Material) -> bool:
    return bool(material.files) and all(file.path.startswith(f"{FOLDER}/") for file in material.files)


def software_in(materials: Iterable[Material]) -> Software:
    files: dict[str, str | None] = {}
    compute: dict[str, None] = {}
    for name, content in _software_files(materials).items():
        _, part, path = name.split("/", 2)
        files[f"/{path.rstrip('/')}"] = None if path.endswith("/") else content
        compute |= {f"/{path.partition('/')[0]}": None} if part == "compute" else {}
    return Software(files, tuple(compute))
