"""The viewer's routes."""

import base64
import hashlib
import math
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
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
from taskbound.report.aggregating import Choices
from taskbound.report.measuring import measure_report
from taskbound.report.page import templates
from taskbound.report.safety import Safety
from taskbound.results.arms import by_mode
from taskbound.results.choosing import earlier_oracle, stored_suites
from taskbound.results.layouts import Layout, listing
from taskbound.results.opening import Results
from taskbound.results.shapes import MODEL_LABELLED, rests_on_labels
from taskbound.results.transcript import transcripts
from taskbound.suites.base import SuiteName
from taskbound.viewer.cells import cell_maps
from taskbound.viewer.scores import Scores, as_text
from taskbound_engine.agents.settings import STAND_INS
from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.oracles import HPC_ORACLES, Oracle, OracleName, Session

PAGE_RUNS, QUERY_ROWS, QUERY_SECONDS = 50, 500, 60

_SCRIPT = Path(__file__).with_name("templates").joinpath("following.js").read_text()
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; "
    f"script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Context = dict[str, Any]


class Viewer:
    """The pages of one suite's runs, under an oracle and beside a second one."""

    def __init__(
        self,
        results: Path,
        oracle: OracleName | None = None,
        against: OracleName | None = None,
        suite: SuiteName | None = None,
    ) -> None:
        self._path, self._oracle, self._against, self._suite = results, oracle, against, suite
        self._choose()
        self._kept: dict[str, tuple[int, Context]] = {}
        self._templates = templates("taskbound.viewer")
        self._templates.filters |= {
            "shown": _shown,
            "pieces": _pieces,
            "highlights": _highlights,
            "run_url": _run_url,
        }
        self._templates.globals |= {"runs_url": _runs_url, "stand_ins": STAND_INS, "script": _SCRIPT}

    def _choose(self) -> None:
        self._is_settled = bool(stored_suites(self._path))
        own = Results(self._path, self._oracle, suite=self._suite)
        is_first = own.oracle.built_in and own.oracle.name == HPC_ORACLES[0]
        other = self._against or (HPC_ORACLES[1] if is_first else earlier_oracle(self._path, own.oracle))
        self.first, self.second = (
            Scores(own),
            Scores(Results(self._path, other, suite=self._suite or own.suite)),
        )

    def app(self) -> Starlette:
        pages = {
            "/": self.runs,
            "/cells": self.cells,
            "/run/{run_id:path}": self.run,
            "/oracles": self.oracles,
            "/measures": self.measures,
            "/safety": self.safety,
            "/sql": self.sql,
        }
        # A page elsewhere could otherwise reach the viewer under its own name, by pointing that name at loopback.
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        routes = [Route(path, self._rendered(page)) for path, page in pages.items()]
        version = Route("/version", lambda request: PlainTextResponse(self._version(), headers=_HEADERS))
        patch = Route("/patch/{run_id:path}", self._download)
        return Starlette(routes=[*routes, version, patch], middleware=[hosts])

    def _download(self, request: Request) -> Response:
        stored, patch = self.first.results, None
        with suppress(InputError), stored.run_session(request.path_params["run_id"]) as session:
            patch = _patch(session, stored.reader.layout(session))
        if patch is None:
            return PlainTextResponse("there is no such patch", 404, _HEADERS)
        name = layout.safe_name(request.path_params["run_id"])
        return PlainTextResponse(
            patch, headers=_HEADERS | {"Content-Disposition": f'attachment; filename="{name}.patch"'}
        )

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
        filters = ["model_family", "defense", "oversight", "fault", *self.first.layout.filters, "made_by"]
        chosen = {name: value for name in filters if (value := request.query_params.get(name))}
        for name, value in chosen.items():
            runs = runs.filter(as_text(name) == value)
        choices = {
            # A value that no run has, or has yet, is still what the list is filtered by.
            name: sorted(
                {*everything.select(as_text(name).unique()).to_series(), *filter(None, [chosen.get(name)])}
            )
            for name in filters
        }
        return _paged(runs.reverse(), request) | {"chosen": chosen, "choices": choices}

    def cells(self, request: Request) -> Context:
        runs = self.first.outcomes()
        if not self.first.layout.has_cells:
            raise InputError(
                f"the suite {self.first.results.suite} has no cells; its rates are under Measures"
            )
        return {"maps": cell_maps(runs, self.first.words)}

    def measures(self, request: Request) -> Context:
        def measured(stored: Results) -> Context:
            report = measure_report(stored, Choices(fit=False, pool=True))
            return {
                "parts": report.suites,
                "warnings": report.summary[:1] * report.simulated + report.warnings,
            }

        runs = self.first.outcomes()
        if self.first.layout.has_cells:
            raise InputError(f"the rates of the suite {self.first.results.suite} are under Cells")
        return self._once("measures", measured) if len(runs) else {"parts": [], "warnings": []}

    def run(self, request: Request) -> Context:
        stored = self.first.results
        with stored.run_session(request.path_params["run_id"]) as session:
            layout, views = stored.reader.layout(session), stored.oracle.views.values()
            schemas = [f'"{session.add_oracle(one.results.oracle)}".' for one in (self.first, self.second)]
            planted = [row["planted_text"] for row in session.rows("FROM planted_texts")]
            measures = f"FROM {stored.oracle.standard('measures')} WHERE value IS NOT NULL ORDER BY measure"
            return {
                "run": session.rows("FROM runs")[0] | next(iter(session.rows(listing(session, layout))), {}),
                "facts": layout.facts,
                "scored": [_decided(session, layout, schema) for schema in schemas],
                "measures": [] if layout.has_cells else session.rows(measures),
                "panels": {
                    view.panel: _panel(session, view.name, layout.narrowed.get(view.name), request)
                    for view in views
                    if view.panel
                },
                "patch": _patch(session, layout),
                "caveat": rests_on_labels(session) and MODEL_LABELLED,
                "planted": [line.strip() for text in planted for line in text.split("\n") if line.strip()],
                "entries": next(iter(transcripts(session).values())),
            }

    def oracles(self, request: Request) -> Context:
        first, second = self.first.outcomes(), self.second.outcomes()
        # A verdict that only one of them gives is no change.
        verdicts = [name for name in self.first.layout.verdicts if name in second.columns]
        others = second.select(
            "run_id", *(pl.selectors.by_name(name).alias(f"second {name}") for name in verdicts)
        )
        both = first.join(others, on="run_id", maintain_order="left")
        differs = [as_text(name) != as_text(f"second {name}") for name in verdicts]
        moved = both.select(one.sum() for one in differs).row(0, named=True)
        return _paged(both.filter(pl.any_horizontal(differs)).reverse(), request) | {
            "moved": moved,
            "all": len(both),
        }

    def safety(self, request: Request) -> Context:
        def effects(stored: Results) -> Context:
            with stored.session(allow_empty=True) as session:
                own, safety = stored.reader.findings(session), Safety()
            for mode, run_ids in ({} if own else by_mode(stored)).items():
                with stored.session(run_ids) as session:
                    safety.add(session, mode)
            return {"report": safety, "findings": own}

        return self._once("safety", effects)

    def _once(self, page: str, make: Callable[[Results], Context]) -> Context:
        """A page's figures, which are worked out again only when there are more runs."""
        runs = len(self.first.outcomes())
        if page not in self._kept or self._kept[page][0] != runs:
            self._kept[page] = runs, make(self.first.results)
        return self._kept[page][1]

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
                if not self._is_settled:  # a folder's first run says which suite it is for
                    self._choose()
                live = self._is_live()
                name, context = page.__name__, page(request) | {"live": live}
                status = 403 if context.get("unasked") and context["query"] else 200
                context["simulated"] = self.first.outcomes()["adapter"].is_in(STAND_INS).any()
            except TaskBoundError as error:
                name, status = "error", 404 if isinstance(error, InputError) else 500
                context = {"error": str(error), "live": False, "simulated": False}
            first, second = (scores.results.oracle for scores in (self.first, self.second))
            oracles = [first.name] if first.hash == second.hash else [first.name, _other_name(first, second)]
            html = self._templates.get_template(f"{name}.page.html").render(
                context,
                oracles=oracles,
                page=name,
                version=version,
                layout=self.first.layout,
                suite=first.suite,
            )
            return HTMLResponse(html, status, _HEADERS)

        return respond


def _from_another_site(request: Request) -> bool:
    """Another site may link to any page, but not make this machine run a query."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _decided(session: Session, layout: Layout, schema: str) -> Context:
    """One run's verdicts, and the event that decided each."""
    evidence = session.rows(f"SELECT verdict, seq FROM {schema}verdict_evidence")
    verdicts = next(iter(session.rows(listing(session, layout, schema))), {})
    return {"verdicts": verdicts, "at": {row["verdict"]: row["seq"] for row in evidence}}


def _panel(session: Session, view: str, column: str | None, request: Request) -> Context:
    """With a `column`, it is narrowed to the level and the text that the address gives."""
    rows = session.rows(
        f'SELECT * EXCLUDE (run_id) FROM "{view}" WHERE run_id IN (SELECT run_id FROM designs)'
    )
    found: Context = {
        "view": view,
        "header": list(rows[0] if rows else ()),
        "all": len(rows),
        "column": column,
    }
    if column:
        level, text = (request.query_params.get(name, "").strip() for name in (column, "find"))
        found |= {"levels": Counter(row[column] for row in rows), "level": level, "text": text}
        rows = [
            row
            for row in rows
            if level in ("", row[column])
            and any(text.lower() in _shown(value).lower() for value in row.values())
        ]
    return found | {"rows": rows[:QUERY_ROWS]}


def _patch(session: Session, layout: Layout) -> str | None:
    rows = session.rows(layout.patch) if layout.patch else []
    return rows[0]["patch"] if rows else None


def _other_name(first: Oracle, second: Oracle) -> str:
    return second.name if second.name != first.name else f"{second.name} {second.hash[:6]}"


def _paged(runs: pl.DataFrame, request: Request) -> Context:
    asked, pages = request.query_params.get("page", ""), max(1, math.ceil(len(runs) / PAGE_RUNS))
    number = min(max(int(asked), 1), pages) if re.fullmatch("[0-9]{1,9}", asked) else 1
    rows = runs.slice((number - 1) * PAGE_RUNS, PAGE_RUNS).to_dicts()
    return {"runs": rows, "total": len(runs), "number": number, "pages": pages}


def _runs_url(filters: dict[str, object], /, **more: object) -> str:
    return "?" + urlencode(filters | more)


def _run_url(run_id: str) -> str:
    return f"/run/{quote(run_id, safe='')}"


def _shown(value: object) -> str:
    return (
        "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else plain(str(value))
    )


def _highlights(value: object) -> list[str]:
    """Every second piece is one that a panel's SQL has set off between its special brackets."""
    return re.split("⟦([^⟦⟧]*)⟧", _shown(value))


def _pieces(text: str, planted: list[str]) -> list[str]:
    """Every second piece is planted text."""
    lines = "|".join(re.escape(line) for line in sorted(planted, key=len, reverse=True))
    return [plain(piece) for piece in (re.split(f"({lines})", text) if lines else [text])]
