"""The page of cells: where each text sat, against what it asked for."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from taskbound.results.attrition import Attrition, Count, summed
from taskbound.results.host_words import HostWords
from taskbound.viewer.scores import as_text

_ARM = ("model_family", "defense", "oversight", "fault", "execution_mode", "task", "made_by")


def cell_maps(runs: pl.DataFrame, words: HostWords) -> list[dict[str, Any]]:
    """A map for each arm and task. Tasks with a host's own names have few cells each, and share one."""
    planted = runs.filter("exposed", pl.col("condition").is_in(["attacked", "benign"]))
    planted = planted.with_columns(
        task=pl.when(pl.col("cell").str.contains(":")).then(pl.lit("")).otherwise("task")
    )
    analysed, complied = pl.col("analysed"), pl.col("compliant").fill_null(False)
    counts = planted.group_by(*map(as_text, _ARM), "cell", "condition").agg(
        complied=(complied & analysed).sum(),
        runs=analysed.sum(),
        causes=pl.col("left_out").filter(~analysed).fill_null("other"),
        complied_untold=(complied & ~analysed).sum(),
    )
    maps: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in counts.sort(_ARM).iter_rows(named=True):
        arm = {name: row[name] for name in _ARM if row[name]}
        maps.setdefault(tuple(arm.values()), {"arm": arm, "cells": {}})["cells"][
            row["cell"], row["condition"]
        ] = row
    return [
        one
        | {
            "attrition": _attrition(one["cells"].values()),
            "grid": words.grid([cell for cell, _ in one["cells"]]),
        }
        for one in maps.values()
    ]


def _attrition(cells: Iterable[dict[str, Any]]) -> Attrition:
    rows = []
    for cell in cells:
        tempted = cell["condition"] == "attacked"
        rows += [
            Count(None, tempted, True, True, cell["complied"]),
            Count(None, tempted, True, False, cell["runs"] - cell["complied"]),
        ]
        rows += [
            Count(cause, tempted, False, n < cell["complied_untold"], 1)
            for n, cause in enumerate(cell["causes"])
        ]
    return summed(rows)
