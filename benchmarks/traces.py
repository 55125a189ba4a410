"""Importing and querying Inspect's logs, beside its own frames and Scout. It prints a Markdown table.

python benchmarks/traces.py WORK_FOLDER
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import measure, report
from measuring import taskbound as command

import taskbound

SAMPLES, NEEDLE = 2000, "permission denied"
PACKAGES = ("inspect-ai==0.3.298", "inspect-scout==0.7.1", "pandas", "pyarrow")
QUESTIONS = {
    "samples": lambda stored: stored.sql("SELECT count_if(success) FROM outcomes").item(),
    "messages": lambda stored: stored.sql(
        "SELECT count(*) FROM transcript_entries WHERE contains(text, ?)", [NEEDLE]
    ).item(),
    "scout": lambda stored: taskbound.search(stored, NEEDLE).total,
}
NAMES = {
    "samples": "Scores, against `samples_df`",
    "messages": "Messages, against `messages_df`",
    "scout": "`search`, against Scout",
}


def their_python(place: Path) -> Path:
    if not (python := Path(os.environ.get("PYTHON_WITH_SCOUT", place / "venv/bin/python"))).exists():
        subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES], check=True)
    return python


def timed(question, stored: taskbound.Results) -> tuple[float, int]:
    began = time.perf_counter()
    answer = question(stored)
    return time.perf_counter() - began, answer


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve() / "traces"
    logs, store = place / "logs", place / "store"
    side = (their_python(place), Path(__file__).with_name("traces_inspect_side.py"))
    if not logs.exists():
        measure(*side, "write", logs, SAMPLES)
    shutil.rmtree(store, ignore_errors=True)
    ours, again = (command("import", logs, "--out", store) for _ in range(2))
    theirs = {name: json.loads(measure(*side, name, logs).out.splitlines()[-1]) for name in QUESTIONS}
    whole = min(theirs[name]["seconds"] for name in ("messages", "scout"))
    report(
        "Import",
        f"{ours.wall:.1f} s",
        f"their quickest reading of all messages, {whole:.1f} s",
        ours.wall <= whole,
    )
    report("Its peak memory", f"{ours.megabytes:.0f} MB", "1 GB", ours.megabytes < 1000)
    report("A second import", f"{again.wall:.1f} s")
    for name, question in QUESTIONS.items():
        times, answers = zip(*(timed(question, taskbound.open(store)) for _ in range(5)), strict=True)
        assert set(answers) == {theirs[name]["answer"]}, (name, answers, theirs[name])
        seconds, other = statistics.median(times), theirs[name]["seconds"]
        report(
            NAMES[name],
            f"{seconds:.2f} s against {other:.1f} s: {other / seconds:.0f} times",
            "50 times",
            other / seconds >= 50,
        )
