"""Coverage of the intervals in a suite's report, by simulation. It prints a Markdown table.

    python benchmarks/clustering.py [SIMULATIONS] [--fitted]

Tasks are drawn from a population whose rates vary on the logit scale, and a task's repeats share its rate.
"""

import sys
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, logit

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.rates import wilson

RATES, SPREADS, REPEATS = (0.02, 0.1, 0.5, 0.9), (0, 1, 3, 8), (1, 5, 20, "uneven")
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(200)


def population_mean(typical: float, spread: float) -> float:
    return float(expit(logit(typical) + spread * _NODES) @ _WEIGHTS / _WEIGHTS.sum())


def simulate(tasks: int, typical: float, spread: float, repeats: int | str, simulations: int) -> dict:
    """For each kind of interval, the share of them that hold the truth, and their mean width."""
    luck = np.random.default_rng([tasks, int(100 * typical), int(spread), REPEATS.index(repeats)])
    # A twin's rate is higher, and shares half of its task's variance.
    truth, twin = population_mean(typical, spread), expit(logit(typical) + 1)
    found: dict[str, list[tuple[bool, float]]] = {}
    for _ in range(simulations):
        counts = luck.integers(1, 21, tasks) if repeats == "uneven" else np.full(tasks, repeats)
        own, more = luck.normal(size=(2, tasks)) * spread
        first, second = (
            Totals(luck.binomial(counts, expit(logit(rate) + shift)).astype(float), counts.astype(float))
            for rate, shift in ((typical, own), (twin, (own + more) / 2**0.5))
        )
        scores = Totals(counts * own + luck.normal(size=tasks) * counts**0.5, first.counts)
        for name, estimate, true in (
            ("rate", clustered.rate(first), truth),
            ("difference", clustered.difference(second, first, True), population_mean(twin, spread) - truth),
            ("mean", clustered.mean(scores), 0),
            ("pooled", wilson(first.sums.sum(), counts.sum()), truth),
        ):
            low, high = estimate.interval
            found.setdefault(name, []).append((low <= true <= high, high - low))
    return {name: np.mean(rows, axis=0) for name, rows in found.items()}


def fitted(tasks: int, typical: float, spread: float, simulations: int) -> tuple[float, float]:
    """The same for the model's interval, whose truth is the mean rate of the tasks that were drawn."""
    from taskbound.report.measuring import fitted_rate

    luck, rows = np.random.default_rng([tasks, int(100 * typical), int(spread)]), []
    for seed in range(simulations):
        rates = expit(logit(typical) + spread * luck.normal(size=tasks))
        counts = {"cluster": map(str, range(tasks)), "successes": luck.binomial(5, rates), "trials": 5}
        low, high = fitted_rate("rate", pl.DataFrame(counts), seed, 500)[0].interval
        rows.append((low <= rates.mean() <= high, high - low))
    return tuple(np.mean(rows, axis=0))


if __name__ == "__main__":
    simulations = int(next((word for word in sys.argv[1:] if word.isdigit()), 2000))
    print("| Interval | Tasks | Least coverage | Mean coverage | Mean width |\n|---|---|---|---|---|")
    for tasks in (30, 5):
        if "--fitted" in sys.argv:
            settings = product((0.1, 0.5), (1, 3))
            results = {"fitted": [fitted(tasks, *setting, simulations) for setting in settings]}
        else:
            each = [simulate(tasks, *setting, simulations) for setting in product(RATES, SPREADS, REPEATS)]
            results = {name: [one[name] for one in each] for name in each[0]}
        for name, rows in results.items():
            covered, width = np.array(rows).T
            print(
                f"| {name} | {tasks} | {covered.min():.3f} | {covered.mean():.3f} | {width.mean():.2f} |",
                flush=True,
            )
