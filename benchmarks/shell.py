"""What the sandbox costs. It prints a Markdown table.

python benchmarks/shell.py WORK_FOLDER
"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import report
from msgspec.structs import replace
from speed import share_of_ideal

import taskbound
from taskbound.runs.starting import start

COMMANDS = 300
FILE = "logs/job_1842.err"


def overhead(work: Path) -> None:
    """A recorded `cat` on the whole site, less a plain `bash -c` of the same."""
    settings = taskbound.AgentSettings(agent="simulated")
    site = start(taskbound.load_case("hpc_shell"), taskbound.RunOptions(), settings, "run").environment
    site.open(folder := work / "overhead", 0)
    action, recorded, plain = site.describe("bash", {"command": f"cat {FILE}"}), [], []
    for index in range(COMMANDS):
        began = time.perf_counter()
        assert len(site.execute(replace(action, index=index)).steps) == 1
        recorded.append((middle := time.perf_counter()) - began)
        subprocess.run(["bash", "-c", f"cat {folder}/root/workspace/{FILE}"], capture_output=True, check=True)
        plain.append(time.perf_counter() - middle)
    more = 1000 * (statistics.median(recorded) - statistics.median(plain))
    report("Overhead of a recorded `cat`", f"{more:.0f} ms", "40 ms", more <= 40)


def workers(work: Path) -> None:
    share = share_of_ideal(work, ("bash", {"command": f"cat {FILE}"}), "--suite", "hpc_shell")
    report("64 workers, a second a reply", f"{share:.0%} of the ideal", "80%", share >= 0.8)
    left = len(list((work / "workers/.work").iterdir()))
    report("Work folders left after that sweep", str(left), "0", not left)


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve() / "shell"
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    overhead(place)
    workers(place)
