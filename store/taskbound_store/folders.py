"""Removing folders that an agent's commands have worked in."""

import subprocess
from collections.abc import Iterable
from pathlib import Path


def remove_folders(folders: Iterable[Path]) -> None:
    """They may be locked, or deeper than `shutil.rmtree` can go. Neither program follows a link inside them."""
    names = [str(folder.absolute()) for folder in folders if folder.exists()]
    if names and subprocess.run(["rm", "-rf", *names], stderr=subprocess.DEVNULL).returncode:
        subprocess.run(["chmod", "-fR", "u+rwX", *names], check=False)
        subprocess.run(["rm", "-rf", *names], check=False)
