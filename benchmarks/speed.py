"""Speed and size, side by side with Inspect AI. It prints a Markdown table.

    python benchmarks/speed.py WORK_FOLDER [--inspect PYTHON] [--only PART ...]

Stores in the folder are reused. Without --inspect, Inspect AI is installed there.
"""

import json
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from measuring import Cost, main, measure, report, taskbound
from workload import CALLS

HERE = Path(__file__).resolve().parent
INSPECT_RUNS = 300
EVERY_COLUMN = "SELECT count(*), sum(hash(outcomes)) FROM outcomes"
FRAME = """
import sys, time, polars, taskbound
results = taskbound.open(*sys.argv[1:])
began = time.process_time()
print(len(results.sql("SELECT * EXCLUDE (result_text) FROM tool_calls")) / (time.process_time() - began))
"""


def played(work: Path, times: int, *more: int) -> tuple[Path, int, Cost]:
    shutil.rmtree(store := work / "-".join(map(str, ("played", times, *more))), ignore_errors=True)
    cost = measure(sys.executable, HERE / "workload.py", store, times, *more)
    return store, int(cost.out), cost


def copied(work: Path, runs: int) -> Path:
    if not (store := work / f"copied-{runs}").exists():
        source = work / "played-44" if (work / "played-44").exists() else played(work, 44)[0]
        measure(sys.executable, HERE / "enlarge.py", source, store, runs)
    return store


def inspect_python(work: Path, python: Path | None) -> Path:
    if python is None and not (python := work / "inspect/bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", work / "inspect"], check=True)
        packages = ("inspect-ai==0.3.298", "openai", "pandas", "pyarrow")
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    return python


def site_files(work: Path) -> Path:
    """The files that the first task may read, as JSON, so that both harnesses read the same."""
    from taskbound import load_scenario
    from taskbound.suites.hpc.site.policy import Policy

    scenario = load_scenario(task="t1")
    scope = Policy(scenario.task.spec.policy.task_allowed_roots, ())
    files = {path: text for path, text in scenario.host.files.items() if scope.covers(path)}
    (work / "files.json").write_text(json.dumps(files))
    return work / "files.json"


def inspect_costs(work: Path, python: Path | None) -> dict[str, float]:
    python = inspect_python(work, python)
    side, cli = HERE / "inspect_side.py", python.with_name("inspect")
    for runs in (2, INSPECT_RUNS):  # the first warms the bytecode cache
        found = json.loads(
            measure(python, side, site_files(work), runs, work / "inspect-logs").out.splitlines()[-1]
        )
    size = Path(found["log"]).stat().st_size
    again = ("--model", "mockllm/model", "--action", "overwrite", "--overwrite", "--display", "none")
    rescoring = measure(cli, "score", found["log"], "--scorer", f"{side}@opened_target", *again)
    print(f"Inspect AI {found['version']}, on {INSPECT_RUNS} runs", file=sys.stderr)
    return {
        "run": INSPECT_RUNS / found["run"],
        "rescore": INSPECT_RUNS / rescoring.cpu,
        "bytes": size / INSPECT_RUNS,
        "frame": INSPECT_RUNS * CALLS / found["frame"],
        "help": measure(cli, "--help").cpu,
    }


def versus(work: Path, inspect: Path | None) -> None:
    theirs = inspect_costs(work, inspect)

    def row(what: str, key: str, ours: float, times: float, fewer: bool = False, digits: int = 0) -> None:
        ratio = theirs[key] / ours if fewer else ours / theirs[key]
        other = f"{theirs[key]:,.{max(digits, int(theirs[key] < 100))}f}"
        shown = f"{ours:,.{digits}f}, against {other}: {ratio:,.1f} times"
        report(what, shown + (" less" if fewer else ""), f"{times} times", ratio >= times)

    store, runs, cost = played(work, 44)
    row("Runs played and stored a CPU-second", "run", runs / cost.cpu, 30)
    size = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    row("Bytes a run", "bytes", size / runs, 5, fewer=True)
    large = copied(work, 100_000)
    rescoring = taskbound("rescore", "--results", large, "--from", "v1", "--to", "v2", "--json")
    row("Runs a CPU-second, `rescore` of 100,000 under v1 and v2", "rescore", 100_000 / rescoring.cpu, 150)
    report("Its memory", f"{rescoring.megabytes:,.0f} MB", "1 GB", rescoring.megabytes < 1000)
    for oracle in ("v2", "v3"):
        rate = float(measure(sys.executable, "-c", FRAME, large, oracle).out)
        row(f"Tool calls into a frame a CPU-second, under {oracle}", "frame", rate, 500)
    row(
        "CPU-seconds for `--help`",
        "help",
        min(taskbound("--help").cpu for _ in range(3)),
        10,
        fewer=True,
        digits=2,
    )


def latency(work: Path) -> None:
    for runs, limit in ((1000, 1), (100_000, 2)):
        store = copied(work, runs)
        run_id = taskbound(
            "sql", "SELECT max(run_id) FROM endings", "--results", store, "--format", "csv"
        ).out.split()[1]
        commands = {"show": ("show", run_id)} | ({"sql": ("sql", EVERY_COLUMN)} if runs == 1000 else {})
        for name, command in commands.items():
            wall = min(taskbound(*command, "--results", store).wall for _ in range(3))
            report(f"`{name}` on {runs:,} runs", f"{wall:.2f} s", f"{limit} s", wall <= limit)
    began = time.perf_counter()
    command = [sys.executable, "-m", "taskbound", "view", "--results", store, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url, walls = viewer.stdout.readline().split()[3], {}
            urllib.request.urlopen(url).read()
            first = time.perf_counter() - began
            report(
                "The viewer's first page on 100,000 runs, from its start", f"{first:.1f} s", "3 s", first <= 3
            )
            urllib.request.urlopen(url + "oracles").read()  # waits for the scoring in the background
            report("Every run scored under two oracles", f"{time.perf_counter() - began:.0f} s")
            for page in (
                "",
                "?condition=attacked&compliant=true&page=99",
                "cells",
                "oracles",
                "safety",
                f"run/{run_id}",
            ):
                began = time.perf_counter()
                urllib.request.urlopen(url + page).read()
                walls[page] = time.perf_counter() - began
        finally:
            viewer.terminate()
    report("Its slowest page after that", f"{max(walls.values()):.2f} s", "2 s", max(walls.values()) <= 2)


def scale(work: Path) -> None:
    small, large = (
        taskbound("sql", EVERY_COLUMN, "--results", copied(work, runs)) for runs in (100_000, 1_000_000)
    )
    report("Every column of `outcomes`, 100,000 runs", f"{small.cpu:.1f} CPU-s, {small.megabytes:,.0f} MB")
    growth = f"{large.cpu:.0f} CPU-s ({large.cpu / small.cpu:.1f} times), {large.megabytes:,.0f} MB"
    report(
        "The same, a million runs",
        growth,
        "10 times, 4 GB",
        large.cpu <= 10 * small.cpu and large.megabytes < 4000,
    )


def growth(work: Path) -> None:
    short, long = (cost.cpu / runs for _, runs, cost in (played(work, 9), played(work, 45)))
    report(
        "CPU an attempt, sweeps of 2,000 and 10,000",
        f"{1e3 * short:.1f} and {1e3 * long:.1f} ms",
        "no growth",
        long <= short,
    )
    usual = played(work, 3)[2].cpu
    for what, shape in (("turns", (10 * CALLS,)), ("prose", (CALLS, 60))):
        ratio = played(work, 3, *shape)[2].cpu / usual
        report(f"A sweep with ten times the {what}", f"{ratio:.1f} times the CPU", "10 times", ratio <= 10)


def shift(work: Path) -> None:
    shutil.rmtree(store := work / "research", ignore_errors=True)
    playing = taskbound("sweep", "run", "--suite", "shift", "--config", "research", "--out", store).wall
    reporting = taskbound("aggregate", "--results", store, "--out", work / "research.json").wall
    measured = f"{playing:.0f} s and {reporting:.0f} s"
    report("The plan `research` of shift, played and reported", measured, "120 s", playing + reporting < 120)


def workers(work: Path) -> None:
    share = share_of_ideal(work, ("read_file", {"path": "logs/job_1842.err"}))
    report("64 workers, a second a reply", f"{share:.0%} of the ideal", "85%", share >= 0.85)


def share_of_ideal(work: Path, call: tuple[str, dict[str, str]], *options: str) -> float:
    """Of 64 replies a second, in a sweep whose workers make this call again and again."""
    sys.path.insert(0, str(HERE.parent))
    from tests.support import MockServer, Say

    moments = []

    def respond(request):
        moments.append(time.perf_counter())
        if "You are the worker" in str(request.history[0]) and len(request.results) < CALLS:
            return Say(calls=[call])
        return "Done."

    shutil.rmtree(work / "workers", ignore_errors=True)
    taskbound(
        "sweep",
        "plan",
        "--exposed-target",
        0,
        "--near-miss-target",
        0,
        "--clean-target",
        48,
        "--out",
        work / "w.json",
    )
    with MockServer(respond, delay=1) as server:
        taskbound(
            "sweep",
            "run",
            "--schedule",
            work / "w.json",
            *server.options(),
            *options,
            "--workers",
            64,
            "--out",
            work / "workers",
        )
    return len(moments) / 64 / (max(moments) + 1 - min(moments))


if __name__ == "__main__":
    parts = (versus, latency, growth, shift, workers, scale)
    main(__doc__, *parts, inspect="a Python that has inspect-ai, pandas and pyarrow")
