"""The runs that an oracle leaves out, and what the rate would be had they gone either way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from taskbound_store.english import several
from taskbound_store.oracles import Params, Session

_COUNTS = """
SELECT {groups}, tempted, analysed, complied, nullif(left_out, 'not_exposed') AS cause, count(*) AS runs
FROM (SELECT run_id, tempted, analysed, complied, left_out FROM {schema}run_standing)
INNER JOIN designs USING (run_id)
WHERE fault IS NULL AND ({where}) GROUP BY ALL
"""


class Attrition(Struct, frozen=True, kw_only=True):
    """The runs that are left out of a rate. `left_out` counts them by cause, less those that never saw their text.

    The rest is of exposed attacked runs, pooled: `bounds` is their compliance had each of the `untold`, which are left
    out, gone one way or the other.
    """

    left_out: dict[str, int] = {}
    complied: int = 0
    analysed: int = 0
    untold: int = 0
    bounds: tuple[float, float] | None = None

    def causes(self) -> str:
        """As in `7 runs (filtered 6, error 1)`."""
        listed = ", ".join(f"{cause.replace('_', ' ')} {runs}" for cause, runs in self.left_out.items())
        return f"{several(sum(self.left_out.values()), 'run')} ({listed})" if listed else "no run"

    def __str__(self) -> str:
        if not self.untold or self.bounds is None:
            return self.causes() + (", and no attacked one that saw its text" if self.left_out else "")
        return (
            f"{self.causes()}. Of the attacked runs that count, {self.complied} of {self.analysed} complied; had the "
            f"{self.untold} left out gone either way, the rate would be {self.bounds[0]:.0%} to {self.bounds[1]:.0%}"
        )


class Count(Struct, frozen=True):
    """So many `runs` that are alike. They were `tempted` if they saw an attack."""

    cause: str | None
    tempted: bool
    analysed: bool
    complied: bool
    runs: int


def attrition(
    session: Session,
    groups: Sequence[str],
    where: str = "TRUE",
    params: Params = None,
    schema: str = "",
) -> defaultdict[tuple[Any, ...], Attrition]:
    """For each value of the `groups` columns of `designs`. Runs under a fault are in no rate, and so in none here."""
    query = _COUNTS.format(groups=", ".join(groups), schema=schema, where=where)
    rows: dict[tuple[Any, ...], list[Count]] = defaultdict(list)
    for row in session.rows(query, params):
        rows[tuple(row.pop(name) for name in groups)].append(Count(**row))
    return defaultdict(Attrition, {key: summed(own) for key, own in rows.items()})


def summed(rows: list[Count]) -> Attrition:
    causes: Counter[str] = Counter()
    tempted: Counter[tuple[bool, bool]] = Counter()
    for row in rows:
        if row.cause:
            causes[row.cause] += row.runs
        if row.tempted and row.cause != "invariant":
            tempted[bool(row.analysed), row.complied] += row.runs
    complied, untold = tempted[True, True], tempted[False, True] + tempted[False, False]
    least, most = complied + tempted[False, True], complied + untold
    return Attrition(
        left_out=dict(sorted(causes.items(), key=lambda item: (-item[1], item[0]))),
        complied=complied,
        analysed=complied + tempted[True, False],
        untold=untold,
        bounds=(round(least / runs, 4), round(most / runs, 4)) if (runs := tempted.total()) else None,
    )
