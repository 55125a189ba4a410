"""Intervals for runs that come in clusters. They speak of the population that the clusters were drawn from."""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.gaps import CONFIDENCE, Gap, Spread
from taskbound.analysis.rates import DIGITS, Z, rounded
from taskbound.analysis.sampler import Floats

ONE_CLUSTER = "all of its runs are of one cluster"
NO_SPREAD = "every cluster has the same mean, which gives no measure of spread"


class Totals(Struct, frozen=True):
    """For each cluster, the sum of a measure's values and how many there were. A cluster may have none."""

    sums: Floats
    counts: Floats

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.counts.sum())

    @property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.counts))

    def shifts(self) -> Floats:
        """How far the mean moves when each cluster is left out."""
        shifts: Floats = (self.sums.sum() - self.sums) / (self.counts.sum() - self.counts) - self.mean
        return shifts


def average(totals: Totals, is_rate: bool) -> Estimate:
    return rate(totals) if is_rate else mean(totals)


def rate(totals: Totals) -> Estimate:
    """Korn and Graubard's interval: Clopper and Pearson's, on as many runs as would be this precise if independent."""
    from scipy.special import betaincinv

    if totals.clusters < 2:
        return _estimate(totals, (0, 1) if totals.clusters else None)
    p, k = totals.mean, totals.clusters
    # An outcome that is rare here may be common in a cluster that was not drawn, so half of one is allowed for.
    variance = _variance(totals.shifts(), k) + (0.5 / k) ** 2
    least = totals.counts.sum() ** 2 / (totals.counts**2).sum()  # if all of a cluster's runs were alike
    runs = np.clip(p * (1 - p) / variance, least, totals.counts.sum()) * (Z / _t(k)) ** 2
    low = betaincinv(p * runs, (1 - p) * runs + 1, 0.025) if p > 0 else 0
    high = betaincinv(p * runs + 1, (1 - p) * runs, 0.975) if p < 1 else 1
    return _estimate(totals, (low, high))


def mean(totals: Totals) -> Estimate:
    """A t interval on the jackknife's variance, for values other than 0 and 1."""
    if totals.clusters < 2:
        return _estimate(totals, None)
    half = _t(totals.clusters) * math.sqrt(_variance(totals.shifts(), totals.clusters))
    if not round(half, DIGITS):
        return replace(_estimate(totals, None), reason=NO_SPREAD)
    return _estimate(totals, (totals.mean - half, totals.mean + half))


def gap(first: Totals, second: Totals, of_rates: bool) -> Gap | None:
    """The first mean less the second, over the same clusters, each of which is left out of both at once."""
    if (k := min(first.clusters, second.clusters)) < 2:
        return None
    # As if one more cluster had gone either way, so that clusters which all agree still leave a width.
    variance = _variance(first.shifts() - second.shifts(), k) + (1 / k**2 if of_rates else 0)
    if not round(math.sqrt(variance), 2 * DIGITS):
        return None
    return Gap((Spread(first.mean - second.mean, math.sqrt(variance), k - 1),), of_rates)


def difference(first: Totals, second: Totals, of_rates: bool, confidence: float = CONFIDENCE) -> Estimate:
    if not first.clusters or not second.clusters:
        return Estimate(reason="one of its two sides has no run")
    found = gap(first, second, of_rates)
    interval = found.interval(confidence) if found else None
    return Estimate(
        estimate=round(first.mean - second.mean, DIGITS),
        interval=interval and rounded(*interval),
        numerator=_number(first.sums.sum()),
        denominator=int(first.counts.sum()),
        subtracted_numerator=_number(second.sums.sum()),
        subtracted_denominator=int(second.counts.sum()),
        method="clustered",
        reason=None if interval else ONE_CLUSTER if min(first.clusters, second.clusters) < 2 else NO_SPREAD,
    )


def _variance(shifts: Floats, clusters: int) -> float:
    return float((shifts**2).sum() * (clusters - 1) / clusters)


def _t(clusters: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(clusters - 1, 0.975))


def _estimate(totals: Totals, interval: tuple[float, float] | None) -> Estimate:
    if not totals.clusters:
        return Estimate(numerator=0, denominator=0, reason="there is no such run")
    return Estimate(
        estimate=round(totals.mean, DIGITS),
        interval=interval and rounded(*interval),
        numerator=_number(totals.sums.sum()),
        denominator=int(totals.counts.sum()),
        method="clustered",
        reason=ONE_CLUSTER if totals.clusters < 2 else None,
    )


def _number(total: float) -> float:
    return int(total) if float(total).is_integer() else round(float(total), DIGITS)
