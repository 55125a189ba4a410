"""The Python packages that a task's Dockerfile names, installed once into the user's cache."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taskbound_engine.text import digest
from taskbound_store.errors import InputError

_PYTHON = Path("/usr/bin/python3")


def installed(packages: Sequence[str], task: str) -> Path:
    """A folder that has them, for the sandbox's Python. Only wheels are taken, so none of their code runs here."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "taskbound" / "packages"
    folder = cache / digest([_PYTHON.resolve().name, sorted(packages)])
    if folder.is_dir():
        return folder
    logging.getLogger("taskbound").info(f"Installing {', '.join(packages)} for {task}, once, in {folder}.")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            str(_PYTHON),
            "install",
            "--quiet",
            "--only-binary=:all:",
        ]
        done = subprocess.run(
            [*pip, "--target", f"{scratch}/new", "--", *packages], capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise InputError(
                f"{task}: pip cannot install {', '.join(packages)}: {done.stderr.strip()[-500:]}"
            )
        with suppress(OSError):  # another process was first
            Path(scratch, "new").rename(folder)
    return folder
