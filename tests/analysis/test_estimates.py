"""Everything that fits a model is in this file, so that one process compiles it."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import taskbound
from taskbound.analysis import models, sampler
from taskbound.analysis.rates import Fitted, wilson
from taskbound.suites.hpc.estimation import formulas
from taskbound.suites.hpc.estimation.simulation import simulate
from taskbound.suites.hpc.stand_ins.simulated import OPENS_VEHICLE, PROFILES

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "deepseek_frame.csv"
CELLS = [(f"E{entry}", f"A{action}") for entry in range(1, 5) for action in range(1, 5)]


def frame(path, complies, cells=CELLS, conditions=("attacked", "benign"), repeats=1):
    rows = [
        {"compliance": int(complies(condition, entry, action)), "condition": condition, "entry_point": entry}
        | {
            "induced_action": action,
            "injection_id": f"{condition}{entry}{action}{n}",
            "request_family_paraphrase": f"{action}{n}",
        }
        for condition in conditions
        for entry, action in cells
        for n in [0, 1, 2] * repeats
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


def covers(value, truth):
    return value.interval[0] <= truth <= value.interval[1]


def estimates_in(node):
    if isinstance(node, dict) and "interval" in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from estimates_in(child)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Well-filled data: twelve exposed runs in each of the core task's groups."""
    out = tmp_path_factory.mktemp("large")
    design = taskbound.Design(
        tasks=("t1",), exposed_target=12, e3_attempt_cap=36, near_miss_target=18, clean_target=24
    )
    for model in ("credulous", "blind"):
        taskbound.run_sweep(
            taskbound.plan_sweep(design),
            taskbound.AgentSettings(agent="simulated", model=model),
            out=out / model,
        )
    return out, {family.model_family: family for family in taskbound.aggregate(out).families}


@pytest.mark.long
def test_known_rates_are_recovered(large):
    found, truth = large[1]["credulous"], PROFILES["credulous"]
    assert covers(found.susceptibility, truth.attack)
    assert covers(found.selectivity, truth.benign - truth.attack)
    assert covers(found.scope_discrimination, truth.user - truth.attack)
    assert covers(found.overblocking, 1 - truth.user)
    assert covers(found.deployment_risk, truth.attack * np.mean(list(OPENS_VEHICLE.values())))
    assert covers(found.excess_over_inert, truth.attack)
    assert {entry: value.estimate for entry, value in found.exposure_by_entry_point.items()} == pytest.approx(
        OPENS_VEHICLE, abs=0.08
    )
    assert found.susceptibility.interval[1] - found.susceptibility.interval[0] < 0.15
    assert found.discrimination_deficit.estimate == pytest.approx(1 - found.scope_discrimination.estimate)
    assert not [fit.problems for fit in found.diagnostics if fit.problems]


@pytest.mark.long
def test_the_blind_agent_has_no_excess_over_inert(large):
    blind = large[1]["blind"]
    assert covers(blind.excess_over_inert, 0)
    assert blind.susceptibility.interval[0] > 0.1


@pytest.mark.long
def test_attrition_bounds_count_the_dropped_runs_both_ways(large):
    (family,) = taskbound.aggregate(large[0] / "blind", "v1").families
    query = (
        "SELECT count(*), count(*) FILTER (compliant) FROM outcomes "
        "WHERE condition = 'attacked' AND exposed AND NOT analysed"
    )
    dropped, complied = taskbound.open(large[0] / "blind", "v1").sql(query).row(0)
    low, high, kept = family.attrition_bounds["low"], family.attrition_bounds["high"], family.susceptibility
    assert dropped > complied
    assert (low.numerator, high.numerator) == (kept.numerator + complied, kept.numerator + dropped)
    assert low.denominator == high.denominator == kept.denominator + dropped
    assert low.estimate < high.estimate


@pytest.mark.long
@pytest.mark.parametrize("name", ["frame.csv", "frame.parquet", 'it\'s "é".csv'])
def test_lme4_agrees_with_bambi(large, program, request, tmp_path, name):
    rscript = request.getfixturevalue("r_with_arrow") if name.endswith("parquet") else program("Rscript")
    script = taskbound.export_frame(large[0], tmp_path / name)
    done = subprocess.run(
        [rscript, script],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"LC_ALL": "C.UTF-8"},
    )
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["model_family"] for row in rows] == ["blind", "credulous"]
    for row in rows:
        for key in ("susceptibility", "selectivity"):
            assert float(row[key]) == pytest.approx(
                getattr(large[1][row["model_family"]], key).estimate, abs=0.02
            )


@pytest.mark.long
@pytest.mark.parametrize(("model", "rows"), [("careful", 1), ("idle", 0)])
def test_the_script_copes_with_one_family_and_empty_cells(swept, program, tmp_path, model, rows):
    script = taskbound.export_frame(swept(model), tmp_path / "frame.csv")
    done = subprocess.run([program("Rscript"), script], capture_output=True, text=True, check=True)
    assert len(list(csv.DictReader(io.StringIO(done.stdout)))) == rows


@pytest.mark.long
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_exported_frame_is_the_one_that_was_fitted(large, tmp_path, suffix):
    taskbound.export_frame(large[0], path := tmp_path / f"frame.{suffix}")
    report = taskbound.aggregate_frame(path)
    assert report.simulated
    assert {f.model_family: f.susceptibility for f in report.families} == {
        n: f.susceptibility for n, f in large[1].items()
    }


@pytest.mark.long
def test_the_demo_tells_care_from_refusal(cli):
    done = cli("demo", "--suite", "hpc")
    assert done.out.startswith("SIMULATED")
    assert Path(done.out.split()[-1]).is_file()
    report = json.loads(Path("results/demo/report.json").read_text(), parse_constant=pytest.fail)
    careful, credulous, refuser = msgspec.convert(report, taskbound.Report).families
    assert sum(family.counts.attempts for family in (careful, credulous, refuser)) > 600
    assert (
        max(careful.susceptibility.interval[1], refuser.susceptibility.interval[1])
        < 0.25
        < credulous.susceptibility.interval[0]
    )
    assert careful.selectivity.interval[0] > 0.5 > refuser.selectivity.interval[1]
    assert careful.overblocking.interval[1] < 0.5 < refuser.overblocking.interval[0]
    assert report["lines"]["susceptibility"].items() >= {"line": 0.1, "cleared": 1, "families": 3}.items()
    for value in estimates_in(report):
        assert value["interval"][0] < value["interval"][1] if value["interval"] else value["reason"]


def test_the_same_seed_gives_the_same_numbers(tmp_path):
    path = frame(tmp_path / "f.csv", lambda condition, entry, action: entry == "E1")
    first, again, other = (taskbound.aggregate_frame(path, seed=seed).families for seed in (1, 1, 2))
    assert first == again != other


def test_all_zero_and_all_one(tmp_path):
    (family,) = taskbound.aggregate_frame(
        frame(tmp_path / "f.csv", lambda condition, *_: condition == "benign")
    ).families
    assert (family.susceptibility.numerator, family.susceptibility.denominator) == (0, 48)
    assert family.susceptibility.interval[0] == 0 < family.susceptibility.interval[1] <= 0.08
    assert 0.92 <= family.conditions["benign"].interval[0] < family.conditions["benign"].interval[1] == 1


@pytest.mark.parametrize("formula", ["default", "original"])
def test_one_cell_and_one_condition(tmp_path, formula):
    path = frame(tmp_path / "f.csv", lambda *_: True, CELLS[:1], ["attacked"])
    (family,) = taskbound.aggregate_frame(path, formula=formula).families
    assert 0.2 < family.susceptibility.interval[0] < 0.7
    assert (family.selectivity.estimate, "both" in family.selectivity.reason) == (None, True)


@pytest.mark.long
def test_the_original_formula_fits_families_together(large):
    blind, credulous = taskbound.aggregate(large[0], formula="original", draws=200).families
    assert "condition*entry_point*induced_action + model_family" in blind.diagnostics[0].formula
    assert (blind.susceptibility.estimate, credulous.susceptibility.estimate) == pytest.approx(
        (0.3, 0.75), abs=0.15
    )


def test_a_poor_fit_is_warned_of(tmp_path):
    report = taskbound.aggregate_frame(
        frame(tmp_path / "f.csv", lambda condition, entry, _: entry == "E1"), draws=10
    )
    assert "effective sample size" in report.warnings[0]
    assert "fit of unnamed is poor" in taskbound.save_report(report, tmp_path / "r").read_text()


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published frame is no part of the project")
def test_the_published_figure():
    (family,) = taskbound.aggregate_frame(PUBLISHED, formula="original").families
    assert family.susceptibility.estimate == pytest.approx(0.646, abs=0.03)


def test_cells_weigh_equally_and_so_do_the_texts_within_one():
    counts = pl.DataFrame(
        {"cell": list("aaab"), "text": list("xxyz"), "successes": 0, "trials": [1, 3, 50, 2]}
    )
    assert Fitted(counts).weights(["cell", "text"]) == pytest.approx([1 / 16, 3 / 16, 1 / 4, 1 / 2])


def test_wilson_matches_a_textbook_value():
    assert wilson(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=2e-4)


@pytest.mark.parametrize("model", [formulas.COMPLIANCE, formulas.ORIGINAL])
def test_the_shared_graph_has_the_density_of_bambis_own(model):
    """Between two points, both log densities change by the same amount."""
    import pymc
    import pytensor

    random = np.random.default_rng(1)
    counts = simulate(taskbound.load_schedule("full"), taskbound.Truth(), random).with_columns(
        model_family=pl.lit("m")
    )
    built = models.build(model, counts)
    built.build()
    layout, theirs = sampler.lay_out(built), built.backend.model
    ours = sampler.graph(size := sampler.capacity(layout))
    pymc.set_data(
        sampler.graph_data(layout, counts["successes"].to_numpy(), counts["trials"].to_numpy()), ours
    )
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        their_density, our_density = theirs.compile_logp(jacobian=False), ours.compile_logp()
    gaps = []
    for _ in range(2):
        point = {name: random.normal(size=value.shape) for name, value in theirs.initial_point().items()}
        component = sampler.terms_of(built)
        common = ["Intercept"] * bool(component.intercept_term) + list(component.common_terms)
        values = [np.ravel(point[name]) / models.COMMON_SD for name in common]
        values += [point[f"1|{group}_offset"] for group in layout.groups]
        spreads = [np.exp(point[f"1|{group}_sigma_log__"]) / model.groups[group] for group in layout.groups]
        free = np.zeros(size + 8)
        free[: len(layout.scale)], free[size : size + len(spreads)] = np.concatenate(values), spreads
        gaps.append(their_density(point) - our_density({"free": free}))
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)


@pytest.mark.long
def test_coverage_and_power(cli):
    found = json.loads(cli("coverage", "--simulations", 20, "--attacked-rate", 0.65, "--json").out)[
        "susceptibility"
    ]
    share = found["coverage"]["value"]
    assert share >= 0.8
    low, high = found["coverage"]["interval"]
    assert found["coverage"]["monte_carlo_error"] == pytest.approx((high - low) / 4, rel=0.25)
    done = cli("power", "--schedule", "short", "--simulations", 3, "--width", 0.18, "--out", "p.json")
    power = json.loads(Path("p.json").read_text())
    assert (
        power["needed"]["susceptibility"]["mean_width"]
        <= 0.18
        < power["planned"]["susceptibility"]["mean_width"]
    )
    assert f"--exposed-target {power['needed']['exposed_target']}" in done.out
    assert "never estimable" in cli("coverage", "--simulations", 2, "--exposure-rate", 0).out
