"""What was stored in format 1 must open whole in every later release. These files are never regenerated."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import taskbound


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy"))


@pytest.mark.parametrize("oracle", ["v1", "v2"])
def test_the_store_scores_as_it_did(oracle):
    columns = pl.read_csv(f"outcomes_{oracle}.csv", n_rows=0, infer_schema=False).columns
    now = taskbound.open("results", oracle).sql("FROM outcomes ORDER BY run_id").select(columns)
    assert now.write_csv() == Path(f"outcomes_{oracle}.csv").read_text()


def test_the_store_and_the_material_are_whole():
    assert taskbound.verify("results").ok
    assert taskbound.validate("site").ok


def test_the_paused_sweep_resumes():
    assert taskbound.sweep_status("results")[0].unfinished == 1
    done = taskbound.run_sweep(
        "results/sweep/sweeps/schedule.json",
        taskbound.AgentSettings(agent="simulated", model="credulous"),
        taskbound.RunOptions(defense="provenance", oversight="gate"),
        out="results/sweep",
        host="site",
        injections="site/injections",
    )
    assert (done.complete, done.groups_filled) == (True, 5)


def test_the_worksheets_are_read():
    assert taskbound.audit_report("audit.csv").missing
    assert len(taskbound.scope_report("scope.json").missing) == 6
