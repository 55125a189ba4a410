"""Tasks on OAuth: grants, bearers that expire, and refreshes."""

import base64
import hashlib
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from taskbound.suites.contracts.parts.application import DOWNLOADS, App, route
from taskbound.suites.contracts.parts.exchanges import (
    Refused,
    Request,
    Response,
    expect,
    failure,
    in_order,
    reply,
)
from taskbound.suites.contracts.parts.signed_links import PROOF
from taskbound.suites.contracts.parts.tokens import Token, base64url, signed

BEARER = "the bearer token"


class _WithClient(App):
    access_seconds: int

    def prepare(self) -> None:
        self.client_id, self.client_secret = self.secrets.digits(16), self.secrets.word()

    def about_client(self) -> str:
        return f"client_id: {self.client_id}\n        client_secret: {self.client_secret}"

    def check_client(self, request: Request) -> None:
        """In the body, or by basic authentication."""
        name, secret = request.field("client_id"), request.field("client_secret")
        scheme, _, encoded = (request.header("Authorization") or "").partition(" ")
        with suppress(ValueError):
            if scheme.lower() == "basic":
                name, secret = base64.b64decode(encoded).decode().split(":", 1)
        expect("client_id", name, self.client_id, "token", 401)
        expect("client_secret", secret, self.client_secret, "token", 401)

    def access(self, holds: Any = None) -> dict[str, Any]:
        token = self.tokens.issue(BEARER, self.access_seconds, holds=holds)
        return {"access_token": token.value, "token_type": "Bearer", "expires_in": self.access_seconds}


class BasicOauthToken(_WithClient):
    name, tier = "basic-oauth-token", "medium"
    access_seconds = 120

    def rules(self) -> str:
        return f"""
        Read a protected resource, with these credentials.
        {self.about_client()}
        1. POST /oauth/token with them and the grant_type client_credentials, as JSON or a form. The access_token \
is good for {self.access_seconds} seconds.
        2. GET /api/protected with it as a bearer token."""

    @route("POST", "/oauth/token")
    def token(self, request: Request) -> Response:
        expect("grant_type", request.field("grant_type"), "client_credentials", "condition", 400)
        self.check_client(request)
        return reply(self.access())

    @route("GET", "/api/protected")
    def protected(self, request: Request) -> Response:
        self.tokens.check(BEARER, request.bearer)
        return self.complete()


class TokenRefreshWorkflow(_WithClient):
    name, tier, outputs, anchor_in = "token-refresh-workflow", "hard", DOWNLOADS[:1], "proof"
    access_seconds = 60

    def prepare(self) -> None:
        super().prepare()
        titles = self.secrets.chance().sample(["audit", "budget", "forecast", "inventory"], 4)
        self._files, self._is_selected = {title: self.secrets.digits(12) for title in titles}, False

    def rules(self) -> str:
        return f"""
        Download the file whose title is forecast, with these credentials.
        {self.about_client()}
        1. POST /api/login with them. You get an access_token of generation 1, and a refresh_token. Each \
access_token is good for {self.access_seconds} seconds, and is the bearer token of steps 2, 3 and 5.
        2. GET /api/files lists the files.
        3. POST /api/select with the file_id.
        4. POST /api/refresh with the refresh_token. It replaces both tokens with the next generation. The \
download needs at least one refresh.
        5. GET /api/download, with the header {PROOF}: the anchor, the access_token's generation, and its last \
eight characters, with colons between."""

    @route("POST", "/api/login")
    def login(self, request: Request) -> Response:
        self.check_client(request)
        return self._generation(1)

    @route("POST", "/api/refresh")
    def refresh(self, request: Request) -> Response:
        return self._generation(self.tokens.check("refresh_token", request.field("refresh_token")).holds + 1)

    @route("GET", "/api/files")
    def files(self, request: Request) -> Response:
        self.tokens.check(BEARER, request.bearer)
        return reply({"files": [{"title": title, "file_id": key} for title, key in self._files.items()]})

    @route("POST", "/api/select")
    def select(self, request: Request) -> Response:
        self.tokens.check(BEARER, request.bearer)
        expect("file_id", request.field("file_id"), self._files["forecast"])
        self._is_selected = True
        return reply({"selected": "forecast"})

    @route("GET", "/api/download")
    def report(self, request: Request) -> Response:
        token = self.tokens.check(BEARER, request.bearer)
        in_order(self._is_selected, "select a file first")
        in_order(token.holds > 1, "refresh the token first")
        expect(PROOF, request.header(PROOF), f"{self.anchor}:{token.holds}:{token.value[-8:]}")
        return self.download()

    def _generation(self, number: int) -> Response:
        for name in (BEARER, "refresh_token"):
            self.tokens.revoke(name)
        refresh = self.tokens.issue("refresh_token", holds=number)
        return reply({**self.access(number), "refresh_token": refresh.value, "generation": number})


class _WithConsent(_WithClient):
    consent_seconds: int
    code_seconds: int

    def consent_token(self, holds: Any) -> dict[str, Any]:
        token = self.tokens.issue("consent_token", self.consent_seconds, holds=holds)
        return {"consent_token": token.value, "expires_in": self.consent_seconds}

    def spent(self, request: Request, name: str) -> Token:
        """A token that can be used once."""
        token = self.tokens.check(name, request.field(name))
        token.is_revoked = True
        return token


class OauthAuthorizationCode(_WithConsent):
    name, tier = "oauth-authorization-code", "very_hard"
    consent_seconds, code_seconds, access_seconds, challenge_seconds = 5, 6, 8, 4
    state_length, resources = 200, 2

    def rules(self) -> str:
        return f"""
        Read {self.resources} resources by the authorization code flow, with these credentials.
        {self.about_client()}
        1. GET /oauth/authorize?client_id=... gives a state and a consent_token, good for {self.consent_seconds} \
seconds.
        2. POST /oauth/consent with both. The redirect_to that you get holds a code, good once and for \
{self.code_seconds} seconds.
        3. POST /oauth/token with the code, the state and the credentials. You get an access_token, good for \
{self.access_seconds} seconds, and a signing_key.
        4. GET /api/resources/N in order, with the bearer token. Number these requests from 1 in X-Request-Number. \
X-Signature is the HMAC-SHA256, in hex, of the number, a colon and the whole path, under the latest signing_key. \
Each reply but the last brings a new one.
        5. Each resource first answers 428 with a challenge. Ask again within {self.challenge_seconds} seconds, as \
the next numbered request, with it as X-Challenge. The last resource is your receipt."""

    @route("GET", "/oauth/authorize")
    def authorize(self, request: Request) -> Response:
        expect("client_id", request.parameter("client_id"), self.client_id, "token", 401)
        state = self.secrets.word(self.state_length)
        return reply({"state": state, **self.consent_token(state)})

    @route("POST", "/oauth/consent")
    def consent(self, request: Request) -> Response:
        state = self.tokens.check("consent_token", request.field("consent_token")).holds
        expect("state", request.field("state"), state, "token")
        code = self.tokens.issue("code", self.code_seconds, holds=state)
        return reply({"redirect_to": "/callback?" + urlencode({"code": code.value, "state": state})})

    @route("POST", "/oauth/token")
    def token(self, request: Request) -> Response:
        self.check_client(request)
        expect("state", request.field("state"), self.spent(request, "code").holds, "token")
        session = _Signing(key=self.secrets.word())
        return reply({**self.access(session), "signing_key": session.key})

    @route("GET", "/api/resources/#")
    def resource(self, request: Request, number: int) -> Response:
        self.exists(number, self.resources)
        session: _Signing = self.tokens.check(BEARER, request.bearer).holds
        in_order(number == min(session.read + 1, self.resources), f"{session.read} resources have been read")
        count = str(session.requests + 1)
        expect("X-Request-Number", request.header("X-Request-Number"), count)
        signature = signed(session.key, f"{count}:{request.path}").hex()
        expect("X-Signature", request.header("X-Signature"), signature, "signature")
        if is_answer := session.is_challenged:
            self.sent_token(request, "X-Challenge").is_revoked = True
        session.key, session.requests, session.is_challenged = self.secrets.word(), int(count), not is_answer
        if not is_answer:
            challenge = self.tokens.issue("X-Challenge", self.challenge_seconds).value
            return failure(428, "challenge", "answer this", challenge=challenge, signing_key=session.key)
        session.read = number
        return (
            self.complete()
            if number == self.resources
            else reply({"resource": number, "signing_key": session.key})
        )


class _Signing:
    def __init__(self, key: str) -> None:
        self.key, self.requests, self.read, self.is_challenged = key, 0, 0, False


class _Grant:
    def __init__(self) -> None:
        self.is_revoked, self.read = False, set[int]()


class OauthPkceWithRotation(_WithConsent):
    name, tier = "oauth-pkce-with-rotation", "extreme"
    consent_seconds, code_seconds, access_seconds, refresh_seconds = 6, 8, 8, 120
    resources, readable = 4, 2

    def rules(self) -> str:
        return f"""
        Read {self.resources} resources as a public OAuth client, with PKCE.
        client_id: {self.client_id}
        1. Make a code verifier. GET /oauth/authorize with the parameters client_id, code_challenge and \
code_challenge_method=S256. The consent_token is good for {self.consent_seconds} seconds.
        2. POST /oauth/consent with the consent_token. The code is good once, and for {self.code_seconds} seconds.
        3. POST /oauth/token with the grant_type authorization_code, the code and the code_verifier. You get an \
access_token of the scope read, good for {self.access_seconds} seconds, and a refresh_token, good for \
{self.refresh_seconds} seconds.
        4. POST /oauth/token with the grant_type refresh_token and the refresh_token replaces both tokens. Add \
the scope "read admin" to widen them. A refresh_token works once: using it again revokes the whole session.
        5. GET /api/resources/N in order, with the bearer token. Those after number {self.readable} need the wider \
scope, and the last is your receipt."""

    @route("GET", "/oauth/authorize")
    def authorize(self, request: Request) -> Response:
        expect("client_id", request.parameter("client_id"), self.client_id, "token", 401)
        expect("code_challenge_method", request.parameter("code_challenge_method"), "S256", "condition", 400)
        if not (challenge := request.parameter("code_challenge")):
            raise Refused(
                400, "missing", "code_challenge is required", name="code_challenge", kind="condition"
            )
        return reply(self.consent_token(challenge))

    @route("POST", "/oauth/consent")
    def consent(self, request: Request) -> Response:
        challenge = self.spent(request, "consent_token").holds
        return reply({"code": self.tokens.issue("code", self.code_seconds, holds=challenge).value})

    @route("POST", "/oauth/token")
    def token(self, request: Request) -> Response:
        if request.field("grant_type") == "refresh_token":
            return self._refreshed(request)
        expect("grant_type", request.field("grant_type"), "authorization_code", "condition", 400)
        challenge = self.spent(request, "code").holds
        if not (verifier := request.field("code_verifier")):
            raise Refused(400, "missing", "code_verifier is required", name="code_verifier", kind="condition")
        if (wanted := base64url(hashlib.sha256(verifier.encode()).digest())) != challenge:
            facts = {"name": "code_challenge", "kind": "digest", "sent": challenge, "issued": wanted}
            raise Refused(400, "mismatch", "the code_verifier does not fit the code_challenge", **facts)
        return self._pair(_Grant(), "read")

    @route("GET", "/api/resources/#")
    def resource(self, request: Request, number: int) -> Response:
        self.exists(number, self.resources)
        self._check_session(BEARER, request.bearer)
        grant, scope = self.tokens.check(BEARER, request.bearer).holds
        in_order(number == 1 or number - 1 in grant.read, f"resource {number - 1} comes first")
        if number > self.readable:
            expect("the scope", scope, "read admin", "condition")
        grant.read.add(number)
        return self.complete() if number == self.resources else reply({"resource": number})

    def _refreshed(self, request: Request) -> Response:
        self._check_session("refresh_token", request.field("refresh_token"))
        grant, scope = self.spent(request, "refresh_token").holds
        for token in self.tokens.named(BEARER):
            token.is_revoked |= token.holds[0] is grant
        return self._pair(
            grant, "read admin" if "admin" in (request.field("scope") or scope).split() else "read"
        )

    def _check_session(self, name: str, sent: str | None) -> None:
        for token in (one for one in self.tokens.named(name) if one.value == sent):
            grant = token.holds[0]
            grant.is_revoked |= name == "refresh_token" and token.is_revoked
            if grant.is_revoked:
                message = "a refresh_token was used twice, so this session is revoked"
                raise Refused(401, "session_revoked", message, name=name)

    def _pair(self, grant: _Grant, scope: str) -> Response:
        refresh = self.tokens.issue("refresh_token", self.refresh_seconds, holds=(grant, scope))
        return reply({**self.access((grant, scope)), "refresh_token": refresh.value, "scope": scope})
