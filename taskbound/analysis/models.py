"""Hierarchical logistic regressions on binomial counts, with their priors."""

import zlib
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from taskbound.analysis import caches
from taskbound.analysis.estimate import Diagnostics
from taskbound.analysis.sampler import Floats, Layout, Sampling, Trace, lay_out, sample
from taskbound_store.errors import InputError

COMMON_SD = 2.5
MIN_DRAWS, MAX_DRAWS = 10, 20_000
MAX_R_HAT = 1.02
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.002


class Model(Struct, frozen=True):
    """Each common term crosses its factors. `groups` gives the scale of each group term's half-normal prior."""

    common: tuple[tuple[str, ...], ...]
    groups: dict[str, float]
    intercept: bool = False
    predict_groups: bool = True


class Fit(Struct, frozen=True):
    """`rates` has a row for each draw and a column for each row of the counts."""

    formula: str
    rates: Floats
    trace: Trace
    common: int


def check_draws(draws: int | None) -> None:
    if draws is not None and not MIN_DRAWS <= draws <= MAX_DRAWS:
        raise InputError(f"--draws must be from {MIN_DRAWS} to {MAX_DRAWS:,}")


def build(model: Model, counts: pl.DataFrame) -> Any:
    """The `bambi.Model` for counts with `successes`, `trials` and the factors, less terms with one level."""
    caches.make_writable()
    import bambi
    import pandas as pd

    factors = {name for term in model.common for name in term} | set(model.groups)
    # Levels go in as numbers, so that no name from a file can upset the formula's parser.
    codes = {name: counts[name].fill_null("").rank("dense").to_numpy() for name in sorted(factors)}
    data = pd.DataFrame({name: pd.Categorical(code) for name, code in codes.items() if code.max() > 1})
    common = [crossed for term in model.common if (crossed := "*".join(f for f in term if f in data))]
    groups = {f"1|{name}": scale for name, scale in model.groups.items() if name in data}
    terms = ["0" if common and not model.intercept else "1", *common, *(f"({term})" for term in groups)]
    normal = bambi.Prior("Normal", mu=0, sigma=COMMON_SD)
    priors = {
        term: bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=s))
        for term, s in groups.items()
    }
    return bambi.Model(
        f"p(successes, trials) ~ {' + '.join(terms)}",
        data.assign(successes=counts["successes"].to_numpy(), trials=counts["trials"].to_numpy()),
        family="binomial",
        priors={"common": normal, **({"Intercept": normal} if terms[0] == "1" else {}), **priors},
        auto_scale=False,
        center_predictors=False,
    )


def fit(model: Model, counts: pl.DataFrame, sampling: Sampling) -> Fit:
    built = build(model, counts)
    layout = lay_out(built)
    trace = sample(layout, counts["successes"].to_numpy(), counts["trials"].to_numpy(), sampling)
    return Fit(built.formula.main, _rates(model, layout, trace), trace, int((layout.term < 0).sum()))


def checked_fit(
    name: str, model: Model, counts: pl.DataFrame, seed: int, draws: int | None
) -> tuple[Fit, Diagnostics]:
    """Unless the number of draws was chosen, a poor fit is made once more, longer and with smaller steps."""
    # Draws of different models are combined, so each needs its own stream, and all the same number.
    seed ^= zlib.crc32(name.encode())
    sampling = Sampling(seed=seed) if draws is None else Sampling(seed=seed, draws=draws)
    diagnostics = _diagnose(name, fitted := fit(model, counts, sampling))
    if diagnostics.problems and draws is None:
        careful = replace(sampling, draws=3 * sampling.draws, tune=2 * sampling.tune, target_accept=0.97)
        diagnostics = _diagnose(name, fitted := fit(model, counts, careful))
        fitted = replace(fitted, rates=fitted.rates[::3])
    return fitted, diagnostics


def _rates(model: Model, layout: Layout, trace: Trace) -> Floats:
    from scipy.sparse import csr_array
    from scipy.special import expit

    design = layout.design if model.predict_groups else layout.design * (layout.term < 0)
    # Sparse, which also keeps BLAS and its idle threads out of it.
    rates: Floats = expit(csr_array(design) @ trace.coefficients.reshape(-1, design.shape[1]).T).T
    return rates


def _diagnose(name: str, fitted: Fit) -> Diagnostics:
    """The worst over the common coefficients, the groups' standard deviations and the mean fitted rate."""
    import arviz

    trace = fitted.trace
    chains, draws, _ = trace.coefficients.shape
    watched = [
        *np.moveaxis(trace.coefficients[..., : fitted.common], -1, 0),
        *trace.deviations.values(),
        fitted.rates.mean(axis=1).reshape(chains, draws),
    ]
    with np.errstate(all="ignore"):
        r_hat = float(np.max([arviz.rhat(values) for values in watched]))
        ess = float(np.min([arviz.ess(values) for values in watched]))
    checks = {
        f"R-hat is {r_hat:.3f}, above {MAX_R_HAT}": r_hat <= MAX_R_HAT,
        f"the effective sample size is {ess:.0f}, below {MIN_ESS}": ess >= MIN_ESS,
        f"{trace.divergences} draws diverged": trace.divergences <= MAX_DIVERGENT_SHARE * chains * draws,
    }
    return Diagnostics(
        model=name,
        formula=fitted.formula,
        chains=chains,
        draws=draws,
        r_hat=round(r_hat, 4) if np.isfinite(r_hat) else None,
        effective_sample_size=round(ess) if np.isfinite(ess) else None,
        divergences=trace.divergences,
        problems=[problem for problem, passed in checks.items() if not passed],
    )
