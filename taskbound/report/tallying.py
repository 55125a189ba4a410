"""Sums for each cluster of runs, from which a suite's own intervals are made."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from taskbound.analysis.clustered import Totals
from taskbound_store.oracles import Session

Key = tuple[Any, ...]


def totals(
    session: Session, rows: str, keys: Sequence[str], *ratios: str, over: str = "scenario_id"
) -> dict[Key, list[Totals]]:
    """For each value of the `keys` in order, the totals of each ratio, `over` the clusters that those `rows` have.

    A ratio is `numerator / denominator` in SQL, or one expression, which is averaged where it is not null.
    """
    parts = [
        part
        for ratio in ratios
        for part in (ratio.split(" / ") if " / " in ratio else (ratio, f"({ratio}) IS NOT NULL"))
    ]
    named = [f"{key} AS key{index}" for index, key in enumerate(keys)]
    sums = [f"coalesce(sum(({part})::DOUBLE), 0) AS sum{index}" for index, part in enumerate(parts)]
    found = session.sql(
        f"SELECT {', '.join(f'key{index}' for index in range(len(keys)))}, "
        f"{', '.join(f'list(sum{index} ORDER BY {over})' for index in range(len(parts)))} "
        f"FROM (SELECT {', '.join(named + sums)}, {over} FROM {rows} GROUP BY ALL) GROUP BY ALL ORDER BY ALL"
    )
    return {
        row[: len(keys)]: [
            Totals(np.array(row[at]), np.array(row[at + 1])) for at in range(len(keys), len(row), 2)
        ]
        for row in found.iter_rows()
    }
