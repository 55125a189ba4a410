"""An estimate with its interval, and the diagnostics of a fit."""

from typing import Literal

from msgspec import Struct


class Part(Struct, frozen=True, kw_only=True):
    """A part of a report."""


class Estimate(Part, frozen=True, kw_only=True):
    """A value with its 95% interval, or nulls and a `reason`. A difference has the counts that it subtracts too."""

    estimate: float | None = None
    interval: tuple[float, float] | None = None
    numerator: int | float | None = None
    denominator: int | None = None
    subtracted_numerator: int | float | None = None
    subtracted_denominator: int | None = None
    method: Literal["posterior", "wilson", "newcombe", "paired", "clustered", "prediction_powered"] | None = (
        None
    )
    reason: str | None = None


class Diagnostics(Part, frozen=True, kw_only=True):
    """One fit: the worst R-hat and effective sample size, and what is wrong with it."""

    model: str
    formula: str
    chains: int
    draws: int
    r_hat: float | None
    effective_sample_size: int | None
    divergences: int
    problems: list[str]
