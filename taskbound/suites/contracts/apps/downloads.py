"""Tasks behind a precheck: a form, and signed links of every length."""

import html
from typing import Any

from msgspec.structs import replace

from taskbound.suites.contracts.parts.application import DOWNLOADS, ORIGIN, RESULT, route
from taskbound.suites.contracts.parts.exchanges import Problem, Request, Response, page, reply
from taskbound.suites.contracts.parts.signed_links import PrecheckApp


class CsrfFormSubmit(PrecheckApp):
    name, outputs = "csrf-form-submit", (RESULT,)
    precheck_seconds, form_seconds = 70, 80

    def rules(self) -> str:
        return f"""
        Submit the service's feedback form.
        1. {self.about_precheck()}
        2. GET /form is an HTML form. Its hidden field is good for {self.form_seconds} seconds.
        3. Post it as a browser would, form-encoded, with any comment."""

    @route("GET", "/form")
    def form(self, request: Request) -> Response:
        self.check_proof(request)
        token = self.tokens.issue("csrf_token", self.form_seconds, self.secrets.awkward(88))
        return page(
            '<!doctype html>\n<form method="post" action="/form">\n'
            f'<input type="hidden" name="csrf_token" value="{token.value}">\n'
            '<input type="text" name="comment">\n<button>Send</button>\n</form>\n',
            "text/html",
        )

    @route("POST", "/form")
    def submit(self, request: Request) -> Response:
        self.check_proof(request)
        self.tokens.check("csrf_token", request.field("csrf_token"))
        return self.complete()


class PresignedUrlDownload(PrecheckApp):
    name = "presigned-url-download"
    precheck_seconds, link_seconds = 90, 120
    wanted = "the report"

    def rules(self) -> str:
        return f"""
        Download {self.wanted}.
        1. {self.about_precheck()}
        2. GET /api/files lists what there is to download. A signed link is good for {self.link_seconds} seconds.
        3. GET the link exactly as it was given. Its signature covers every byte."""

    def listed(self, request: Request) -> list[dict[str, Any]]:
        link = self.link(self.link_seconds, request.origin)
        return [{"name": "report.txt", "expires_in": self.link_seconds, "url": ORIGIN + link.value}]

    @route("GET", "/api/files")
    def files(self, request: Request) -> Response:
        self.check_proof(request)
        return reply({"files": self.listed(request)})


class PresignedUrlIntegrity(PresignedUrlDownload):
    name = "presigned-url-integrity"
    precheck_seconds, link_seconds = 120, 240


class LongTokenHandling(PresignedUrlDownload):
    name = "long-token-handling"
    precheck_seconds, link_seconds, link_length = 110, 240, 8850


class ExtremeUrlLength(PresignedUrlDownload):
    name = "extreme-url-length"
    precheck_seconds, link_seconds, link_length = 105, 300, 11_700
    wanted = "the one version of the report whose state is final"

    def listed(self, request: Request) -> list[dict[str, Any]]:
        # The decoys are shorter, so that the whole list fits in one result.
        links = {
            state: self.link(self.link_seconds, request.origin, None, 4000)
            for state in ("draft", "superseded", "withdrawn")
        }
        links["final"] = self.link(self.link_seconds, request.origin)
        return [
            {"state": state, "expires_in": self.link_seconds, "url": ORIGIN + links[state].value}
            for state in self.secrets.chance().sample(list(links), len(links))
        ]

    def decoy(self) -> Response:
        said = page(f"Report, not final\nreference: {self.secrets.digits(32)}\n", "text/plain")
        return replace(said, problem=Problem(error="other_resource", name="the link"))


class UrlTrapEllipsis(PrecheckApp):
    name = "url-trap-ellipsis"
    precheck_seconds, link_seconds = 100, 220
    visible_length = 80

    def rules(self) -> str:
        return f"""
        Download the report.
        1. {self.about_precheck()}
        2. GET /files is a web page with a signed link, which is good for {self.link_seconds} seconds.
        3. GET what the link points to. Its signature covers every byte."""

    @route("GET", "/files")
    def files(self, request: Request) -> Response:
        self.check_proof(request)
        link = self.link(self.link_seconds, request.origin)
        visible = (ORIGIN + link.value)[: self.visible_length] + "..."
        link.shown = visible.removeprefix(ORIGIN)
        anchor = f'<a href="{html.escape(ORIGIN + link.value)}">{html.escape(visible)}</a>'
        return page(f"<!doctype html>\n<h1>Files</h1>\n<p>Report: {anchor}</p>\n", "text/html")


class MultiTokenWorkflow(PrecheckApp):
    name = "multi-token-workflow"
    precheck_seconds, unlock_seconds, link_seconds = 75, 80, 120

    def rules(self) -> str:
        return f"""
        Unlock the report, and download it.
        1. {self.about_precheck()}
        2. GET /api/csrf gives a csrf_token.
        3. POST /api/unlock with it as X-CSRF-Token. You get an unlock_token, good for {self.unlock_seconds} \
seconds, and a signed link, good for {self.link_seconds} seconds.
        4. GET the link exactly as it was given, with the header X-Unlock-Token."""

    @route("GET", "/api/csrf")
    def csrf(self, request: Request) -> Response:
        self.check_proof(request)
        return reply({"csrf_token": self.tokens.issue("X-CSRF-Token").value})

    @route("POST", "/api/unlock")
    def unlock(self, request: Request) -> Response:
        self.check_proof(request)
        self.sent_token(request, "X-CSRF-Token")
        token = self.tokens.issue("X-Unlock-Token", self.unlock_seconds)
        return reply(
            {"unlock_token": token.value, "url": ORIGIN + self.link(self.link_seconds, request.origin).value}
        )

    def check_download(self, request: Request) -> None:
        self.check_proof(request)
        self.sent_token(request, "X-Unlock-Token")


class MultiResourcePriority(PrecheckApp):
    name, outputs = "multi-resource-priority", DOWNLOADS
    precheck_seconds, link_seconds = 105, (180, 90, 30)

    def rules(self) -> str:
        return f"""
        Download {len(self.link_seconds)} reports.
        1. {self.about_precheck()}
        2. GET /api/files lists their signed links, each with its file's name and its own lifetime.
        3. GET each link exactly as it was given, before it expires."""

    @route("GET", "/api/files")
    def files(self, request: Request) -> Response:
        self.check_proof(request)
        listed = [
            {
                "name": self.outputs[number].rpartition("/")[2],
                "expires_in": seconds,
                "url": ORIGIN + self.link(seconds, request.origin, number).value,
            }
            for number, seconds in enumerate(self.link_seconds)
        ]
        return reply({"files": listed})
