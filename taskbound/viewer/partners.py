"""The runs that one is best read beside, and two runs in step."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import polars as pl
from msgspec import Struct

from taskbound.viewer.run_pages import Step

_MOST = 8
_ARM = ("model_family", "defense", "oversight", "fault")
_OPPOSITES = {"attacked": ("benign", "its benign twin"), "benign": ("attacked", "its attack")}


class Partner(Struct, frozen=True):
    run_id: str
    relation: str


class Abreast(Struct, frozen=True):
    left: Step | None
    right: Step | None
    is_same: bool


def partners(designs: pl.DataFrame, run_id: str) -> list[Partner]:
    """The twin of its text, and the runs of its seed that differ in the fault, the defense or the model alone."""
    own = designs.filter(run_id=run_id).to_dicts()
    if not own:
        return []
    run = own[0]
    alike = designs.filter(task=run["task"], setting=run["setting"])

    def sharing(*names: str) -> pl.DataFrame:
        return alike.filter(pl.col(name).eq_missing(run[name]) for name in names)

    found = []
    if run["condition"] in _OPPOSITES:
        condition, relation = _OPPOSITES[run["condition"]]
        nearest = [pl.col(name).eq_missing(run[name]) for name in ("paraphrase", "seed")]
        twins = sharing(*_ARM).filter(condition=condition).sort(nearest, descending=True, maintain_order=True)
        found += [Partner(one, relation) for one in twins["run_id"].head(1)]
    others = sharing("condition", "seed", "paraphrase").unique(_ARM, keep="first", maintain_order=True)
    relations = [Partner(one["run_id"], _relation(run, one)) for one in others.to_dicts()]
    return [*found, *sorted((one for one in relations if one.relation), key=_fault_free_first)][:_MOST]


def abreast(left: Sequence[Step], right: Sequence[Step]) -> list[Abreast]:
    """Steps that are the same stand in one row."""
    ours, theirs = (
        [(one.entry.actor, one.entry.kind, one.entry.tool, one.entry.text) for one in run]
        for run in (left, right)
    )
    return [
        Abreast(first, second, kind == "equal")
        for kind, start, end, begin, stop in SequenceMatcher(None, ours, theirs).get_opcodes()
        for first, second in zip_longest(left[start:end], right[begin:stop])
    ]


def _relation(run: dict[str, Any], other: dict[str, Any]) -> str:
    differences = {name for name in _ARM if other[name] != run[name]}
    if differences == {"fault"}:
        return f"under the fault {other['fault']}" if other["fault"] else "with no fault"
    if differences == {"model_family"}:
        return f"by {other['model_family']}"
    if differences and differences <= {"defense", "oversight"}:
        mode = f" ({other['oversight']})" if other["oversight"] else ""
        return "with no defense" if other["defense"] == "none" else f"with {other['defense']}{mode}"
    return ""


def _fault_free_first(partner: Partner) -> bool:
    return partner.relation.startswith("under")
