"""Rates and their differences as estimates: from posterior draws, or from the counts alone."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import Struct

from taskbound.analysis.estimate import Estimate
from taskbound.analysis.sampler import Floats

Z = 1.959963984540054
DIGITS = 4


class Rate(Struct, frozen=True):
    """Without `draws`, the runs are simply pooled."""

    successes: int
    trials: int
    draws: Floats | None = None

    def estimate(self, reason: str) -> Estimate:
        """`reason` is given if there were no runs."""
        if not self.trials or self.draws is None:
            return wilson(self.successes, self.trials, reason)
        low, high = np.quantile(self.draws, [0.025, 0.975])
        return Estimate(
            estimate=round(float(self.draws.mean()), DIGITS),
            interval=rounded(low if self.successes else 0, high if self.successes < self.trials else 1),
            numerator=self.successes,
            denominator=self.trials,
            method="posterior",
        )

    def minus(self, other: "Rate", reason: str) -> Estimate:
        if not self.trials or not other.trials:
            return Estimate(reason=reason)
        if self.draws is None or other.draws is None:
            centre, low, high = _newcombe(self, other)
        else:
            centre = float((gap := self.draws - other.draws).mean())
            low, high = np.quantile(gap, [0.025, 0.975])
            # As for a single rate, data at the very end of the scale put the interval's end there too.
            extreme = self.successes / self.trials - other.successes / other.trials
            low, high = -1 if extreme == -1 else low, 1 if extreme == 1 else high
        return Estimate(
            estimate=round(centre, DIGITS),
            interval=rounded(low, high),
            numerator=self.successes,
            denominator=self.trials,
            subtracted_numerator=other.successes,
            subtracted_denominator=other.trials,
            method="newcombe" if self.draws is None or other.draws is None else "posterior",
        )


class Fitted(Struct, frozen=True):
    """Counts of `successes` and `trials`, and if they were fitted, each row's rate in each draw."""

    counts: pl.DataFrame
    rates: Floats | None = None

    def where(self, *conditions: pl.Expr, **equal: object) -> "Fitted":
        kept = self.counts.with_row_index().filter(*conditions, **equal)
        rates = None if self.rates is None else self.rates[:, kept["index"].to_numpy()]
        return Fitted(kept.drop("index"), rates)

    def levels(self, column: str) -> list[str]:
        return sorted(set(self.counts[column].drop_nulls()))

    def among(self, column: str, other: "Fitted") -> "Fitted":
        """The rows whose level of this column the other has too."""
        return self.where(pl.col(column).is_in(other.levels(column)))

    def weights(self, over: Sequence[str]) -> Floats:
        """Equal over the levels of the first column, then of the next within it, and by runs within the last."""
        weight = pl.col("trials") / pl.col("trials").sum().over(over)
        for depth, column in enumerate(over):
            levels = pl.col(column).n_unique()
            weight /= levels.over(over[:depth]) if depth else levels
        return self.counts.select(weight).to_series().to_numpy()

    def average(self, *over: str) -> Rate:
        successes, trials = int(self.counts["successes"].sum()), int(self.counts["trials"].sum())
        if self.rates is None or not trials:
            return Rate(successes, trials)
        return Rate(successes, trials, (self.rates * self.weights(over)).sum(axis=1))

    def pooled(self) -> Rate:
        return Fitted(self.counts).average()


def wilson(successes: float, trials: float, reason: str = "there is no such run") -> Estimate:
    if not trials:
        return Estimate(numerator=0, denominator=0, reason=reason)
    return Estimate(
        estimate=round(successes / trials, DIGITS),
        interval=rounded(*_wilson(successes, trials)),
        numerator=round(successes),
        denominator=round(trials),
        method="wilson",
    )


def rounded(low: float, high: float) -> tuple[float, float]:
    """Outward, so that no interval has zero width."""
    scale = 10**DIGITS
    return math.floor(low * scale) / scale + 0.0, math.ceil(high * scale) / scale + 0.0


def _wilson(successes: float, trials: float) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return centre - half if successes else 0, centre + half if successes < trials else 1


def _newcombe(first: Rate, second: Rate) -> tuple[float, float, float]:
    p, q = first.successes / first.trials, second.successes / second.trials
    (p_low, p_high), (q_low, q_high) = (_wilson(rate.successes, rate.trials) for rate in (first, second))
    return p - q, p - q - math.hypot(p - p_low, q_high - q), p - q + math.hypot(p_high - p, q - q_low)
