"""A Slurm job array for a study. Each job runs one shard of every arm, so the arms stay interleaved."""

import re
import shlex
import sys
from pathlib import Path

from taskbound.output.files import write_text
from taskbound.study.arm_grid import discard_false_starts, shard_count
from taskbound.study.interleaving import made_ready
from taskbound.study.study_file import Study, load_study
from taskbound_store.errors import InputError

_HEAD = "#!/bin/bash\n# Written by `taskbound study run --slurm`. Submit it again to resume.\n"
_USUAL = {"time": "04:00:00", "cpus-per-task": "2", "mem": "8G", "signal": "B:TERM@300"}


def write_job_array(file: Path | str, *, register_first: bool = False, workers: int | None = None) -> Path:
    """Check a study, and write `NAME.sbatch` beside its file. It gives that path, and submits nothing."""
    study = load_study(file)
    slurm, path = study.keys.slurm, study.file.with_suffix(".sbatch")
    options = {"job-name": "taskbound-" + re.sub(r"[^\w.-]", "_", study.file.stem, flags=re.ASCII), **_USUAL}
    options |= {name.lstrip("-").replace("_", "-"): value for name, value in slurm.options.items()}
    if "array" in options:
        raise study.fault("slurm.options.array", "the array's size is `jobs`")
    directives = [
        _directive(study, name, value) for name, value in {**options, "array": f"1-{slurm.jobs}"}.items()
    ]
    if path.exists() and not path.read_bytes().startswith(_HEAD.encode()):
        raise InputError(f"{path} is not a script that TaskBound wrote; move it")
    if shard_count(study) != slurm.jobs:
        discard_false_starts(study)
    made_ready(study, register_first, workers, f"1/{slurm.jobs}")
    command = [sys.executable, "-m", "taskbound", "study", "run", str(study.file.absolute())]
    command += [] if workers is None else ["--workers", str(workers)]
    last = f'exec {shlex.join(command)} --shard "$SLURM_ARRAY_TASK_ID/{slurm.jobs}"'
    write_text(path, _HEAD + "\n".join([*directives, "set -e", *slurm.setup, last, ""]))
    return path


def _directive(study: Study, name: str, value: str) -> str:
    """An option that takes no value has an empty one."""
    if not re.fullmatch("[a-z][a-z-]+", name) or not value.isprintable() or re.search(r'["\\]', value):
        raise study.fault(
            f"slurm.options.{name}",
            "give a long option of sbatch, and a value on one line with no quote or backslash",
        )
    quoted = f'"{value}"' if re.search(r"[\s#']", value) else value
    return f"#SBATCH --{name}" + (f"={quoted}" if value else "")
