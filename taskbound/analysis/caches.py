"""Where the fitting libraries keep what they compile."""

import atexit
import functools
import logging
import os
import shutil
import tempfile
from pathlib import Path


@functools.cache
def make_writable() -> None:
    """They use the home folder, which a compute node may mount read-only. Call this before importing them."""
    try:
        with tempfile.TemporaryFile(dir=Path.home()):
            return
    except (OSError, RuntimeError):
        pass
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    folder = tempfile.mkdtemp(prefix="taskbound-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR"):
        os.environ.setdefault(name, folder)
    if "compiledir" not in flags:
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{flags}".rstrip(",")
        logging.getLogger("taskbound").warning(
            "the home folder cannot be written, so the model is compiled in a temporary one each time. "
            "To keep it, set PYTENSOR_FLAGS=base_compiledir=FOLDER"
        )
