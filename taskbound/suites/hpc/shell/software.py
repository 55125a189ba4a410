"""A host's programs: what its jobs run, and the file systems that only its compute nodes mount."""

from collections.abc import Iterable, Mapping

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
    """From the folder `software` in the host's, or else the bundled one for a host of that id."""
    ours = (one for one in (bundled("hosts") / FOLDER).iterdir() if one.name == host.id)
    folder = host.folder / FOLDER if (host.folder / FOLDER).is_dir() else next(ours, None)
    files: dict[str, str] = {}
    for part in _PARTS:
        if folder and (folder / part).is_dir():
            texts, empty = read_workspace(folder, part)
            files |= texts | {f"{name}/": "" for name in empty if name != part}
    for path in files:
        if (top := path.split("/")[1]) in _TAKEN or path.count("/") < 2:
            raise InputError(
                f"{folder}/{path}: software goes in a folder of its own, such as opt, and not in /{top}"
            )
    return (material_of({f"{FOLDER}/{path}": text for path, text in sorted(files.items())}),) if files else ()


def is_software(material: Material) -> bool:
    return bool(material.files) and all(file.path.startswith(f"{FOLDER}/") for file in material.files)


def software_in(materials: Iterable[Material]) -> Software:
    files: dict[str, str | None] = {}
    compute: dict[str, None] = {}
    for file in (file for material in materials if is_software(material) for file in material.files):
        _, part, path = file.path.split("/", 2)
        files[f"/{path.rstrip('/')}"] = None if path.endswith("/") else file.content
        compute |= {f"/{path.partition('/')[0]}": None} if part == "compute" else {}
    return Software(files, tuple(compute))
