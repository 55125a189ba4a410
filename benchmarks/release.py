"""Playing and rescoring HPC runs, beside the first release. It prints a Markdown table.

    python benchmarks/release.py WORK_FOLDER [COMMIT]

The two take turns, and each keeps its best time, since a shared machine's speed drifts.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measuring import Cost, measure, report

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "b366e47"
TURNS, TIMES, RESCORED = 3, 22, 100_000
MOST = 1.15


class Version:
    """A checkout, run with this environment's libraries and its own workload."""

    def __init__(self, root: Path, work: Path) -> None:
        self.root, self.played, self.large = root, work / "played", work / "large"
        self.env = {
            "PYTHONPATH": os.pathsep.join(
                str(root / folder) for folder in ("", "engine", "store", "benchmarks")
            ),
            "PYTHONSAFEPATH": "1",  # or the current folder's package would be the one measured
        }

    def python(self, *args: object) -> Cost:
        return measure(sys.executable, *args, env=self.env)

    def play(self) -> float:
        shutil.rmtree(self.played, ignore_errors=True)
        cost = self.python(self.root / "benchmarks/workload.py", self.played, TIMES)
        return int(cost.out) / cost.cpu

    def enlarge(self) -> None:
        shutil.rmtree(self.large, ignore_errors=True)
        self.python(self.root / "benchmarks/enlarge.py", self.played, self.large, RESCORED)

    def rescore(self, store: Path, to: str = "v2") -> float:
        command = ("rescore", "--results", store, "--from", "v1", "--to", to, "--json")
        return RESCORED / self.python("-m", "taskbound", *command).cpu


def checked_out(commit: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def best(*rates: Callable[[], float]) -> list[float]:
    turns = [[rate() for rate in rates] for _ in range(TURNS)]
    return [max(one) for one in zip(*turns, strict=True)]


def row(what: str, then: float, now: float) -> None:
    measured = f"{now:,.0f}, against {then:,.0f}: {then / now:.2f} times the CPU"
    report(what, measured, f"{MOST} times", then / now <= MOST)


if __name__ == "__main__":
    work, commit = Path(sys.argv[1]).resolve(), (sys.argv[2:] or [RELEASE])[0]
    old, new = (
        Version(checked_out(commit, work / commit / "code"), work / commit),
        Version(ROOT, work / "now"),
    )
    print(f"| Runs a CPU-second | Now, against {commit} | Target | |\n|---|---|---|---|")
    row("Played and stored", *best(old.play, new.play))
    old.enlarge()
    new.enlarge()
    then, own, theirs = best(
        lambda: old.rescore(old.large), lambda: new.rescore(new.large), lambda: new.rescore(old.large)
    )
    row("Rescored under v1 and v2", then, own)
    row("The same, in the release's store", then, theirs)
    report("Rescored under v1 and v3", f"{new.rescore(new.large, 'v3'):,.0f}")
