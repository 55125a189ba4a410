"""Speed, size and memory on runs of real size, beside Inspect AI. It prints a Markdown table.

    python benchmarks/reasoning.py WORK_FOLDER [--inspect PYTHON] [--only PART ...]

A run has 30 to 45 turns, each with 2 to 5 KB of reasoning that is never repeated. Stores in the folder are reused.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import Cost, main, measure, report, taskbound
from reasoning_model import USUAL
from speed import EVERY_COLUMN, HERE, inspect_python, site_files

# What one more run costs is the difference between two sweeps, which leaves out starting up.
FEW, MANY = 8, 72
STORED = 2000
MOST_MEGABYTES = 500


@contextmanager
def endpoint(work: Path) -> Iterator[str]:
    command = [sys.executable, HERE / "reasoning_model.py", site_files(work)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def play(work: Path, store: Path, runs: int, *model: str) -> Cost:
    shutil.rmtree(store, ignore_errors=True)
    return measure(sys.executable, HERE / "reasoning_side.py", site_files(work), store, runs, *model)


def stored(work: Path, runs: int) -> Path:
    """A played store, or above `STORED` runs, copies of it."""
    if not (store := work / f"reasoned-{runs}").exists():
        if runs <= STORED:
            play(work, store, runs, USUAL)
        else:
            measure(sys.executable, HERE / "multiply.py", stored(work, STORED), store, runs // STORED)
    return store


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def versus(work: Path, inspect: Path | None) -> None:
    python = inspect_python(work, inspect)
    side, store = HERE / "reasoning_inspect_side.py", work / "served"
    ours, theirs = {}, {}
    with endpoint(work) as url:
        for runs in (1, FEW, MANY):  # the first warms the bytecode cache
            ours[runs] = play(work, store, runs, USUAL, url)
            theirs[runs] = measure(python, side, "play", site_files(work), work / "logs", runs, USUAL, url)
    mine, other = ((costs[MANY].cpu - costs[FEW].cpu) / (MANY - FEW) for costs in (ours, theirs))
    said = f"{mine:.3f}, against {other:.3f}: 1/{other / mine:.1f}"
    report("CPU-seconds to play and store a run", said, "1/5", 5 * mine <= other)

    log = Path(theirs[MANY].out.splitlines()[-1])
    for runs, folder in ((MANY, store), (STORED, stored(work, STORED))):
        share = (each := size(folder) / runs) / (other := log.stat().st_size / MANY)
        said = f"{each:,.0f}, against {other:,.0f}: {share:.2f}"
        report(f"Bytes a run, in a sweep of {runs:,}", said, "0.67", share <= 2 / 3)

    large = measure(python, side, "enlarge", log, work / "large.eval", STORED).out.strip()
    again = ("--model", "mockllm/model", "--action", "overwrite", "--overwrite", "--display", "none")
    scorer = f"{HERE / 'inspect_side.py'}@opened_target"
    other = measure(python.with_name("inspect"), "score", large, "--scorer", scorer, *again).cpu
    mine = taskbound("rescore", "--results", stored(work, STORED), "--from", "v2", "--to", "v3", "--json").cpu
    said = f"{mine:.1f} under two oracles, against {other:.0f}: {other / mine:.0f} times"
    report(f"CPU-seconds to rescore {STORED:,} runs", said, "100 times", other >= 100 * mine)


def turns(work: Path) -> None:
    each = {}
    with endpoint(work) as url:
        for length, runs in ((10, 320), (40, 80), (160, 20)):
            few, many = (play(work, work / "served", n, f"{length}-{length}", url).cpu for n in (2, 2 + runs))
            each[length] = 1e3 * (many - few) / (runs * length)
    said = ", ".join(f"{cost:.1f}" for cost in each.values())
    report("CPU-milliseconds a turn, in runs of 10, 40 and 160 turns", said, "hardly any growth")


def memory(work: Path, runs: int = STORED) -> None:
    store, out = stored(work, runs), work / "exported"
    commands = {
        "verify": ("verify",),
        "export": ("export", "--format", "json", "--out", out),
        "export --redact": ("export", "--redact", "--format", "parquet", "--out", out),
    }
    for name, command in commands.items():
        cost = taskbound(*command, "--results", store)
        shutil.rmtree(out, ignore_errors=True)
        said = f"{cost.megabytes:,.0f} MB, {cost.wall:.0f} s"
        report(f"`{name}` of {runs:,} runs", said, f"{MOST_MEGABYTES} MB", cost.megabytes < MOST_MEGABYTES)


def large(work: Path) -> None:
    memory(work, 10 * STORED)


def query(work: Path) -> None:
    wall = min(taskbound("sql", EVERY_COLUMN, "--results", stored(work, 1000)).wall for _ in range(3))
    report("`sql` over all of `outcomes` on 1,000 runs", f"{wall:.2f} s", "1 s", wall <= 1)


if __name__ == "__main__":
    main(__doc__, versus, turns, query, memory, large, inspect="a Python that has inspect-ai and openai")
