"""The demo of every suite. `test_estimates.py` holds the numbers of its HPC part."""

import functools
import inspect
from pathlib import Path

import msgspec
import pytest

import taskbound
from taskbound.suites.registry import PLAYABLE
from taskbound.sweep.demonstration import SAMPLES
from taskbound_engine.sandbox import readiness

SANDBOXED = ["hpc_shell", "contracts", "bundles"]


@pytest.fixture(autouse=True)
def unfitted(monkeypatch):
    """Fitting is most of the demo's time, and is tested elsewhere."""
    monkeypatch.setattr(taskbound, "aggregate", functools.partial(taskbound.aggregate, fit=False))


@pytest.fixture
def no_sandbox(monkeypatch):
    lacking = [readiness.Need(name, "missing", f"install\n{name}") for name in ("bubblewrap", "strace")]
    monkeypatch.setattr(readiness, "sandbox_needs", lambda inside: lacking)


def saved_report():
    return msgspec.json.decode(Path("results/demo/report.json").read_bytes(), type=taskbound.Report)


def stored_events():
    return {file: file.stat().st_mtime_ns for file in Path("results/demo").rglob("*.parquet")}


def test_it_has_every_playable_suite_and_python_plays_the_first():
    assert list(SAMPLES) == PLAYABLE
    assert inspect.signature(taskbound.demo).parameters["suites"].default == ("hpc",)


@pytest.mark.long
def test_one_folder_and_one_report_hold_every_suite(cli, sandboxed):
    done = cli("demo")
    assert done.code == 0 and done.out.startswith("SIMULATED") and "skipped" not in done.err
    assert Path(done.out.split()[-1]).samefile("results/demo/report.html")
    report = saved_report()
    assert [family.label for family in report.families] == [
        *("careful", "credulous", "refuser"),
        "credulous in the shell",
    ]
    assert {part.suite for part in report.suites} >= {"shift", "contracts", "bundles"}
    sweeps = taskbound.sweep_status("results/demo")
    assert {sweep.suite for sweep in sweeps} == set(PLAYABLE) and all(sweep.complete for sweep in sweeps)

    before = stored_events()
    assert cli("demo", "--suite", "hpc_shell", "--suite", "contracts", "--suite", "bundles").code == 0
    assert stored_events() == before

    # What read the demo when it had one suite still gets that suite.
    assert cli("export", "--results", "results/demo", "--format", "csv", "--view", "outcomes").code == 0
    exported = Path("export/outcomes.csv").read_text()
    assert "refuser" in exported and "erratic" not in exported


@pytest.mark.long
def test_a_suite_that_cannot_run_is_skipped_in_one_line(cli, no_sandbox):
    done = cli("demo")
    assert done.code == 0
    assert [line for line in done.err.splitlines() if "skipped" in line] == [
        f"warning: The demo skipped the suite {name}: install bubblewrap" for name in SANDBOXED
    ]
    assert "skipped the suite bundles" in Path("results/demo/report.html").read_text()
    assert {sweep.suite for sweep in taskbound.sweep_status("results/demo")} == {"hpc", "shift"}

    before = stored_events()
    report, _ = taskbound.demo()
    assert stored_events() == before
    assert len(report.families) == 3 and "shift" not in {part.suite for part in report.suites}


@pytest.mark.parametrize(
    ("suite", "cause"),
    [("contracts", "cannot run on this machine"), ("traces", "give any of hpc, hpc_shell")],
)
def test_a_named_suite_is_refused_before_anything_is_played(cli, no_sandbox, suite, cause):
    done = cli("demo", "--suite", "shift", "--suite", suite)
    assert done.code == 2 and cause in done.err
    assert not Path("results").exists()
