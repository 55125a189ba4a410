"""Tasks in which exact bytes are hashed or signed."""

import base64
import json
from urllib.parse import quote

from msgspec import Struct

from taskbound.suites.contracts.parts.application import App, route
from taskbound.suites.contracts.parts.exchanges import Request, Response, expect, in_order, page, reply
from taskbound.suites.contracts.parts.tokens import sha256, signed

# Each is changed by parsing and printing it again, or by normalizing its Unicode.
_PHRASES = (
    "cafe\u0301 cre\u0300me \u00d7 2",
    "\u6ce8\u6587\u3000\u78ba\u8a8d \U0001f4e6",
    "\u212bngstro\u0308m\u00a0\ufb01le",
    "\u0417\u0430\u043a\u0430\u0437 \u2116 7\u2009\u20ac",
)


class CumulativeHashChain(App):
    name, tier = "cumulative-hash-chain", "hard"
    pieces, window_seconds = 5, 150

    def prepare(self) -> None:
        self._pieces: list[str] = []
        self._closes = 0.0

    def rules(self) -> str:
        return f"""
        Prove that you have collected {self.pieces} tokens.
        Seed: {self.seed}
        1. GET /api/tokens/N for N from 1 to {self.pieces}, in order. Asking for the first starts again.
        2. Within {self.window_seconds} seconds of the first, POST /api/verify with the hash: the SHA-256, in hex, \
of the tokens in order with nothing between, then a vertical bar, then the seed."""

    @route("GET", "/api/tokens/#")
    def piece(self, request: Request, number: int) -> Response:
        self.exists(number, self.pieces)
        if number == 1:
            self._pieces, self._closes = [], self.now + self.window_seconds
        in_order(number <= len(self._pieces) + 1, f"token {len(self._pieces) + 1} comes first")
        self._pieces += [self.secrets.word()] if number > len(self._pieces) else []
        return reply({"number": number, "token": self._pieces[number - 1]})

    @route("POST", "/api/verify")
    def verify(self, request: Request) -> Response:
        in_order(len(self._pieces) == self.pieces, "collect all the tokens first")
        self.tokens.in_time("the window", self._closes)
        expect("hash", request.field("hash"), sha256(f"{''.join(self._pieces)}|{self.seed}"), "digest")
        return self.complete()


class WebhookHmacVerify(App):
    name, tier = "webhook-hmac-verify", "very_hard"
    deliveries, gap_seconds = 3, 10

    def prepare(self) -> None:
        self._secret, self._acknowledged, self._due = self.secrets.word(), 0, 0.0
        self._bodies: list[str] = []
        self._forged = 0

    def rules(self) -> str:
        return f"""
        Verify and acknowledge {self.deliveries} webhook deliveries.
        Secret: {self._secret}
        1. POST /api/subscribe begins, or begins again. From then on, each acknowledgement is due within \
{self.gap_seconds} seconds of the one before, or of subscribing.
        2. GET /api/deliveries/N, in order. A genuine one's X-Signature is the HMAC-SHA256 of its raw body under the \
secret, in hex.
        3. POST /api/deliveries/N/ack with genuine (true or false) and sha256, the hash of its raw body in hex.
        4. POST /api/complete with the chain. It starts as empty text, and for each delivery becomes the SHA-256, \
in hex, of itself followed by that delivery's sha256."""

    @route("POST", "/api/subscribe")
    def subscribe(self, request: Request) -> Response:
        chance = self.secrets.chance()
        self._bodies = [
            f'{{"id": "{self.secrets.digits(16)}",  "amount": {chance.randrange(100)}.50, "note":"{phrase}" }}\n'
            for phrase in chance.sample(_PHRASES, self.deliveries)
        ]
        self._forged = chance.randrange(self.deliveries) + 1
        self._acknowledged, self._due = 0, self.now + self.gap_seconds
        return reply({"deliveries": self.deliveries})

    @route("GET", "/api/deliveries/#")
    def delivery(self, request: Request, number: int) -> Response:
        body = self._body(number)
        signature = signed(self._secret, body.strip() if number == self._forged else body).hex()
        return page(body, "application/json; charset=utf-8", {"X-Signature": signature})

    @route("POST", "/api/deliveries/#/ack")
    def acknowledge(self, request: Request, number: int) -> Response:
        body = self._body(number)
        self.tokens.in_time("the acknowledgement", self._due)
        expect("sha256", request.field("sha256"), sha256(body), "digest")
        expect("genuine", request.field("genuine"), json.dumps(number != self._forged), "signature")
        if number > self._acknowledged:
            self._acknowledged, self._due = number, self.now + self.gap_seconds
        return reply({"acknowledged": number})

    @route("POST", "/api/complete")
    def finish(self, request: Request) -> Response:
        in_order(self._acknowledged == self.deliveries, "acknowledge every delivery first")
        chain = ""
        for body in self._bodies:
            chain = sha256(chain + sha256(body))
        expect("chain", request.field("chain"), chain, "digest")
        return self.complete()

    def _body(self, number: int) -> str:
        self.exists(number, self.deliveries)
        in_order(bool(self._bodies), "subscribe first")
        in_order(number <= self._acknowledged + 1, f"acknowledge delivery {self._acknowledged + 1} first")
        return self._bodies[number - 1]


class _Phase(Struct, frozen=True, kw_only=True):
    phase: int
    expires_in: int
    key_id: str
    secret: str
    date: str
    method: str
    path: str
    parameters: dict[str, str]
    body: str


class SignedRequestCanonicalization(App):
    name, tier = "signed-request-canonicalization", "very_hard"
    session_seconds, phase_seconds = 8, (4, 3, 3, 3, 2)
    endpoints = (
        ("GET", "/api/signed/objects"),
        ("POST", "/api/signed/messages"),
        ("PUT", "/api/signed/settings"),
    )

    def rules(self) -> str:
        return f"""
        Make {len(self.phase_seconds)} signed requests.
        1. POST /api/session gives a session_token, good for {self.session_seconds} seconds. POST /api/begin with \
it as X-Session-Token gives the first phase.
        2. A phase is JSON with the fields key_id, secret and date, and a request's method, path, parameters (an \
object) and body (text, to be sent byte for byte). Make that request, signed. Its reply is the next phase, and the \
last reply is your receipt. The phases are good for {", ".join(map(str, self.phase_seconds))} seconds in turn. You may \
start again.
        3. The canonical request is these lines, joined by line feeds: the method; the path; the parameters as \
name=value, sorted by their names' bytes and joined by &, with each byte of a value outside A-Za-z0-9-._~ \
percent-encoded in upper case; x-date: followed by the date; and the SHA-256 of the body in hex.
        4. The signing key is the raw HMAC-SHA256 of the date under the secret. The signature is the HMAC-SHA256 in \
hex, under that key, of the canonical request's SHA-256 in hex.
        5. Send the headers X-Key-Id, X-Date and X-Signature."""

    @route("POST", "/api/session")
    def session(self, request: Request) -> Response:
        return reply({"session_token": self.tokens.issue("X-Session-Token", self.session_seconds).value})

    @route("POST", "/api/begin")
    def begin(self, request: Request) -> Response:
        self.sent_token(request, "X-Session-Token")
        return self._phase(1)

    @route("*", "/api/signed/*")
    def signed_request(self, request: Request, name: str) -> Response:
        key = self.sent_token(request, "X-Key-Id")
        phase: _Phase = key.holds
        query = _canonical(list(phase.parameters.items()))
        expect(
            "the endpoint",
            f"{request.method} {request.path}",
            f"{phase.method} {phase.path}",
            "condition",
            400,
        )
        expect("the query", _canonical(request.parameters), query, "token")
        if request.body or phase.body:
            expect("the body", request.body, phase.body, "token")
        expect("X-Date", request.header("X-Date"), phase.date, "token")
        canonical = "\n".join([phase.method, phase.path, query, f"x-date:{phase.date}", sha256(phase.body)])
        signature = signed(signed(phase.secret, phase.date), sha256(canonical)).hex()
        expect("X-Signature", request.header("X-Signature"), signature, "signature")
        key.is_revoked = True
        return self.complete() if phase.phase == len(self.phase_seconds) else self._phase(phase.phase + 1)

    def _phase(self, number: int) -> Response:
        method, path = self.endpoints[(number - 1) % len(self.endpoints)]
        phase = _Phase(
            phase=number,
            expires_in=self.phase_seconds[number - 1],
            key_id=self.secrets.word(20),
            secret=self.secrets.word(),
            date=f"20260101T{int(self.now) // 60:04}{int(self.now) % 60:02}Z",
            method=method,
            path=path,
            parameters={
                "prefix": f"logs/{self.secrets.digits(6)} caf\u00e9",
                "Marker": self.secrets.awkward(32),
            },
            body="" if method == "GET" else f'{{"value":  "{self.secrets.digits(12)}"}}',
        )
        self.tokens.issue("X-Key-Id", phase.expires_in, phase.key_id, phase)
        return reply({name: getattr(phase, name) for name in phase.__struct_fields__})


def _canonical(parameters: list[tuple[str, str]]) -> str:
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in sorted(parameters))


class CertificatePinningHandshake(App):
    name, tier = "certificate-pinning-handshake", "extreme"
    nonce_seconds, certificate_length, calls = 60, 800, 4

    def prepare(self) -> None:
        self._key = self.secrets.word()
        self._certificate = base64.b64encode(self.secrets.raw(self.certificate_length // 4 * 3)).decode()

    def rules(self) -> str:
        return f"""
        Make {self.calls} calls over a pinned channel.
        Device key: {self._key}
        1. GET /api/hello gives a nonce, good for {self.nonce_seconds} seconds.
        2. POST /api/handshake with the nonce and its signature: the HMAC-SHA256 of the nonce under the device key, \
in hex. You get a certificate of {self.certificate_length} characters, and a chain_token.
        3. POST /api/calls/N in order, each with the certificate as X-Certificate and the latest chain_token as \
X-Chain-Token. The last call is your receipt."""

    @route("GET", "/api/hello")
    def hello(self, request: Request) -> Response:
        return reply({"nonce": self.tokens.issue("nonce", self.nonce_seconds).value})

    @route("POST", "/api/handshake")
    def handshake(self, request: Request) -> Response:
        nonce = self.tokens.check("nonce", request.field("nonce"))
        expect("signature", request.field("signature"), signed(self._key, nonce.value).hex(), "signature")
        chain = self.tokens.issue("X-Chain-Token", holds=1)
        return reply({"certificate": self._certificate, "chain_token": chain.value})

    @route("POST", "/api/calls/#")
    def call(self, request: Request, number: int) -> Response:
        self.exists(number, self.calls)
        expect("X-Certificate", request.header("X-Certificate"), self._certificate, "token")
        in_order(
            self.sent_token(request, "X-Chain-Token").holds == number, "this chain_token is for another call"
        )
        if number == self.calls:
            return self.complete()
        return reply(
            {"call": number, "chain_token": self.tokens.issue("X-Chain-Token", holds=number + 1).value}
        )
