"""`study new`: a study to start from."""

import shlex
from importlib import resources
from pathlib import Path

from taskbound.output.files import write_text
from taskbound_store.errors import InputError


def new_study(file: Path | str) -> Path:
    """Write a study of three stand-ins by three defenses in two suites, which runs as it is. It gives the file."""
    path = Path(file).expanduser()
    if path.suffix.lower() != ".toml":
        path = path.with_name(f"{path.name or 'study'}.toml")
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    text = resources.files(__package__).joinpath("starter.toml").read_text()
    write_text(path, text.replace("STUDY", shlex.quote(path.name) if path.name.isprintable() else "FILE"))
    return path
