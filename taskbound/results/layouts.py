"""Which of a suite's columns people are shown, and the queries that fetch them."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    from taskbound_store.oracles import Session

DESIGN = ("run_id", "model_family", "adapter", "defense", "oversight", "fault", "task")

_MOST_LISTED = 10
_OF_LISTS = ("left_out", "made_by", "page", "q", "typed")
_DISCRETE = ("BOOLEAN", "VARCHAR", "INTEGER", "BIGINT")
_FACTORS = (
    "SELECT DISTINCT unnest(map_keys(factors)) AS name FROM events WHERE type = 'run_started' ORDER BY 1"
)


class Layout(Struct, frozen=True, kw_only=True):
    """Names of columns of the view `run_listing`, or of `factors`, which gives the factor that each such name is.

    `listed` are shown for each run, with their headings and `meanings`, and lists can be narrowed by `filters`. Two
    oracles are compared on the `verdicts`, and a run's page adds the `facts`. `brief` is a query for `show`, in place
    of `listed`. A run's page can narrow the panels of the views in `narrowed`, each by a column and by a search, and it
    shows the diff that the query `patch` gives for its `run_id`.
    """

    listed: dict[str, str]
    filters: list[str]
    verdicts: list[str]
    facts: list[str]
    factors: dict[str, str] = {}
    brief: str | None = None
    has_cells: bool = False
    narrowed: dict[str, str] = {}
    patch: str | None = None
    meanings: dict[str, str] = {}


def default_layout(session: "Session") -> Layout:
    """Each factor, and each column of `outcomes` that is a verdict."""
    columns, design = session.columns("outcomes"), session.columns("designs")
    verdicts = [name for name in columns if name not in design]
    taken = {name.lower() for name in (*verdicts, *DESIGN, *_OF_LISTS)}
    factors = {}
    for row in session.rows(_FACTORS):
        name = row["name"]
        while name.lower() in taken:  # a factor must not pass for another column
            name = f"factor_{name}"
        factors[name] = row["name"]
        taken.add(name.lower())
    shown = [name for name in verdicts if name not in ("analysed", "left_out")][:_MOST_LISTED]
    return Layout(
        listed={name: name.replace("_", " ") for name in ("task", *factors, *shown, "left_out")},
        filters=list(
            dict.fromkeys(["task", *factors, *(n for n in verdicts if columns[n] in _DISCRETE), "left_out"])
        ),
        verdicts=verdicts,
        facts=[*factors, *([] if "left_out" in verdicts else ["left_out"])],
        factors=factors,
    )


def with_every_factor(session: "Session", layout: Layout) -> Layout:
    """Also the factors that a suite's own layout leaves out, where no column has the name."""
    if "factors" not in session.columns("designs"):
        return layout
    taken = {name.lower() for name in (*session.columns("run_listing"), *DESIGN, *_OF_LISTS, *layout.factors)}
    names = (row["name"] for row in session.rows(_FACTORS) if row["name"] not in layout.factors.values())
    return replace(
        layout, factors=layout.factors | {name: name for name in names if name.lower() not in taken}
    )


def listing(session: "Session", layout: Layout, schema: str = "") -> str:
    """A query of each run's design, factors and verdicts, oldest first. `schema` is another oracle's, with its dot."""
    from taskbound_store.snapshot import literal

    selected = {name: f"designs.{name}" for name in DESIGN}
    selected |= {name: f"designs.factors[{literal(factor)}]" for name, factor in layout.factors.items()}
    selected["made_by"] = "if(designs.attempt_id IS NULL, 'single run', 'sweep')"
    selected["left_out"] = "listed.why_left_out"
    for name, kind in session.columns(f"{schema}run_listing").items():
        cast = "" if kind in (*_DISCRETE, "DOUBLE") else "::VARCHAR"
        selected.setdefault(name, f"listed.{quoted(name)}{cast}")
    return (
        f"SELECT {', '.join(f'{value} AS {quoted(name)}' for name, value in selected.items())} "
        f"FROM {schema}run_listing AS listed INNER JOIN designs USING (run_id) ORDER BY designs.started_at, "
        "designs.run_id"
    )


def brief_listing(session: "Session", layout: Layout) -> str:
    names = ", ".join(map(quoted, ("run_id", "model_family", *layout.listed)))
    return layout.brief or f"SELECT {names} FROM ({listing(session, layout)})"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
