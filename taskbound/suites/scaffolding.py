"""Writes a small working suite to start from."""

import re
from pathlib import Path

from taskbound.output.files import write_text
from taskbound.suites.registry import BUILT_IN
from taskbound_store.errors import InputError
from taskbound_store.oracles.definition import COMMON, MANIFEST, schema_name

_TEMPLATE = Path(__file__).with_name("starter_suite")


def new_suite(folder: Path | str) -> list[Path]:
    """Write a working suite into a new folder, named after that folder, and give its files."""
    folder = Path(folder).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already; choose a new folder")
    name = schema_name(folder)
    name = f"my_{name}" if name in BUILT_IN else name
    texts = {
        file.name: file.read_text()
        for file in _TEMPLATE.iterdir()
        if re.fullmatch(r"\w+\.(py|sql)", file.name)
    }
    texts[MANIFEST] = f'name = "{name}"\nsuite = "{name}"\nextends = "{COMMON}"\n'
    for file, text in texts.items():
        write_text(folder / file, text)
    return sorted(folder / file for file in texts)
