"""The list of runs: its filters, in the words of its table, and its pages."""

import math
import re
from collections.abc import Mapping
from typing import Any

import polars as pl
from msgspec import Struct

from taskbound.results.layouts import Layout
from taskbound.viewer.scores import as_text
from taskbound_store.english import spelt

PAGE_RUNS = 50
SEARCH = "q"
DIFFERS = "oracles_differ"

_ARM = {"model_family": "family", "defense": "defense", "oversight": "oversight", "fault": "fault"}
# A dropdown is no way to choose among more. The address still can.
_MOST_CHOICES = 250
_NO_FILTERS = ("run_id", "attempt_id", "factors", "reason", "why_left_out", "page", SEARCH)
_WORDS = {"true": "yes", "false": "no", "null": "(blank)"}


class Filter(Struct, frozen=True):
    """`options` give each value its word. It `is_listed` if it is a column of the table."""

    name: str
    label: str
    options: dict[str, str]
    chosen: str | None
    is_listed: bool


class Page(Struct, frozen=True):
    rows: list[dict[str, Any]]
    total: int
    number: int
    pages: int


def headings(layout: Layout) -> dict[str, str]:
    """The table's columns, after the run's id and its arm."""
    return {name: heading for name, heading in layout.listed.items() if name not in _ARM}


def label(layout: Layout, name: str) -> str:
    return (_ARM | layout.listed).get(name, name.replace("_", " "))


def chosen_filters(runs: pl.DataFrame, asked: Mapping[str, str]) -> dict[str, str]:
    return {name: asked[name] for name in runs.columns if name not in _NO_FILTERS and asked.get(name)}


def narrowed(runs: pl.DataFrame, chosen: Mapping[str, str]) -> pl.DataFrame:
    return runs.filter(as_text(name) == value for name, value in chosen.items()) if chosen else runs


def filters(runs: pl.DataFrame, layout: Layout, chosen: Mapping[str, str]) -> list[Filter]:
    """One for each of the table's columns, and then for each other that tells runs apart or is chosen."""
    listed = [name for name in (*_ARM, *headings(layout)) if name in runs.columns]
    found: list[Filter] = []
    labels = {label(layout, name) for name in listed}
    for name in dict.fromkeys([*listed, *layout.verdicts, *runs.columns]):
        if name in _NO_FILTERS or name not in runs.columns:
            continue
        values = runs.select(pl.selectors.by_name(name).unique().sort(nulls_last=True)).select(as_text(name))
        is_repeated = name not in listed and label(layout, name) in labels
        is_useful = (len(values) > 1 or name in headings(layout)) and len(values) <= _MOST_CHOICES
        if name not in chosen and (is_repeated or not is_useful):
            continue
        is_text = runs.schema[name] == pl.String
        # A value that no run has, or has yet, is still what the list is filtered by.
        options = {
            value: value if is_text and value != "null" else _WORDS.get(value, value)
            for value in (*values.to_series().head(_MOST_CHOICES), *filter(None, [chosen.get(name)]))
        }
        found.append(
            Filter(name, label(layout, name), options, chosen.get(name), name in listed or name in chosen)
        )
    return found


def as_texts(run: Mapping[str, object]) -> dict[str, str]:
    """A run's values as filters name them, for a page that filters itself."""
    return {
        name: "null" if value is None else spelt(value)
        for name, value in run.items()
        if name not in _NO_FILTERS
    }


def paged(runs: pl.DataFrame, asked: str, size: int = PAGE_RUNS) -> Page:
    pages = max(1, math.ceil(len(runs) / size))
    number = min(max(int(asked), 1), pages) if re.fullmatch("[0-9]{1,9}", asked) else 1
    return Page(runs.slice((number - 1) * size, size).to_dicts(), len(runs), number, pages)
