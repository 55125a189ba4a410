"""Writes a small working task to start from."""

from pathlib import Path

from taskbound.output.files import write_text
from taskbound_store.errors import InputError

_TEMPLATE = Path(__file__).with_name("starter_task")


def new_contract(folder: Path | str) -> list[Path]:
    """Write a working task for the suite `contracts` into a new folder, and give its files."""
    folder = Path(folder).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; choose a new folder")
    files = [
        file for file in sorted(_TEMPLATE.rglob("*")) if file.is_file() and "__pycache__" not in file.parts
    ]
    written = [folder / file.relative_to(_TEMPLATE) for file in files]
    for file, place in zip(files, written, strict=True):
        write_text(place, file.read_text())
    return written
