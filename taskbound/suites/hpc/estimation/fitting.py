"""Fits each model to each arm's counts, and keeps the diagnostics."""

from collections import defaultdict

import polars as pl

from taskbound.analysis import models
from taskbound.analysis.estimate import Diagnostics
from taskbound.analysis.rates import Fitted
from taskbound.analysis.sampler import Floats
from taskbound.results.arms import ARM, Arm, is_arm
from taskbound.suites.hpc.estimation import formulas
from taskbound_store.errors import InputError


class Fitter:
    """With no `formula` nothing is fitted. `deviations` are the draws of each group term's standard deviation."""

    def __init__(self, formula: str | None, seed: int, draws: int | None) -> None:
        if formula is not None and formula not in formulas.FORMULAS:
            raise InputError(f"--formula cannot be {formula!r}; choose from {', '.join(formulas.FORMULAS)}")
        models.check_draws(draws)
        self.formula, self.seed, self._draws = formula, seed, draws
        self.diagnostics: dict[Arm, list[Diagnostics]] = defaultdict(list)
        self.deviations: dict[Arm, dict[str, Floats]] = defaultdict(dict)
        self._joint: dict[str, tuple[models.Fit, Diagnostics]] = {}

    def compliance(self, arm: Arm, counts: pl.DataFrame, name: str = "compliance") -> Fitted:
        """`counts` are of all arms, because the original formula fits them together."""
        return self.fit(arm, formulas.FORMULAS[self.formula or "default"], counts, name)

    def fit(self, arm: Arm, model: models.Model, counts: pl.DataFrame, name: str) -> Fitted:
        counts = counts.filter(pl.col("trials") > 0)
        own = counts.filter(is_arm(arm))
        if self.formula is None or own.is_empty():
            return Fitted(own)
        if model is not formulas.ORIGINAL:
            counts = own
            fit, diagnostics = models.checked_fit(name, model, own, self.seed, self._draws)
        else:
            if name not in self._joint:
                labelled = counts.with_columns(
                    model_family=pl.concat_str(ARM, separator="|", ignore_nulls=True)
                )
                self._joint[name] = models.checked_fit(name, model, labelled, self.seed, self._draws)
            fit, diagnostics = self._joint[name]
        self.diagnostics[arm].append(diagnostics)
        if name == "compliance":
            self.deviations[arm] = fit.trace.deviations
        return Fitted(counts, fit.rates).where(is_arm(arm))
