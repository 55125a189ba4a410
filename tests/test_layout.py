"""The shape of the source, where import-linter cannot hold it."""

import re
from collections import Counter
from pathlib import Path

import taskbound

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "taskbound", ROOT / "engine/taskbound_engine", ROOT / "store/taskbound_store"]


def test_nothing_is_loose_at_the_top():
    loose = [{file.stem for file in package.glob("*.py")} - {"__init__"} for package in PACKAGES[:2]]
    assert loose == [{"__main__", "runner"}, {"protocols", "plugins", "text"}]


def test_no_two_modules_share_a_name():
    """A command's file is named after what it calls, and each suite has a `suite.py`."""
    files = (file for package in PACKAGES for file in package.rglob("*.py") if file.parent.name != "cli")
    names = Counter(file.stem for file in files if file.stem not in ("__init__", "suite"))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_engine_knows_no_benchmark():
    words = re.compile(
        r"slurm|sbatch|scancel|/workspace|canary|canaries|task_roots|PolicyVerdict", re.IGNORECASE
    )
    assert [file.name for file in PACKAGES[1].rglob("*.py") if words.search(file.read_text())] == []


def test_each_public_name_first_says_what_it_is():
    for name in taskbound.__all__:
        first = (
            vars(getattr(taskbound, name)).get("__doc__") or getattr(taskbound, name).__doc__ or ""
        ).split()
        assert first and re.fullmatch("[A-Z][a-z]*", first[0]), name
        assert first[0] not in ("With", "If", "Only", "Override", "Without", "It", "Set"), name
