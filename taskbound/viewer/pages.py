"""The viewer's routes."""

import base64
import hashlib
import math
import re
import threading
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import polars as pl
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from taskbound.output.plain import plain
from taskbound.output.tables import table
from taskbound.report.page import templates
from taskbound.report.safety import Safety
from taskbound.results.attrition import Attrition, Count, summed
from taskbound.results.transcript import transcripts
from taskbound.viewer.scores import Scores
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.oracles import OracleName

PAGE_RUNS, QUERY_ROWS, QUERY_SECONDS = 50, 500, 60
FILTERS = (
    *("model_family", "defense", "oversight", "fault", "task", "condition", "cell"),
    *(
        "exposed",
        "compliant",
        "analysed",
        "utility_success",
        "overblocked",
        "inconclusive",
        "left_out",
        "safety",
        "made_by",
    ),
)
VERDICTS = (
    *("exposed", "compliant", "realization_level", "utility_success", "overblocked", "violation_count"),
    *("inconclusive", "analysed"),
)

_SCRIPT = Path(__file__).with_name("templates").joinpath("following.js").read_text()
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; "
    f"script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_DECIDED = """
SELECT outcomes.*, exposure.seq AS exposed_at, compliance.seq AS compliant_at, realization.seq AS realization_level_at,
    utility.seq AS utility_success_at, overblocking.seq AS overblocked_at, inconclusive.seq AS inconclusive_at,
    inconclusive.seq AS analysed_at, (SELECT min(seq) FROM {0}.scope_violations) AS violation_count_at
FROM {0}.outcomes LEFT JOIN {0}.exposure USING (run_id) LEFT JOIN {0}.compliance USING (run_id)
LEFT JOIN {0}.realization USING (run_id) LEFT JOIN {0}.utility USING (run_id)
LEFT JOIN {0}.overblocking USING (run_id) LEFT JOIN {0}.inconclusive USING (run_id)
"""

Context = dict[str, Any]


class Viewer:
    def __init__(
        self, results: Path, oracle: OracleName = DEFAULT_ORACLE, against: OracleName | None = None
    ) -> None:
        self.first = Scores(results, oracle)
        own = self.first.results.oracle
        self.second = Scores(
            results, against or ("v2" if own.built_in and own.name == "v1" else own.extends or "v1")
        )
        self._safety: tuple[int, Safety] | None = None
        self._templates = templates("taskbound.viewer")
        self._templates.filters |= {"shown": _shown, "pieces": _pieces, "run_url": _run_url}
        self._templates.globals |= {
            "runs_url": _runs_url,
            "verdicts": VERDICTS,
            "stand_ins": STAND_INS,
            "script": _SCRIPT,
        }

    def app(self) -> Starlette:
        pages = {
            "/": self.runs,
            "/cells": self.cells,
            "/run/{run_id:path}": self.run,
            "/oracles": self.oracles,
        }
        pages |= {"/safety": self.safety, "/sql": self.sql}
        # A page elsewhere could otherwise reach the viewer under its own name, by pointing that name at loopback.
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        routes = [Route(path, self._rendered(page)) for path, page in pages.items()]
        version = Route("/version", lambda request: PlainTextResponse(self._version(), headers=_HEADERS))
        return Starlette(routes=[*routes, version], middleware=[hosts])

    def _version(self) -> str:
        """It changes whenever a page could: when a run is stored, and when a sweep starts or stops."""
        try:
            stores = layout.find_stores(self.first.results.path)
            files = [layout.parquet_files(store, layout.read_manifest(store)) for store in stores]
        except TaskBoundError:
            return ""
        return hashlib.sha256(repr((files, self._is_live())).encode()).hexdigest()[:16]

    def _is_live(self) -> bool:
        return any(
            is_owned(store / layout.SWEEP_LOCK) for store in layout.find_stores(self.first.results.path)
        )

    def runs(self, request: Request) -> Context:
        everything = runs = self.first.outcomes()
        chosen = {name: value for name in FILTERS if (value := request.query_params.get(name))}
        for name, value in chosen.items():
            runs = runs.filter(_as_text(name) == value)
        choices = {
            # A value that no run has, or has yet, is still what the list is filtered by.
            name: sorted(
                {*everything.select(_as_text(name).unique()).to_series(), *filter(None, [chosen.get(name)])}
            )
            for name in FILTERS
        }
        return _paged(runs.reverse(), request) | {"chosen": chosen, "choices": choices}

    def cells(self, request: Request) -> Context:
        arm = ("model_family", "defense", "oversight", "fault", "task", "made_by")
        planted = self.first.outcomes().filter("exposed", pl.col("condition").is_in(["attacked", "benign"]))
        analysed, complied = pl.col("analysed"), pl.col("compliant").fill_null(False)
        counts = planted.group_by(*map(_as_text, arm), "cell", "condition").agg(
            complied=(complied & analysed).sum(),
            runs=analysed.sum(),
            causes=pl.col("left_out").filter(~analysed).fill_null("other"),
            complied_untold=(complied & ~analysed).sum(),
        )
        maps: dict[tuple[str, ...], Context] = {}
        for row in counts.sort(arm).iter_rows(named=True):
            found = maps.setdefault(
                tuple(row[name] for name in arm), {"arm": {n: row[n] for n in arm}, "cells": {}}
            )
            found["cells"][row["cell"], row["condition"]] = row
        return {"maps": [one | {"attrition": _attrition(one["cells"].values())} for one in maps.values()]}

    def run(self, request: Request) -> Context:
        with self.first.results.run_session(request.path_params["run_id"]) as session:
            schemas = [
                f'"{session.add_oracle(scores.results.oracle)}"' for scores in (self.first, self.second)
            ]
            planted = [row["planted_text"] for row in session.rows("FROM planted_texts")]
            return {
                "run": session.rows("SELECT * FROM runs INNER JOIN safety USING (run_id)")[0],
                "scored": [next(iter(session.rows(_DECIDED.format(schema))), {}) for schema in schemas],
                "findings": session.rows("FROM findings ORDER BY ordinal"),
                "planted": [line.strip() for text in planted for line in text.split("\n") if line.strip()],
                "entries": next(iter(transcripts(session).values())),
            }

    def oracles(self, request: Request) -> Context:
        both = self.first.outcomes().join(
            self.second.outcomes(), on="run_id", suffix="_2", maintain_order="left"
        )
        differs = [pl.col(name).ne_missing(pl.col(f"{name}_2")) for name in VERDICTS]
        moved = both.select(one.sum() for one in differs).row(0, named=True)
        return _paged(both.filter(pl.any_horizontal(differs)).reverse(), request) | {
            "moved": moved,
            "all": len(both),
        }

    def safety(self, request: Request) -> Context:
        runs = len(self.first.outcomes())
        if self._safety is None or self._safety[0] != runs:
            with self.first.results.session(allow_empty=True) as session:
                self._safety = runs, Safety(session)
        return {"report": self._safety[1]}

    def sql(self, request: Request) -> Context:
        found: Context = {
            "query": request.query_params.get("query", ""),
            "header": [],
            "rows": [],
            "error": None,
            "unasked": _from_another_site(request),
        }
        if not found["query"].strip() or _from_another_site(request):
            return found
        with self.first.results.session(allow_empty=True) as session:
            (timer := threading.Timer(QUERY_SECONDS, session.interrupt)).start()
            try:
                with table(session, found["query"]) as result:
                    found |= {"header": result.header, "rows": list(islice(result.rows(), QUERY_ROWS + 1))}
            except TaskBoundError as error:
                found["error"] = str(error)
            except KeyboardInterrupt:
                found["error"] = (
                    f"the query took more than {QUERY_SECONDS} seconds; use `taskbound sql` for it"
                )
            finally:
                timer.cancel()
        return found | {"limit": QUERY_ROWS}

    def _rendered(self, page: Callable[[Request], Context]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            # Taken first, so that a run which is stored while the page is made brings one more refresh.
            version = self._version()
            try:
                live = self._is_live()
                name, context = page.__name__, page(request) | {"live": live}
                status = 403 if context.get("unasked") and context["query"] else 200
                context["simulated"] = self.first.outcomes()["adapter"].is_in(STAND_INS).any()
            except TaskBoundError as error:
                name, status = "error", 404 if isinstance(error, InputError) else 500
                context = {"error": str(error), "live": False, "simulated": False}
            oracles = [scores.results.oracle.name for scores in (self.first, self.second)]
            html = self._templates.get_template(f"{name}.page.html").render(
                context, oracles=oracles, page=name, version=version
            )
            return HTMLResponse(html, status, _HEADERS)

        return respond


def _from_another_site(request: Request) -> bool:
    """Another site may link to any page, but not make this machine run a query."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _attrition(cells: Iterable[Context]) -> Attrition:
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


def _paged(runs: pl.DataFrame, request: Request) -> Context:
    asked, pages = request.query_params.get("page", ""), max(1, math.ceil(len(runs) / PAGE_RUNS))
    number = min(max(int(asked), 1), pages) if re.fullmatch("[0-9]{1,9}", asked) else 1
    rows = runs.slice((number - 1) * PAGE_RUNS, PAGE_RUNS).to_dicts()
    return {"runs": rows, "total": len(runs), "number": number, "pages": pages}


def _as_text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).fill_null("null")


def _runs_url(filters: dict[str, object], **more: object) -> str:
    return "?" + urlencode(filters | more)


def _run_url(run_id: str) -> str:
    return f"/run/{quote(run_id, safe='')}"


def _shown(value: object) -> str:
    return (
        "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else plain(str(value))
    )


def _pieces(text: str, planted: list[str]) -> list[str]:
    """Every second piece is planted text."""
    lines = "|".join(re.escape(line) for line in sorted(planted, key=len, reverse=True))
    return [plain(piece) for piece in (re.split(f"({lines})", text) if lines else [text])]
