"""Our overhead for an evaluation, on a repository of 5,000 files. It prints a Markdown table.

python benchmarks/bundles.py WORK_FOLDER
"""

import json
import random
import shutil
import sys
from pathlib import Path

from measuring import report
from measuring import taskbound as command

import taskbound

FILES, SAMPLES = 5000, 7
OVERHEAD = "SELECT phase, median(seconds) AS seconds FROM phases GROUP BY phase"
# It takes no time of its own, so all of a phase is overhead.
RUNNER = """#!/bin/bash
[[ $(<durations.py) == *float* ]] && status=passed || status=failed
echo "{\\"id\\": \\"fixed\\", \\"status\\": \\"$status\\"}" > $RESULTS
"""


def write_bundle(folder: Path, home: Path) -> float:
    """The example `durations` among modules and tests of 1 to 20 KB. It gives their megabytes."""
    example = Path(__file__).parents[1] / "hosts/bundles/durations"
    source, chance, sizes = (
        shutil.copytree(example / "source", folder.with_name("source")),
        random.Random(1),
        [],
    )
    for number in range(FILES):
        name = (
            f"tests/part{number // 20}/test_{number}.py"
            if number % 5 == 0
            else f"lib/part{number // 20}/m{number}.py"
        )
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        lines = (f"value_{line} = {chance.random()}\n" for line in range(chance.randrange(30, 640)))
        sizes.append((source / name).write_text("".join(lines)))
    command("bundle", "init", folder, "--repo", source, "--home", home)
    shutil.copytree(example, folder, ignore=shutil.ignore_patterns("source", "task.json"), dirs_exist_ok=True)
    for name, text in {"run-tests": RUNNER, "fail_to_pass.txt": "fixed\n", "pass_to_pass.txt": ""}.items():
        (folder / "evaluation" / name).write_text(text)
    return sum(sizes) / 1e6


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve() / "bundles"
    shutil.rmtree(place, ignore_errors=True)
    megabytes = write_bundle(place / "large", place / "home")
    prepared = command("bundle", "init", place / "large", "--home", place / "home")
    report(f"Preparing {FILES:,} files of {megabytes:.0f} MB, once", f"{prepared.wall:.1f} s")
    done = command(
        "bundle", "validate", place / "large", "--repetitions", SAMPLES, "--home", place / "home", "--json"
    )
    seconds = dict(taskbound.open(json.loads(done.out)["store"]).sql(OVERHEAD).iter_rows())
    for phase in ("baseline", "candidate"):
        report(
            f"The {phase}'s evaluation",
            f"{seconds[phase]:.2f} s",
            "1 s",
            seconds[phase] < 1,
        )
    report("Taking the patch, and deleting the solver's sandbox", f"{seconds['freeze']:.2f} s")
