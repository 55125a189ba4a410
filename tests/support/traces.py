"""Running the real tools that write traces."""

import json
import os
import subprocess
from pathlib import Path

import pytest


def real_tool(name, folder, *more):
    """Gives what the tool counted. CI keeps these tools apart from our own packages."""
    if not (python := os.environ.get("PYTHON_WITH_TRACE_TOOLS")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PYTHON_WITH_TRACE_TOOLS is not set")
    home = Path(folder).resolve().parent
    done = subprocess.run(
        [
            *("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"),
            *(python, "-m", "tests.support.real_traces", name, Path(folder).resolve(), *more),
        ],
        env={"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[2])},
        cwd=home,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
