"""Coverage of the corrected rate, by simulation. It prints a Markdown table.

python benchmarks/correcting.py [SIMULATIONS]
"""

import sys
from itertools import product

import numpy as np
from measuring import report

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.correcting import corrected

SIZES = ((1000, 1), (100, 10), (20, 50))  # tasks, and runs of each
RATES, SAMPLES = (0.05, 0.3, 0.6), (30, 100)
READERS = ((0.05, 0.02), (0.4, 0.05), (0.1, 0.25))  # how often it misses, and how often it flags wrongly
_ALIKENESS = 4


def simulate(
    chance: np.random.Generator, size: tuple[int, int], rate: float, sample: int, errs: tuple[float, float]
):
    """Tasks differ in their rates, and in how often the reader errs on them."""
    task = np.repeat(np.arange(size[0]), size[1])

    def happens(mean: float) -> np.ndarray:
        return (
            chance.random(len(task)) < chance.beta(_ALIKENESS * mean, _ALIKENESS * (1 - mean), size[0])[task]
        )

    def totals(values: np.ndarray, chosen: np.ndarray) -> Totals:
        own = np.unique(task[chosen], return_inverse=True)[1]
        return Totals(np.bincount(own, values[chosen]), np.bincount(own).astype(float))

    truth = happens(rate)
    said, drawn = (
        np.where(truth, ~happens(errs[0]), happens(errs[1])),
        chance.choice(len(task), sample, replace=False),
    )
    everywhere, by_people = totals(said, np.arange(len(task))), totals(truth, drawn)
    found = (
        corrected(everywhere, totals(said, drawn), by_people),
        clustered.rate(everywhere),
        clustered.rate(by_people),
    )
    return [[low <= rate <= high, high - low] for low, high in (one.interval for one in found)]


if __name__ == "__main__":
    chance, count = np.random.default_rng(1), int(sys.argv[1]) if sys.argv[1:] else 400
    settings = list(product(SIZES, RATES, SAMPLES, READERS))
    means = np.array([np.mean([simulate(chance, *one) for _ in range(count)], axis=0) for one in settings])
    for at, name in enumerate(("Corrected", "The reader's, uncorrected", "People's sample alone")):
        covered, width = means[:, at].T
        figure = (
            f"{covered.mean():.3f}, and {covered.min():.3f} at worst; {100 * width.mean():.0f} points wide"
        )
        report(
            f"{name}, over {len(settings)} settings",
            figure,
            *(("0.93", covered.min() >= 0.93) if at == 0 else ()),
        )
