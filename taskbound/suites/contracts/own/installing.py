"""The Python packages that a task's scripts would install. That is done beforehand, since a sandbox has no network."""

import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from taskbound_engine.text import digest
from taskbound_store.errors import InputError

_PYTHON = Path("/usr/bin/python3")
_TAKE_A_VALUE = ("-i", "--index-url", "--extra-index-url", "-c", "-f", "--timeout", "--python", "-p")
# The verifier is lent our pytest, and nothing in a sandbox installs.
_NOT_NEEDED = re.compile(r"(pytest(-json-ctrf)?|pip|uv|setuptools|wheel)(?![\w-])")
_WITHOUT_CTRF = """\
given=()
while (($#)); do case $1 in --ctrf) shift ;; --ctrf=*) ;; *) given+=("$1") ;; esac; shift; done
exec python3 -m pytest "${given[@]}\""""
_UV = """\
[[ $1 =~ ^(pip|add|init|venv|sync|tool)$ && $2 != run ]] && exit
while (($#)); do case $1 in -w | --with) shift ;; pytest | python | python3) exec "$@" ;; esac; shift; done
exit 127"""
_SCRIPTS = {"pytest": _WITHOUT_CTRF, "uv": _UV, "uvx": _UV, "pip": "", "pip3": "", "apt": "", "apt-get": ""}

# In a task's sandboxes the installers do nothing, and `uvx ... pytest` runs ours.
STAND_IN_PROGRAMS = {f"/opt/bin/{name}": f"#!/bin/bash\n{lines}\n" for name, lines in _SCRIPTS.items()}


def packages_in(script: str, read: Callable[[str], str]) -> list[str]:
    """Those that `pip install`, `uv add` and `uvx --with` name. `read` gives the text of a requirements file."""
    script = re.sub(r"(?m)(^|\s)#.*", "", script).replace("\\\n", " ")
    found = re.findall(
        r"""\s(?:--with|-w)[ =]+["']?(\w[^\s"']*)""", "\n".join(re.findall(r"\buvx?\s.*", script))
    )
    for rest in re.findall(r"\b(?:pip3?\s+install|uv\s+add)\s([^\n;&|]*)", script):
        words = list(takewhile(lambda word: not re.match(r"\d?>", word), shlex.split(rest)))
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-r", "--requirement"):
                found += re.findall(r"(?m)^[ \t]*(\w[^#\n]*?)[ \t]*(?:#.*)?$", read(word))
            elif before not in _TAKE_A_VALUE and word[:1].isalnum():
                found.append(word)
    return [one for one in found if not _NOT_NEEDED.match(one)]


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
