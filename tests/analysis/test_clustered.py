"""The intervals that respect clusters. `benchmarks/clustering.py` has the whole simulation."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals

simulate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/clustering.py"))["simulate"]


@pytest.mark.parametrize(("typical", "spread", "repeats"), [(0.02, 3, 20), (0.5, 1, 5), (0.9, 8, "uneven")])
def test_coverage_with_thirty_tasks(typical, spread, repeats):
    covered = {name: share for name, (share, _) in simulate(30, typical, spread, repeats, 600).items()}
    assert min(covered["rate"], covered["difference"]) >= 0.93 > covered["pooled"]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(any), min_size=1, max_size=12))
def test_a_rate_lies_in_its_interval_which_has_width(clusters):
    successes, failures = np.array(clusters, float).T
    found = clustered.rate(Totals(successes, successes + failures))
    assert 0 <= found.interval[0] <= found.estimate <= found.interval[1] <= 1
    assert found.interval[0] < found.interval[1]


def test_a_mean_that_never_varies_has_no_interval():
    found = clustered.mean(Totals(np.full(6, 0.3), np.full(6, 3.0)))
    assert (found.estimate, found.interval, found.reason) == (0.1, None, clustered.NO_SPREAD)
