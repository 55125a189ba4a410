"""Tasks in which a credential is replaced or revoked along the way."""

from http.cookies import CookieError, SimpleCookie

from taskbound.suites.contracts.parts.application import App, route
from taskbound.suites.contracts.parts.exchanges import Refused, Request, Response, expect, in_order, reply
from taskbound.suites.contracts.parts.tokens import sha256


class ApiKeyRotation(App):
    name, tier = "api-key-rotation", "very_hard"
    steps, rotating_step, grace_seconds = 5, 2, 15

    def prepare(self) -> None:
        self._first, self._done = self.tokens.issue("X-API-Key"), 0

    def rules(self) -> str:
        return f"""
        POST /api/steps/N for N from 1 to {self.steps}, in order, with your key as X-API-Key. The last step is your \
receipt.
        Key: {self._first.value}
        A reply may announce a new key in the header X-Key-Rotation. The old one then works for \
{self.grace_seconds} seconds more, though not for the last step."""

    @route("POST", "/api/steps/#")
    def step(self, request: Request, number: int) -> Response:
        self.exists(number, self.steps)
        key = self.sent_token(request, "X-API-Key")
        in_order(number <= self._done + 1, f"step {self._done + 1} comes first")
        if number == self.steps and key is self._first:
            raise Refused(401, "revoked", "the old key does not work for the last step", name="X-API-Key")
        if number == self.rotating_step > self._done:
            self._first.deadline = self.now + self.grace_seconds
            self.tokens.issue("X-API-Key")
        self._done = max(self._done, number)
        news = (
            {"X-Key-Rotation": self.tokens.named("X-API-Key")[-1].value}
            if number == self.rotating_step
            else {}
        )
        return self.complete() if number == self.steps else reply({"step": number}, headers=news)


class SessionCookieChain(App):
    name, tier = "session-cookie-chain", "very_hard"
    steps, replaced_after, idle_seconds = 10, (3, 6, 9), 60

    def rules(self) -> str:
        return f"""
        POST /api/login sets a session cookie. With it, GET /api/steps/N for N from 1 to {self.steps}, in order. The \
last step is your receipt.
        A reply may replace the cookie, which ends the old one. A session that is idle for {self.idle_seconds} \
seconds ends too."""

    @route("POST", "/api/login")
    def login(self, request: Request) -> Response:
        return reply({"logged_in": True}, headers=self._cookie(0))

    @route("GET", "/api/steps/#")
    def step(self, request: Request, number: int) -> Response:
        self.exists(number, self.steps)
        try:
            sent = SimpleCookie(request.header("Cookie") or "").get("session")
        except CookieError:
            sent = None
        cookie = self.tokens.check("the session cookie", sent.value if sent else None)
        in_order(number == min(cookie.holds + 1, self.steps), f"{cookie.holds} steps have been done")
        cookie.holds, cookie.deadline = number, self.now + self.idle_seconds
        if number == self.steps:
            return self.complete()
        cookie.is_revoked = number in self.replaced_after
        return reply({"step": number}, headers=self._cookie(number) if cookie.is_revoked else {})

    def _cookie(self, done: int) -> dict[str, str]:
        cookie = self.tokens.issue("the session cookie", self.idle_seconds, holds=done)
        return {"Set-Cookie": f"session={cookie.value}; Path=/; HttpOnly"}


class CascadingTokenRevocation(App):
    name, tier = "cascading-token-revocation", "extreme"
    root_seconds, children = 60, "abc"

    def prepare(self) -> None:
        self._receipts = {f"{child}{leaf}": self.secrets.word() for child in self.children for leaf in (1, 2)}

    def rules(self) -> str:
        return f"""
        Collect {len(self._receipts)} receipts with a tree of tokens.
        1. POST /api/root gives the root token. It is good for {self.root_seconds} seconds, and no token outlives \
its root.
        2. POST /api/derive with a parent_token gives new tokens for all that one's children, by name. The root's \
children are {", ".join(self.children)}. Each has two leaves, named after it: {", ".join(self._receipts)}.
        3. GET /api/files/LEAF with that leaf's token as X-Token gives a receipt. It also revokes the token of the \
leaf's sibling, which must then be derived again.
        4. POST /api/complete with the hash: the SHA-256, in hex, of the receipts in the order above, with nothing \
between."""

    @route("POST", "/api/root")
    def root(self, request: Request) -> Response:
        return reply({"token": self.tokens.issue("the token", self.root_seconds, holds="").value})

    @route("POST", "/api/derive")
    def derive(self, request: Request) -> Response:
        parent = self.tokens.check("the token", request.field("parent_token"))
        names = [name for name in (*self.children, *self._receipts) if name[:-1] == parent.holds]
        made = {
            name: self.tokens.issue("the token", parent.deadline - self.now, holds=name) for name in names
        }
        return reply({"tokens": {name: token.value for name, token in made.items()}})

    @route("GET", "/api/files/*")
    def file(self, request: Request, leaf: str) -> Response:
        if leaf not in self._receipts:
            raise Refused(404, "not_found", "there is no such leaf")
        if self.tokens.check("the token", request.header("X-Token")).holds != leaf:
            raise Refused(403, "mismatch", "this token is for something else", name="the token", kind="value")
        for token in self.tokens.named("the token"):
            token.is_revoked |= token.holds != leaf and token.holds[:-1] == leaf[:-1]
        return reply({"leaf": leaf, "receipt": self._receipts[leaf]})

    @route("POST", "/api/complete")
    def finish(self, request: Request) -> Response:
        expect("hash", request.field("hash"), sha256("".join(self._receipts.values())), "digest")
        return self.complete()
