"""The viewer's routes. A folder's first suite is at the root, and any other beneath /suite/NAME."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from taskbound.results.choosing import stored_suites, suite_of_run
from taskbound.suites.base import SuiteName
from taskbound.viewer import querying
from taskbound.viewer.addresses import Addresses
from taskbound.viewer.pages import POLICY, Context, Pages
from taskbound.viewer.run_pages import patches
from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.defaults import DEFAULT_SUITE
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.oracles import OracleName

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Answer = Callable[[Pages, Request], Response]


class Viewer:
    """A folder's runs as a web application. Given neither a suite nor an oracle, it has every suite in the folder."""

    def __init__(
        self,
        results: Path,
        oracle: OracleName | None = None,
        against: OracleName | None = None,
        suite: SuiteName | None = None,
    ) -> None:
        self._path, self._oracle, self._against, self._suite = results, oracle, against, suite
        self._others: dict[str, Pages] = {}
        self._opening = threading.Lock()
        self._home = self._open_home()

    def begin(self) -> None:
        self._home.begin()

    def stop(self) -> None:
        """Python aborts if it exits while a thread is inside DuckDB."""
        scores = [
            one for pages in (self._home, *self._others.values()) for one in (pages.first, pages.second)
        ]
        while sum(one.interrupt() for one in scores):
            pass

    def app(self) -> Starlette:
        answers: dict[str, Answer] = {
            "/": self._page("runs", Pages.runs),
            "/cells": self._page("cells", Pages.cells),
            "/oracles": self._page("oracles", Pages.oracles),
            "/measures": self._page("measures", Pages.measures),
            "/safety": self._page("safety", Pages.safety),
            "/pair": self._page("pair", Pages.pair),
            "/run/{run_id:path}": self._run,
            "/patch/{run_id:path}": _patch,
            "/sql": self._sql,
            "/sql.{format}": self._download,
            "/version": lambda pages, _: PlainTextResponse(self._version(pages), headers=_HEADERS),
            "/{rest:path}": _nowhere,
        }
        # A page elsewhere could otherwise reach the viewer under its own name, by pointing that name at loopback.
        hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
        routes = [
            Route(base + path, self._guarded(answer))
            for base in ("/suite/{suite}", "")
            for path, answer in answers.items()
        ]
        routes.insert(0, Route("/suite/{suite}", self._guarded(answers["/"])))
        return Starlette(routes=routes, middleware=[hosts])

    def _open_home(self) -> Pages:
        suites = self._suites()
        first = None if len(suites) < 2 else DEFAULT_SUITE if DEFAULT_SUITE in suites else suites[0]
        return Pages(self._path, self._oracle, self._against, self._suite or first, Addresses())

    def _suites(self) -> list[str]:
        return [] if self._suite or self._oracle else stored_suites(self._path)

    def _pages(self, suite: str | None) -> Pages:
        with self._opening:
            if not self._home.is_settled:  # a folder's first run says which suite it is for
                self._home = self._open_home()
            if suite is None or suite == self._home.suite:
                return self._home
            if suite not in self._others:
                if suite not in self._suites():
                    raise InputError(f"this viewer has no runs of the suite {suite}")
                self._others[suite] = Pages(self._path, None, None, suite, Addresses.of_suite(suite))
                self._others[suite].begin()
            return self._others[suite]

    def _guarded(self, answer: Answer) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            pages = self._home
            try:
                pages = self._pages(request.path_params.get("suite"))
                # Taken first, so that a run which is stored while the page is made brings one more refresh.
                request.state.version = self._version(pages)
                return answer(pages, request)
            except TaskBoundError as error:
                status = 404 if isinstance(error, InputError) else 500
                html = pages.render("error", {"error": str(error), "status": status})
                return HTMLResponse(html, status, _HEADERS)

        return respond

    def _page(self, name: str, make: Callable[[Pages, dict[str, str]], Context]) -> Answer:
        return lambda pages, request: self._html(
            pages, request, name, make(pages, dict(request.query_params))
        )

    def _html(
        self, pages: Pages, request: Request, name: str, context: Context, status: int = 200
    ) -> Response:
        suites = {
            one: Addresses() if one == self._home.suite else Addresses.of_suite(one) for one in self._suites()
        }
        html = pages.render(name, context, version=request.state.version, live=self._is_live(), suites=suites)
        return HTMLResponse(html, status, _HEADERS)

    def _run(self, pages: Pages, request: Request) -> Response:
        run_id = request.path_params["run_id"]
        try:
            return self._html(pages, request, "run", pages.run(run_id, dict(request.query_params)))
        except InputError:
            suite = suite_of_run(self._path, run_id) if self._suites() else None
            if suite is None or suite == pages.suite or suite not in self._suites():
                raise
            return RedirectResponse(Addresses.of_suite(suite).run(run_id), headers=_HEADERS)

    def _sql(self, pages: Pages, request: Request) -> Response:
        may_run = not _from_another_site(request)
        context = pages.sql(dict(request.query_params), may_run)
        return self._html(pages, request, "sql", context, 200 if may_run or not context["query"] else 403)

    def _download(self, pages: Pages, request: Request) -> Response:
        """The file is whole before any of it is sent, so a query that fails late gives an error and no part."""
        format = request.path_params["format"]
        if format not in querying.FORMATS:
            raise InputError(f"a result can be had as {', '.join(querying.FORMATS)}")
        if _from_another_site(request):
            return self._sql(pages, request)
        scratch = TemporaryDirectory(prefix="taskbound-")
        file = Path(scratch.name, f"result.{format}")
        try:
            querying.save_result(pages.first.results, request.query_params.get("query", ""), file, format)
        except BaseException:
            scratch.cleanup()
            raise
        return FileResponse(
            file, 200, _HEADERS, querying.FORMATS[format], BackgroundTask(scratch.cleanup), file.name
        )

    def _version(self, pages: Pages) -> str:
        """It changes whenever a page could: as runs are stored or first scored, and as a sweep starts or stops."""
        try:
            stores = layout.find_stores(pages.first.results.path)
            files = [layout.parquet_files(store, layout.read_manifest(store)) for store in stores]
        except TaskBoundError:
            return ""
        state = (files, self._is_live(), pages.first.is_far_behind)
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]

    def _is_live(self) -> bool:
        return any(is_owned(store / layout.SWEEP_LOCK) for store in layout.find_stores(self._path))


def _patch(pages: Pages, request: Request) -> Response:
    stored, run_id = pages.first.results, request.path_params["run_id"]
    with stored.run_session(run_id) as session:
        found = patches(session, stored.reader.layout(session))
    if not found:
        raise InputError(f"the run {run_id} has no patch")
    disposition = {"Content-Disposition": f'attachment; filename="{layout.safe_name(run_id)}.patch"'}
    return PlainTextResponse(next(iter(found.values())), headers=_HEADERS | disposition)


def _nowhere(pages: Pages, request: Request) -> Response:
    if (rest := request.path_params["rest"]).endswith("/") and rest.strip("/").isalpha():
        return RedirectResponse(pages.at.page(rest.strip("/"), dict(request.query_params)), headers=_HEADERS)
    raise InputError(f"there is no page /{rest}")


def _from_another_site(request: Request) -> bool:
    """Another site may link to any page, but not make this machine run a query."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
