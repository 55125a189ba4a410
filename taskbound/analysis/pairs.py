"""The interval of a paired difference of rates, over a fixed set of scenarios."""

import math

import polars as pl

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.rates import DIGITS, Z, rounded


def paired_difference(pairs: pl.DataFrame) -> Estimate:
    """The rate of `b` less that of `a`, in rows that each have a `cluster`.

    It is the union of a cluster-robust t interval and Bonett and Price's, which has width even when all pairs agree.
    """
    from scipy.special import stdtrit

    pairs = pairs.with_columns(gap=pl.col("b").cast(float) - pl.col("a").cast(float))
    n, gaps = len(pairs), pairs["gap"].to_numpy()
    mean = float(gaps.mean())
    sums = pairs.group_by("cluster").agg((pl.col("gap") - mean).sum())["gap"].to_numpy()
    clustered = stdtrit(len(sums) - 1, 0.975) * math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / n
    up, down = (((gaps == sign).sum() + 1) / (n + 2) for sign in (1, -1))
    adjusted = Z * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    low, high = min(mean - clustered, up - down - adjusted), max(mean + clustered, up - down + adjusted)
    return Estimate(
        estimate=round(mean, DIGITS),
        interval=rounded(max(low, -1), min(high, 1)),
        numerator=int(pairs["b"].sum()),
        denominator=n,
        subtracted_numerator=int(pairs["a"].sum()),
        subtracted_denominator=n,
        method="paired",
    )
