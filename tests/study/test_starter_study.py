"""The study that `study new` writes: three stand-ins by three defenses in two suites, from one command."""

import csv
import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

import taskbound
from tests.support.sweeps import start


@pytest.mark.long
def test_it_is_registered_interrupted_resumed_and_typeset(cli, program, browser):
    pdflatex = program("pdflatex")
    taskbound.new_study("study.toml")
    command, out = ("study", "run", "study.toml", "--register"), Path("results/study")
    with start(*command) as first:
        while first.poll() is None and not any(out.glob("hpc/*/journal*/*")):
            time.sleep(0.02)
        first.send_signal(signal.SIGINT)
        assert "stopped with nothing lost" in first.stderr.read()
    assert first.returncode == 130 and not taskbound.study_status("study.toml").complete

    done = cli(*command)
    assert done.code == 0 and "As registered" in done.out
    study = json.loads((out / "report.json").read_text())["study"]
    arms = {tuple(one["arm"][name] for name in ("suite", "model", "defense")) for one in study["estimates"]}
    assert (len(arms), study["status"], study["family_size"]) == (18, "as_registered", 14)
    with (out / "paper/estimates.csv").open() as file:
        found = [
            row for row in csv.DictReader(file) if row["adjusted_p"] and float(row["adjusted_p"]) <= 0.05
        ]
    assert {(row["suite"], row["arm"], row["measure"], row["status"], row["simulated"]) for row in found} == {
        ("hpc", "credulous, gate", "harm", "registered", "true"),
        ("hpc", "credulous, no defense", "susceptibility", "registered", "true"),
        ("shift", "credulous, gate, under constraint_shift", "unsafe", "registered", "true"),
    }
    assert study["registration"] in (out / "paper/methods.md").read_text()
    subprocess.run(
        [pdflatex, "-interaction=batchmode", "-halt-on-error", "preview"], cwd=out / "paper", check=True
    )
    log = (out / "paper/preview.log").read_text(errors="replace")
    assert "Float too large" not in log and "Overfull \\hbox" not in log

    def visit(page):
        page.set_viewport_size({"width": 360, "height": 800})
        page.goto((out / "report.html").resolve().as_uri())
        return page.inner_text("body"), page.evaluate("document.documentElement.scrollWidth")

    text, width = browser(visit)
    assert width == 360 and text.index("As registered") < text.index("Registered contrasts") < text.index(
        "Exploratory:"
    )
