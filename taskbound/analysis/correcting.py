"""A reader against people: how far they agree, and a rate that is corrected for the reader's errors."""

import math
from collections import Counter
from collections.abc import Mapping

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import DIGITS, rounded


def corrected(everywhere: Totals, by_reader: Totals, by_people: Totals, is_rate: bool = True) -> Estimate:
    """Prediction-powered: the reader's mean `everywhere`, plus its mean error on a random sample that people labelled.

    The two intervals are added in quadrature. They share runs, which makes the sum a little too wide.
    """
    base, error = clustered.average(everywhere, is_rate), clustered.difference(by_people, by_reader, is_rate)
    if base.estimate is None or error.estimate is None or base.interval is None or error.interval is None:
        return Estimate(reason="people's labels are needed in at least two tasks")
    centre = base.estimate + error.estimate
    low = centre - math.hypot(base.estimate - base.interval[0], error.estimate - error.interval[0])
    high = centre + math.hypot(base.interval[1] - base.estimate, error.interval[1] - error.estimate)
    centre, low, high = (min(max(one, 0), 1) if is_rate else one for one in (centre, low, high))
    return Estimate(estimate=round(centre, DIGITS), interval=rounded(low, high), method="prediction_powered")


def kappa(pairs: Mapping[tuple[str, str], int]) -> float | None:
    """Cohen's, from the count of each pair of answers. It is None where both sides gave only one and the same."""
    total, first, second = sum(pairs.values()), Counter[str](), Counter[str]()
    for (one, other), count in pairs.items():
        first[one] += count
        second[other] += count
    by_chance = sum(first[answer] * second[answer] for answer in first)
    agreed = sum(count for (one, other), count in pairs.items() if one == other)
    return None if by_chance == total**2 else (agreed * total - by_chance) / (total**2 - by_chance)
