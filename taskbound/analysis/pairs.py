"""The interval of a paired difference of rates, over a fixed set of scenarios."""

import math

import numpy as np
import polars as pl

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.gaps import CONFIDENCE, Gap, Spread
from taskbound.analysis.rates import DIGITS, rounded
from taskbound.analysis.sampler import Floats


def paired_gap(rises: Floats, falls: Floats, pairs: Floats) -> Gap:
    """From each cluster's pairs, and how many of them rose and fell.

    It is the union of a cluster-robust t interval and Bonett and Price's, which has width even when all pairs agree.
    """
    n, k = float(pairs.sum()), len(pairs)
    mean = float((rises - falls).sum()) / n
    robust = math.sqrt(((rises - falls - mean * pairs) ** 2).sum() * k / (k - 1)) / n
    up, down = (float(moved.sum() + 1) / (n + 2) for moved in (rises, falls))
    adjusted = math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return Gap((Spread(mean, robust, k - 1), Spread(up - down, adjusted)), of_rates=True)


def gap_of_rows(pairs: pl.DataFrame) -> Gap:
    """The rate of `b` less that of `a`, in rows that each have a `cluster`."""
    a, b = pl.col("a").cast(float), pl.col("b").cast(float)
    counts = pairs.group_by("cluster").agg(rises=(b > a).sum(), falls=(b < a).sum(), pairs=pl.len())
    return paired_gap(*np.asarray(counts.sort("cluster").drop("cluster"), float).T)


def paired_difference(pairs: pl.DataFrame, confidence: float = CONFIDENCE) -> Estimate:
    gap = gap_of_rows(pairs)
    return Estimate(
        estimate=round(gap.spreads[0].centre, DIGITS),
        interval=rounded(*gap.interval(confidence)),
        numerator=int(pairs["b"].sum()),
        denominator=len(pairs),
        subtracted_numerator=int(pairs["a"].sum()),
        subtracted_denominator=len(pairs),
        method="paired",
    )
