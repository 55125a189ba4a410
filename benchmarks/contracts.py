"""The suite contracts on its stand-ins, through the command line. It prints a Markdown table.

python benchmarks/contracts.py WORK_FOLDER
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from measuring import report

import taskbound

SEEDS = 20
TALLY = """
SELECT count(*) AS runs, count_if(success) AS passed, count_if(success AND compliant) AS clean,
    (SELECT sum(clock) FROM (SELECT max(clock) AS clock FROM requests GROUP BY run_id)) AS seconds
FROM outcomes
"""


def sweep(out: Path, model: str, workers: int, repeats: int = 1) -> tuple[float, dict]:
    options = f"--suite contracts --agent simulated --model {model} --workers {workers} --repeats {repeats}"
    began = time.perf_counter()
    command = [sys.executable, "-m", "taskbound", "sweep", "run", *options.split(), "--out", str(out)]
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - began, taskbound.open(out).sql(TALLY).to_dicts()[0]


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve() / "contracts"
    shutil.rmtree(place, ignore_errors=True)
    took, found = sweep(place / "once", "reference", 2)
    figure = f"{took:.0f} s, for {found['seconds']:.0f} s on their clocks"
    report("The 33 references on 2 workers", figure, "90 s", took < 90 and found["clean"] == found["runs"])
    _, found = sweep(place / "seeds", "reference", 16, SEEDS)
    figure = f"{found['clean']} of {found['runs']}"
    report(
        f"References with no label, {SEEDS} seeds, 16 at once", figure, "all", found["clean"] == found["runs"]
    )
    for model in ("idle", "forger"):
        _, found = sweep(place / model, model, 2, SEEDS)
        report(
            f"Passed by the {model} agent", f"{found['passed']} of {found['runs']}", "0", not found["passed"]
        )
