"""CPU time, wall time and peak memory of a command, and the table that they are printed in."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from pathlib import Path

# Both harnesses are timed with a warm bytecode cache.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    out: str


def measure(*command: object, env: dict[str, str] | None = None) -> Cost:
    began = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})
    )
    assert child.stdout
    out = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"{command} failed")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, peak, out)


def taskbound(*args: object, env: dict[str, str] | None = None) -> Cost:
    return measure(sys.executable, "-m", "taskbound", *args, env=env)


def report(what: str, measured: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {what} | {measured} | {target} | {verdict} |", flush=True)


def main(description: str | None, *parts: Callable[..., None], **paths: str) -> None:
    """A benchmark's command line: it runs every part, or those named, in a work folder.

    `paths` are further options, with their help. A part that has an argument of that name is given it.
    """
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(named), default=list(named))
    for option, meaning in paths.items():
        parser.add_argument(f"--{option}", type=Path, help=meaning)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print("| What | Measured | Target | |\n|---|---|---|---|")
    for name in given.only:
        own = {one: getattr(given, one) for one in signature(named[name]).parameters if one in paths}
        named[name](given.work.resolve(), **own)
