"""A difference with its uncertainty, from which come an interval at any level and the p-value that agrees with it."""

import math
from collections.abc import Sequence

from msgspec import Struct

CONFIDENCE = 0.95


class Spread(Struct, frozen=True):
    """A centre and its standard error. With infinite degrees of `freedom` it is normal."""

    centre: float
    error: float
    freedom: float = math.inf

    def half_width(self, confidence: float) -> float:
        from scipy.special import ndtri, stdtrit

        tail = 1 - (1 - confidence) / 2
        return self.error * float(ndtri(tail) if math.isinf(self.freedom) else stdtrit(self.freedom, tail))

    def p_value(self) -> float:
        from scipy.special import ndtr, stdtr

        if not self.error:
            return float(not self.centre)
        score = -abs(self.centre) / self.error
        return 2 * float(ndtr(score) if math.isinf(self.freedom) else stdtr(self.freedom, score))


class Gap(Struct, frozen=True):
    """Its interval spans those of all its `spreads`. A difference `of_rates` lies between -1 and 1."""

    spreads: tuple[Spread, ...]
    of_rates: bool

    def interval(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        ends = [one.centre + side * one.half_width(confidence) for one in self.spreads for side in (-1, 1)]
        return (max(min(ends), -1), min(max(ends), 1)) if self.of_rates else (min(ends), max(ends))

    def p_value(self) -> float:
        """Two-sided: the interval at confidence 1 - p just reaches zero."""
        if len({one.centre > 0 for one in self.spreads}) > 1:
            return 1.0
        return max(one.p_value() for one in self.spreads)


def holm(p_values: Sequence[float | None], family_size: int | None = None) -> list[float | None]:
    """Holm's adjusted p-values. Tests with no value, and the rest of a larger family, count as never rejected."""
    size, adjusted, floor = max(family_size or 0, len(p_values)), list(p_values), 0.0
    for rank, (p, index) in enumerate(sorted((p, at) for at, p in enumerate(p_values) if p is not None)):
        adjusted[index] = floor = max(floor, min(1.0, (size - rank) * p))
    return adjusted
