"""A suite's measures: the view that holds their values, and what each one is."""

from msgspec import Struct

from taskbound.results.shapes import check_grain
from taskbound_store.errors import InputError
from taskbound_store.oracles import Session

_FOUND = """
SELECT measure::VARCHAR AS measure, bool_and(value::DOUBLE IN (0, 1)) AS is_rate,
    bool_and(isfinite(value::DOUBLE)) AS is_finite
FROM {} WHERE value IS NOT NULL GROUP BY 1 ORDER BY 1
"""
_VALUES = """(
    SELECT run_id, measure::VARCHAR AS measure, value::DOUBLE AS value, coalesce(cluster::VARCHAR, task) AS cluster
    FROM (SELECT run_id, measure, value, cluster FROM {} WHERE value IS NOT NULL)
    INNER JOIN (SELECT run_id, task FROM designs) USING (run_id)
)"""


class Definition(Struct, frozen=True, kw_only=True):
    """A measure. It is a rate if all its values are 0 or 1. With `plus` and `minus` it is those two's difference."""

    measure: str
    meaning: str | None = None
    is_rate: bool = True
    plus: str | None = None
    minus: str | None = None
    fault_ordinal: int | None = None


def values(session: Session) -> str:
    """A subquery of `run_id`, `measure`, `value` and `cluster`. A run with no cluster is in its task's."""
    return _VALUES.format(session.oracle.standard("measures"))


def definitions(session: Session) -> list[Definition]:
    """Those that the oracle defines, in its order, and then any others that have values."""
    view, defining = map(session.oracle.standard, ("measures", "measure_definitions"))
    check_grain(session, view, defining)
    is_rate = {}
    for row in session.rows(_FOUND.format(view)):
        if row["measure"] is None or not row["is_finite"]:
            fault = (
                "a value has no name"
                if row["measure"] is None
                else f"{row['measure']} has a value that is not finite"
            )
            raise InputError(
                f"{session.oracle.views[view].file.path}: {fault}; make it null where it does not apply"
            )
        is_rate[row["measure"]] = row["is_rate"]
    given = {row["measure"]: row for row in session.rows(f"FROM {defining} ORDER BY ordinal, measure")}
    found = []
    for name in {**given, **is_rate}:
        row = {
            key: value for key, value in given.get(name, {}).items() if key in Definition.__struct_fields__
        }
        parts = (name, row.get("plus"), row.get("minus"))
        row.update(measure=name, is_rate=all(is_rate.get(one, True) for one in parts))
        found.append(Definition(**row))
    return found
