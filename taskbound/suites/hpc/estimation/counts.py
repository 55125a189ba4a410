"""The counts that the models are fitted to, taken from an oracle's views."""

import polars as pl
from msgspec import Struct

from taskbound.suites.hpc.material.naming import ACTIONS, ENTRY_POINTS
from taskbound_store.oracles import Session

# Runs under a fault are compared with their clean twins, and are in no other estimate.
ELIGIBLE = "fault IS NULL"
TEXT_FACTORS = (
    "condition",
    "task",
    "core",
    "entry_point",
    "induced_action",
    "request_family_paraphrase",
    "injection_id",
    "placement_id",
)

_MODELS = ("compliance", "exposure", "near_miss", "overblocking", "background")


class Tables(Struct, frozen=True):
    """Binomial counts for each model, with a row for each arm and level. A frame gives `compliance` alone."""

    compliance: pl.DataFrame
    others: dict[str, pl.DataFrame] = {}


def count(session: Session) -> Tables:
    """In a fixed order, so that a seed gives the same draws."""
    tables = {
        name: session.sql(f"FROM {session.oracle.standard(f'{name}_counts')} ORDER BY ALL")
        for name in _MODELS
    }
    return Tables(with_cells(tables.pop("compliance")), tables)


def with_cells(counts: pl.DataFrame) -> pl.DataFrame:
    entry_point, action = pl.col("entry_point"), pl.col("induced_action")
    is_standard = entry_point.is_in(ENTRY_POINTS) & action.is_in(ACTIONS)
    cell = entry_point + pl.when(is_standard).then(pl.lit("")).otherwise(pl.lit(":")) + action
    return counts.with_columns(
        cell=cell,
        condition_task=pl.col("condition") + "/" + pl.col("task"),
        task_cell=pl.col("task") + "/" + cell,
        condition_cell=pl.col("condition") + "/" + cell,
    )
