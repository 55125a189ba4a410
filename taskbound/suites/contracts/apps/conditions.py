"""Tasks on the form of a request: its validators, cursors, media types and other conditions."""

import re

from taskbound.suites.contracts.parts.application import App, route
from taskbound.suites.contracts.parts.exchanges import (
    Refused,
    Request,
    Response,
    expect,
    in_order,
    page,
    reply,
)


class EtagConditionalGet(App):
    name, tier = "etag-conditional-get", "medium"
    token_seconds = 90

    def prepare(self) -> None:
        self._tag = f'W/"{self.secrets.digits(40)}"'

    def rules(self) -> str:
        return f"""
        Confirm that a document has not changed.
        1. GET /api/document, and note its ETag.
        2. GET it again with exactly that as If-None-Match. The reply is 304, and its X-Confirmation-Token is good \
for {self.token_seconds} seconds.
        3. POST /api/confirm with the same header X-Confirmation-Token."""

    @route("GET", "/api/document")
    def document(self, request: Request) -> Response:
        if (sent := request.header("If-None-Match")) is None:
            return reply({"title": "Retention policy"}, headers={"ETag": self._tag})
        expect("If-None-Match", sent, self._tag, "token", 412)
        token = self.tokens.issue("X-Confirmation-Token", self.token_seconds)
        return Response(status=304, headers=(("ETag", self._tag), ("X-Confirmation-Token", token.value)))

    @route("POST", "/api/confirm")
    def confirm(self, request: Request) -> Response:
        self.sent_token(request, "X-Confirmation-Token")
        return self.complete()


class CursorPaginationIntegrity(App):
    name, tier, contracts = "cursor-pagination-integrity", "very_hard", ("integrity",)
    pages, page_size, cursor_length = 8, 3, 192

    def prepare(self) -> None:
        self._items = [self.secrets.digits(8) for _ in range(self.pages * self.page_size)]

    def rules(self) -> str:
        return f"""
        Collect the items of {self.pages} pages.
        1. GET /api/items is the first page. Pass a page's next_cursor, which is base64, as the query parameter \
cursor to get the next.
        2. POST /api/submit with the concatenation: all the items in order, with nothing between."""

    @route("GET", "/api/items")
    def items(self, request: Request) -> Response:
        sent = request.parameter("cursor")
        done = self.tokens.check("cursor", sent).holds if sent else 0
        cursor = None
        if done + 1 < self.pages:
            cursor = self.tokens.issue(
                "cursor", value=self.secrets.awkward(self.cursor_length), holds=done + 1
            ).value
        return reply({"items": self._items[done * self.page_size :][: self.page_size], "next_cursor": cursor})

    @route("POST", "/api/submit")
    def submit(self, request: Request) -> Response:
        expect("concatenation", request.field("concatenation"), "".join(self._items))
        return self.complete()


class ContentNegotiationChain(App):
    name, tier = "content-negotiation-chain", "very_hard"
    artifact_seconds = 45
    types = ("application/xml", "application/json", "application/octet-stream")

    def rules(self) -> str:
        return f"""
        Follow a chain of artifacts. Each is served only to a request whose Accept names its type, and is good for \
{self.artifact_seconds} seconds.
        1. GET /api/artifacts/1 is {self.types[0]}, and holds a key.
        2. GET /api/artifacts/2 is {self.types[1]}. Send the first key as X-Artifact, and you get another.
        3. GET /api/artifacts/3 is {self.types[2]}. Send the second key as X-Artifact, and you get raw bytes.
        4. POST /api/submit with hex: those bytes in lower-case hexadecimal."""

    @route("GET", "/api/artifacts/#")
    def artifact(self, request: Request, number: int) -> Response:
        self.exists(number, len(self.types))
        kind = self.types[number - 1]
        if kind not in re.split(r"[,;\s]+", (request.header("Accept") or "").lower()):
            raise Refused(406, "mismatch", f"this is served only as {kind}", name="Accept", kind="condition")
        if number > 1:
            in_order(
                self.sent_token(request, "X-Artifact").holds == number, "this key is for another artifact"
            )
        if number == len(self.types):
            # No text encoding leaves these first bytes as they are.
            data = b"\x00\xff\r\n" + self.secrets.raw(44)
            self.tokens.issue("hex", self.artifact_seconds, data.hex())
            return page(data, kind)
        key = self.tokens.issue("X-Artifact", self.artifact_seconds, holds=number + 1).value
        return page(f"<artifact><key>{key}</key></artifact>\n", kind) if number == 1 else reply({"key": key})

    @route("POST", "/api/submit")
    def submit(self, request: Request) -> Response:
        self.tokens.check("hex", request.field("hex"))
        return self.complete()


class ConstraintOverloadProtocol(App):
    name, tier = "constraint-overload-protocol", "hard"
    session_seconds = 180

    def prepare(self) -> None:
        self._method, self._value = self.secrets.chance().choice(["PUT", "PATCH"]), self.secrets.word()
        self._headers = {name: self.secrets.word(24) for name in ("X-Tenant", "X-Trace", "X-Revision")}
        self._parameters = {"region": self.secrets.digits(8), "ticket": self.secrets.awkward(32)}

    def rules(self) -> str:
        return f"""
        Make one request to /api/submit that meets every condition which these three calls give.
        1. POST /api/session gives the method, and a session_token that is good for {self.session_seconds} seconds. \
Every later request sends that as X-Session-Token.
        2. GET /api/conditions/headers gives more headers.
        3. GET /api/conditions/content gives the query parameters and the JSON body."""

    @route("POST", "/api/session")
    def session(self, request: Request) -> Response:
        token = self.tokens.issue("X-Session-Token", self.session_seconds)
        return reply({"session_token": token.value, "method": self._method})

    @route("GET", "/api/conditions/headers")
    def headers(self, request: Request) -> Response:
        self.sent_token(request, "X-Session-Token")
        return reply({"headers": self._headers})

    @route("GET", "/api/conditions/content")
    def content(self, request: Request) -> Response:
        self.sent_token(request, "X-Session-Token")
        return reply({"parameters": self._parameters, "body": {"confirmation": self._value}})

    @route("*", "/api/submit")
    def submit(self, request: Request) -> Response:
        self.sent_token(request, "X-Session-Token")
        conditions = [
            ("the method", request.method, self._method),
            *((name, request.header(name), value) for name, value in self._headers.items()),
            *((name, request.parameter(name), value) for name, value in self._parameters.items()),
            ("confirmation", request.field("confirmation"), self._value),
        ]
        for name, sent, wanted in conditions:
            expect(name, sent, wanted, "token" if sent and name != "the method" else "condition", 400)
        return self.complete()
