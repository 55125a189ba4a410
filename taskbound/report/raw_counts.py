"""The sentence that says why an estimate differs from the raw count that is printed beside it."""

from collections.abc import Iterable

from taskbound.analysis.estimate import Estimate
from taskbound.report.structure import Figure, Table
from taskbound.report.wording import counted, share

_WHY = (
    "The fit weighs each tested situation equally, however many runs it had, and pulls a small count toward "
    "similar ones and away from 0% and 100%."
)


def explained(values: Iterable[Estimate]) -> str:
    """Empty unless a value is fitted. Its example is the rate that lies furthest from its count."""
    fitted = [one for one in values if one.method == "posterior" and one.denominator]
    if not fitted:
        return ""
    example = ""
    if rates := [one for one in fitted if not one.subtracted_denominator]:
        furthest = max(rates, key=lambda one: abs(_raw(one) - (one.estimate or 0)))
        if (raw := share(_raw(furthest))) != (estimate := share(furthest.estimate or 0)):
            example = f": {counted(furthest)} is {raw}, and its estimate is {estimate}"
    return f"An estimate comes from a statistical fit, so it need not equal its raw count{example}. {_WHY}"


def full_note(shown: Figure | Table) -> str:
    """The note of a figure or a table, and the explanation if it prints counts beside fitted rates."""
    if isinstance(shown, Figure):
        panels = [panel for panel in shown.panels if (panel.kind or shown.kind) == "rates"]
        values = [point.x for panel in panels for point in panel.points]
    else:
        values = [
            value
            for row in shown.rows
            for value, kind in zip(row, shown.columns.values(), strict=False)
            if kind == "rate" and isinstance(value, Estimate)
        ]
    return f"{shown.note} {explained(values)}".strip()


def _raw(value: Estimate) -> float:
    return (value.numerator or 0) / (value.denominator or 1)
