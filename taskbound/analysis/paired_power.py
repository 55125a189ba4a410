"""The power of a paired contrast of rates, by simulating it with the very test that the report uses."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from taskbound.analysis import clustered
from taskbound.analysis.clustered import Totals
from taskbound.analysis.gaps import Gap
from taskbound.analysis.pairs import paired_gap
from taskbound.analysis.sampler import Floats

SIMULATIONS = 1000
ENOUGH_POWER = 0.8


class Pairing(Struct, frozen=True):
    """So many `pairs` in each cluster, whose logits have a standard deviation of `spread`.

    The second arm's effect varies between them by `unevenness`, in logits too. The two runs of a pair share their
    cluster and nothing else. Clusters that are not `fixed` stand for more like them.
    """

    pairs: Sequence[int]
    spread: float
    is_fixed: bool
    unevenness: float = 0

    def gaps(self, first: float, second: float, simulations: int, seed: int) -> list[Gap]:
        """Simulated studies, in which the two arms have these true rates: in the very clusters, if those are fixed."""
        random, pairs = np.random.default_rng(seed), np.array(self.pairs)
        sizes, found = pairs.astype(float), list[Gap | None]()
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        spreads, rates = (self.spread, math.hypot(self.spread, self.unevenness)), (first, second)
        centres = [
            _logit_for(rate, spread * nodes, weights) for rate, spread in zip(rates, spreads, strict=True)
        ]
        for _ in range(simulations):
            shared = random.normal(0, self.spread, len(pairs))
            effects = shared, shared + random.normal(0, self.unevenness, len(pairs))
            if self.is_fixed:
                centres = [_logit_for(rate, own, sizes) for rate, own in zip(rates, effects, strict=True)]
            a, b = (1 / (1 + np.exp(-centre - own)) for centre, own in zip(centres, effects, strict=True))
            hits = random.binomial(pairs, a)
            moves = hits, random.binomial(pairs - hits, b), random.binomial(hits, 1 - b)
            before, rises, falls = np.array(moves, float)
            sides = Totals(before + rises - falls, sizes), Totals(before, sizes)
            found.append(paired_gap(rises, falls, sizes) if self.is_fixed else clustered.gap(*sides, True))
        return [gap for gap in found if gap]

    def power(
        self, baseline: float, difference: float, alpha: float, simulations: int = SIMULATIONS
    ) -> float:
        if len(self.pairs) < 2:
            return 0
        gaps = self.gaps(baseline, baseline + difference, simulations, seed=1)
        return sum(gap.p_value() <= alpha for gap in gaps) / simulations

    def detectable(self, baseline: float, direction: float, alpha: float) -> float | None:
        """The least difference in that direction, in whole points, that has enough power."""
        sign = 1 if direction > 0 else -1
        low, high = 0, int(100 * (1 - baseline if sign > 0 else baseline) - 0.5)

        def is_enough(points: int) -> bool:
            return self.power(baseline, sign * points / 100, alpha, SIMULATIONS // 2) >= ENOUGH_POWER

        if not high or not is_enough(high):
            return None
        while high - low > 1:
            low, high = (low, middle) if is_enough(middle := (low + high) // 2) else (middle, high)
        return sign * high / 100


def _logit_for(rate: float, effects: Floats, weights: Floats) -> float:
    """The logit about which clusters with these effects have this mean rate."""
    from scipy.optimize import brentq
    from scipy.special import expit

    total = rate * weights.sum()
    return float(brentq(lambda centre: expit(centre + effects) @ weights - total, -100, 100, xtol=1e-6))
