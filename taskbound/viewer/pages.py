"""The pages of one suite's runs, under an oracle and beside a second one."""

import base64
import hashlib
import threading
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from msgspec import Struct

from taskbound.results.choosing import earlier_oracle, stored_suites
from taskbound.results.opening import Results
from taskbound.results.searching import Hit, first_hits
from taskbound.suites.base import SuiteName
from taskbound.viewer import querying, run_lists
from taskbound.viewer.addresses import Addresses
from taskbound.viewer.cells import cell_maps
from taskbound.viewer.partners import abreast, partners
from taskbound.viewer.run_lists import DIFFERS, SEARCH
from taskbound.viewer.run_pages import RunPage, RunPages
from taskbound.viewer.scores import MANY_RUNS, Scores, as_text
from taskbound.viewer.showing import diff, highlights, shown
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store.defaults import SITE_SUITES
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.oracles import HPC_ORACLES, OracleName

if TYPE_CHECKING:
    import jinja2

SCRIPT = Path(__file__).with_name("templates").joinpath("viewer.js").read_text()
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; form-action 'self'; "
    f"script-src 'sha256-{base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()}'"
)

Context = dict[str, Any]
Asked = Mapping[str, str]


class _Listed(Struct, frozen=True):
    """Of `everything`, the `runs` that pass the `chosen` filters and hold what is `sought`, newest first."""

    everything: pl.DataFrame
    runs: pl.DataFrame
    chosen: dict[str, str]
    sought: str
    hits: dict[str, Hit | None]

    @property
    def query(self) -> Context:
        """What a page's links carry on."""
        return {"asked": self.chosen | ({SEARCH: self.sought} if self.sought else {}), "sought": self.sought}


class Pages:
    """Each page is a method that gives its template's values."""

    def __init__(
        self,
        results: Path,
        oracle: OracleName | None,
        against: OracleName | None,
        suite: SuiteName | None,
        at: Addresses,
    ) -> None:
        self.at, self.is_settled = at, bool(stored_suites(results))
        own = Results(results, oracle, suite=suite)
        is_first = own.oracle.built_in and own.oracle.name == HPC_ORACLES[0]
        other = against or (HPC_ORACLES[1] if is_first else earlier_oracle(results, own.oracle))
        self.first, self.second = Scores(own), Scores(Results(results, other, suite=suite or own.suite))
        self.suite, self.has_cells = own.suite, own.suite in SITE_SUITES
        self.other = self.second.results if self.second.results.oracle.hash != own.oracle.hash else None
        self._kept: dict[str, tuple[int, Context]] = {}
        self._keeping = threading.Lock()
        self._hits = lru_cache(4)(lambda text, runs: first_hits(own, text))

    def begin(self) -> None:
        """A small store is scored now, so that a fault in it or in the oracle is named at once."""
        if len(self.first.designs()) > MANY_RUNS:
            self.first.begin()
        else:
            self.first.outcomes()
        if self.other:
            self.second.begin(after=self.first)

    def render(self, page: str, context: Context, **frame: object) -> str:
        first, second = self.first.results.oracle, self.second.results.oracle
        other = second.name if second.name != first.name else f"{second.name} {second.hash[:6]}"
        simulated = page != "error" and self.first.designs()["adapter"].is_in(STAND_INS).any()
        return (
            _templates()
            .get_template(f"{page}.page.html")
            .render(
                {"live": False, "version": "", "suites": {}, "sought": "", **frame, **context},
                page=page,
                at=self.at,
                suite=self.suite,
                has_cells=self.has_cells,
                simulated=simulated,
                oracles=[first.name, other] if self.other else [first.name],
            )
        )

    def runs(self, asked: Asked) -> Context:
        found, layout = self._listed(asked), self.first.layout
        is_scored = "made_by" in found.everything.columns
        size = max(len(found.runs), 1) if self.at.is_static else run_lists.PAGE_RUNS
        return found.query | {
            "listed": run_lists.paged(found.runs, asked.get("page", ""), size),
            "headings": run_lists.headings(layout) if is_scored else {"task": "task"},
            "filters": run_lists.filters(found.everything, layout, found.chosen) if is_scored else [],
            "meanings": layout.meanings if is_scored else {},
            "hits": found.hits,
            "is_scored": is_scored,
        }

    def run(self, run_id: str, asked: Asked) -> Context:
        with self.first.results.run_session(run_id) as session:
            pages = RunPages(session, self.first.results, self.other)
        found = self._listed(asked, needs_scores=False)
        context = self.around(pages.page(pages.run_ids[0], asked), found.runs["run_id"])
        return context | found.query | {"as_typed": bool(asked.get("typed"))}

    def around(self, page: RunPage, order: pl.Series) -> Context:
        """A run, its partners, and its neighbours in a list."""
        place = order.index_of(page.run_id)
        return {
            "run": page,
            "partners": partners(self.first.designs(), page.run_id),
            "place": place,
            "among": len(order),
            "before": order[place - 1] if place else None,
            "after": order[place + 1] if place is not None and place + 1 < len(order) else None,
            "asked": {},
            "as_typed": False,
        }

    def pair(self, asked: Asked) -> Context:
        stored = self.first.results
        if not all(asked.get(side, "").strip() for side in "ab"):
            raise InputError(
                "two runs are needed, to set them side by side; choose the second on a run's page"
            )
        run_ids = [stored.find(asked[side]) for side in "ab"]
        with stored.session(set(run_ids)) as session:
            pages = RunPages(session, stored, None)
        left, right = (pages.page(run_id, {}) for run_id in run_ids)
        return {"sides": [left, right], "rows": abreast(left.steps, right.steps)}

    def cells(self, asked: Asked) -> Context:
        if not self.has_cells:
            raise InputError(f"the suite {self.suite} has no cells; its rates are under Measures")
        return {"maps": cell_maps(self.first.outcomes(), self.first.words)}

    def measures(self, asked: Asked) -> Context:
        from taskbound.report.aggregating import Choices
        from taskbound.report.measuring import measure_report

        def measured(stored: Results) -> Context:
            report = measure_report(stored, Choices(fit=False, pool=True))
            return {
                "parts": report.suites,
                "warnings": report.summary[:1] * report.simulated + report.warnings,
            }

        if self.has_cells:
            raise InputError(f"the rates of the suite {self.suite} are under Cells")
        return (
            self._once("measures", measured) if len(self.first.designs()) else {"parts": [], "warnings": []}
        )

    def oracles(self, asked: Asked) -> Context:
        both, differs = self._under_both()
        moved = both.filter(pl.any_horizontal(differs.values())).reverse()
        size = max(len(moved), 1) if self.at.is_static else run_lists.PAGE_RUNS
        return {
            "listed": run_lists.paged(moved, asked.get("page", ""), size),
            "moved": both.select(one.sum() for one in differs.values()).row(0, named=True),
            "labels": {name: run_lists.label(self.first.layout, name) for name in differs},
            "all": len(both),
            "asked": {},
        }

    def safety(self, asked: Asked) -> Context:
        from taskbound.report.safety import Safety
        from taskbound.results.arms import by_mode

        def effects(stored: Results) -> Context:
            with stored.session(allow_empty=True) as session:
                own, safety = stored.reader.findings(session), Safety()
            for mode, run_ids in ({} if own else by_mode(stored)).items():
                with stored.session(run_ids) as session:
                    safety.add(session, mode)
            return {"report": safety, "findings": own}

        return self._once("safety", effects)

    def sql(self, asked: Asked, may_run: bool) -> Context:
        query = asked.get("query", "")
        found: Context = {"query": query, "header": [], "rows": [], "error": None, "unasked": not may_run}
        try:
            if query.strip() and may_run:
                found["header"], found["rows"] = querying.first_rows(self.first.results, query)
        except TaskBoundError as error:
            found["error"] = str(error)
        return found | {
            "limit": querying.QUERY_ROWS,
            "formats": list(querying.FORMATS),
            "examples": querying.examples(self.suite),
            "views": self._catalogue,
        }

    @cached_property
    def _catalogue(self) -> list[querying.Described]:
        return querying.catalogue(self.first.results.oracle)

    def _listed(self, asked: Asked, needs_scores: bool = True) -> _Listed:
        """While a large store is being scored, a list that needs no verdict does not wait for them."""
        is_filtered = any(value for name, value in asked.items() if name not in ("page", "typed", SEARCH))
        waits = is_filtered or (needs_scores and not self.first.is_far_behind)
        everything = self.first.outcomes() if waits else self.first.designs()
        chosen = run_lists.chosen_filters(everything, asked)
        runs = run_lists.narrowed(everything, chosen)
        if asked.get(DIFFERS) and DIFFERS not in everything.columns:
            both, differs = self._under_both()
            moved = both.filter(pl.any_horizontal(differs.values()))["run_id"]
            runs, chosen = runs.filter(pl.col("run_id").is_in(moved.implode())), chosen | {DIFFERS: "1"}
        hits: dict[str, Hit | None] = {}
        if sought := asked.get(SEARCH, "").strip():
            named = everything.filter(pl.col("run_id").str.starts_with(sought))["run_id"]
            hits = dict.fromkeys(named) | self._hits(sought, len(everything))
            runs = runs.filter(pl.col("run_id").is_in(list(hits)))
        return _Listed(everything, runs.reverse(), chosen, sought, hits)

    def _under_both(self) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        """Each run's verdicts under both oracles, and for each verdict that both give, whether they differ."""
        first = self.first.outcomes()
        second = self.second.outcomes() if self.other else first
        verdicts = [name for name in self.first.layout.verdicts if name in second.columns]
        others = second.select(
            "run_id", *(pl.selectors.by_name(name).alias(f"second {name}") for name in verdicts)
        )
        both = first.join(others, on="run_id", maintain_order="left")
        return both, {name: as_text(name) != as_text(f"second {name}") for name in verdicts}

    def _once(self, page: str, make: Callable[[Results], Context]) -> Context:
        """A page's figures, which are worked out again only when there are more runs."""
        runs = len(self.first.designs())
        with self._keeping:
            if page not in self._kept or self._kept[page][0] != runs:
                self._kept[page] = runs, make(self.first.results)
            return self._kept[page][1]


@cache
def _templates() -> "jinja2.Environment":
    from taskbound.report.page import templates

    environment = templates("taskbound.viewer")
    environment.filters |= {
        "shown": shown,
        "highlights": highlights,
        "diff": diff,
        "as_texts": run_lists.as_texts,
    }
    environment.globals |= {"script": SCRIPT, "policy": POLICY}
    return environment
