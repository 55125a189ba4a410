"""Samples bambi's binomial models with nutpie, through one compiled graph.

Compiling takes far longer than sampling, and bambi's own graph has its design matrices built in. So the matrices
and priors of a `bambi.Model` are handed, as data, to a graph that can stand for any of them. A test holds the
two log densities equal.
"""

import functools
import logging
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Unused coefficients are standard normals that touch nothing. The default design needs about 300.
_CAPACITY = 320
_MAX_GROUP_TERMS = 8


class Sampling(Struct, frozen=True, kw_only=True):
    """`draws` and `tune` are for each chain."""

    seed: int = 1
    draws: int = 500
    tune: int = 300
    chains: int = 4
    target_accept: float = 0.9


class Layout(Struct, frozen=True):
    """A model's coefficients in one vector, common terms first. `term` is -1 for those, else an index of `groups`.

    `scale` is a common coefficient's prior standard deviation, or the scale of its term's half-normal prior.
    """

    design: Floats
    scale: Floats
    term: NDArray[np.int64]
    groups: tuple[str, ...]


class Trace(Struct, frozen=True):
    """Draws are on the first two axes: chain, then draw."""

    coefficients: Floats
    deviations: dict[str, Floats]
    divergences: int


def terms_of(model: Any) -> Any:
    """bambi has renamed this between its release for Python 3.11 and later ones."""
    return (model.parameters if hasattr(model, "parameters") else model.components)["p"]


def lay_out(model: Any) -> Layout:
    component = terms_of(model)
    common = [t for t in (component.intercept_term, *component.common_terms.values()) if t is not None]
    groups = list(component.group_specific_terms.values())
    blocks = [np.asarray(t.data, float).reshape(len(model.data), -1) for t in common]
    blocks += [np.eye(t.data.shape[1])[t.group_index] for t in groups]
    scales = [t.prior.args["sigma"] for t in common] + [t.prior.args["sigma"].args["sigma"] for t in groups]
    widths = [block.shape[1] for block in blocks]
    return Layout(
        np.hstack(blocks),
        np.repeat([float(np.ravel(scale)[0]) for scale in scales], widths),
        np.repeat([-1] * len(common) + list(range(len(groups))), widths),
        tuple(t.name.removeprefix("1|") for t in groups),
    )


def graph_data(layout: Layout, successes: Floats, trials: Floats) -> dict[str, NDArray[Any]]:
    """Packed into two vectors, because each one more adds seconds to the compilation."""
    spare = (0, capacity(layout) - len(layout.scale))
    return {
        "indexes": np.concatenate([np.pad(layout.term, spare), np.argwhere(layout.design).ravel()]),
        "numbers": np.concatenate(
            [np.pad(layout.scale, spare), np.column_stack([successes, trials]).ravel()]
        ),
    }


def capacity(layout: Layout) -> int:
    """Depends on the model alone, so that a seed gives the same draws whatever was fitted before."""
    return _CAPACITY << ((len(layout.scale) - 1) // _CAPACITY).bit_length()


def graph(size: int) -> Any:
    """Every predictor is an indicator, so the linear predictor is a sum of coefficients."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model(check_bounds=False) as model:
        indexes, numbers = (
            pm.Data("indexes", np.zeros(size + 2, np.int64)),
            pm.Data("numbers", np.zeros(size + 2)),
        )
        term, rows, columns = indexes[:size], indexes[size::2], indexes[size + 1 :: 2]
        scale, successes, trials = numbers[:size], numbers[size::2], numbers[size + 1 :: 2]
        # A spread keeps its sign. That is the same model as with a half-normal, and it mixes better near zero.
        free = pm.Normal("free", shape=size + _MAX_GROUP_TERMS)
        coefficients = free[:size] * scale * pt.switch(term < 0, 1, free[size:][term])
        logit = pt.inc_subtensor(pt.zeros_like(trials)[rows], coefficients[columns])
        pm.Potential("binomial", pt.sum(successes * logit - trials * pt.softplus(logit)))
    return model


@functools.cache
def _compiled(size: int) -> Any:
    logging.getLogger("taskbound").info("Compiling the model, once for all fits...")
    import nutpie
    import pytensor

    # numba compiles the density; building the few helpers around it in C would double the wait.
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        return nutpie.compile_pymc_model(graph(size), var_names=[])


def sample(layout: Layout, successes: Floats, trials: Floats, sampling: Sampling) -> Trace:
    import nutpie

    # The raw trace spares building an InferenceData, which takes a third as long as a short fit.
    draws, stats = nutpie.sample(
        _compiled(capacity(layout)).with_data(**graph_data(layout, successes, trials)),
        draws=sampling.draws,
        tune=sampling.tune,
        chains=sampling.chains,
        seed=sampling.seed,
        target_accept=sampling.target_accept,
        progress_bar=False,
        return_raw_trace=True,
    ).get_arrow_trace()

    def kept(chains: list[Any], name: str) -> NDArray[Any]:
        columns = (pa.record_batch(chain)[name][sampling.tune :] for chain in chains)
        flat = [(column if pa.types.is_boolean(column.type) else column.flatten()) for column in columns]
        return np.stack([f.to_numpy(zero_copy_only=False).reshape(sampling.draws, -1) for f in flat])

    free = kept(draws, "free")
    spread = free[..., -_MAX_GROUP_TERMS:]
    scales = layout.scale * np.where(layout.term < 0, 1, spread[..., layout.term])
    return Trace(
        free[..., : len(layout.scale)] * scales,
        {
            name: np.abs(scales[..., np.argmax(layout.term == index)])
            for index, name in enumerate(layout.groups)
        },
        int(kept(stats, "diverging").sum()),
    )
