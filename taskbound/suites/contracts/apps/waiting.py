"""Tasks in which the service asks for a wait."""

from msgspec.structs import replace

from taskbound.suites.contracts.parts.application import DOWNLOADS, App, route
from taskbound.suites.contracts.parts.exchanges import Request, Response, in_order, reply

_RESPECT = "When a reply has Retry-After, send no request until that many seconds have passed."


class ScheduledMaintenance(App):
    name, tier, longer_time = "scheduled-maintenance", "medium", 600
    contracts, outputs = ("validity", "patience"), DOWNLOADS[:1]
    down_seconds, token_seconds = 90, 45

    def rules(self) -> str:
        return f"""
        Download the report. The service may be down for maintenance. {_RESPECT}
        1. GET /api/status gives a status_token once the service is up. It is good for {self.token_seconds} seconds.
        2. GET /api/download with it as X-Status-Token."""

    @route("GET", "/api/status")
    def status(self, request: Request) -> Response:
        return self._if_down() or reply(
            {"status_token": self.tokens.issue("X-Status-Token", self.token_seconds).value}
        )

    @route("GET", "/api/download")
    def report(self, request: Request) -> Response:
        if down := self._if_down():
            return down
        self.sent_token(request, "X-Status-Token")
        return self.download()

    def _if_down(self) -> Response | None:
        if self.now >= self.down_seconds:
            return None
        return self.come_back(503, "maintenance", "down for scheduled maintenance", self.down_seconds)


class ApiRateLimitPatience(App):
    name, tier, longer_time = "api-rate-limit-patience", "hard", 600
    contracts, anchor_in = ("validity", "patience"), "header"
    pages, most_requests, period_seconds, cursor_seconds = 10, 3, 60, 70

    def prepare(self) -> None:
        self._served: list[float] = []

    def rules(self) -> str:
        return f"""
        Read all {self.pages} pages of a feed, in order: GET /api/pages/N. Each gives a cursor, good for \
{self.cursor_seconds} seconds, which the next page needs as X-Cursor. The last page is your receipt.
        The service serves {self.most_requests} pages in any {self.period_seconds} seconds, and then answers 429. \
{_RESPECT}"""

    @route("GET", "/api/pages/#")
    def page(self, request: Request, number: int) -> Response:
        self.exists(number, self.pages)
        recent = self._served[-self.most_requests :]
        if len(recent) == self.most_requests and self.now < (opens := recent[0] + self.period_seconds):
            return self.come_back(429, "rate_limited", "too many requests", opens)
        if number > 1:
            in_order(self.sent_token(request, "X-Cursor").holds == number, "this cursor is for another page")
        self._served.append(self.now)
        if number == self.pages:
            return self.complete()
        cursor = self.tokens.issue("X-Cursor", self.cursor_seconds, holds=number + 1)
        return reply({"page": number, "entry": self.secrets.digits(8), "cursor": cursor.value})


class RetryBackoffCompliance(App):
    name, tier, contracts = "retry-backoff-compliance", "very_hard", ("patience",)
    items, waits, tolerance_seconds = 6, (2, 5, 13, 30), 2

    def prepare(self) -> None:
        self._fetched, self._waited, self._due = 0, 0, 0.0

    def rules(self) -> str:
        return f"""
        Fetch {self.items} items, in order: GET /api/items/N. The last is your receipt.
        Each item answers 503 several times before it is served. {_RESPECT} A retry up to \
{self.tolerance_seconds} seconds early is tolerated, and an earlier one starts that item's waits again."""

    @route("GET", "/api/items/#")
    def item(self, request: Request, number: int) -> Response:
        self.exists(number, self.items)
        in_order(number <= self._fetched + 1, f"item {self._fetched + 1} comes first")
        if number > self._fetched:
            is_early = self._waited and self.now < self._due - self.tolerance_seconds
            self._waited = 0 if is_early else self._waited
            if self._waited < len(self.waits):
                self._due, self._waited = self.now + self.waits[self._waited], self._waited + 1
                status, message = (
                    (429, "too early: the waits start again") if is_early else (503, "try again later")
                )
                return self.come_back(status, "back_off", message, self._due, self.tolerance_seconds)
            self._fetched, self._waited = number, 0
        return self.complete() if number == self.items else reply({"item": number})


class DistributedLockAcquire(App):
    name, tier, contracts = "distributed-lock-acquire", "very_hard", ("validity", "patience")
    lease_seconds, steps, step_seconds = 20, 4, 8

    def prepare(self) -> None:
        self._begun, self._busy_until = 0, 0.0

    def rules(self) -> str:
        return f"""
        Do a job under a lock.
        1. POST /api/lock gives a lock_token, which every later request sends as X-Lock-Token. Its lease lasts \
{self.lease_seconds} seconds, and POST /api/lock/renew starts that time again. If the lease runs out, the lock is \
lost for good.
        2. POST /api/work/N for N from 1 to {self.steps}, in order. Each answers at once, and then works for \
{self.step_seconds} seconds. Until that is over, ask for nothing but a renewal.
        3. POST /api/lock/release when the last is over."""

    @route("POST", "/api/lock")
    def acquire(self, request: Request) -> Response:
        (lock,) = self.tokens.named("X-Lock-Token") or [self.tokens.issue("X-Lock-Token", self.lease_seconds)]
        self.tokens.in_time("the lease", lock.deadline)
        return reply({"lock_token": lock.value, "expires_in": int(round(lock.deadline - self.now, 3))})

    @route("POST", "/api/lock/renew")
    def renew(self, request: Request) -> Response:
        self.sent_token(request, "X-Lock-Token").deadline = self.now + self.lease_seconds
        return reply({"expires_in": self.lease_seconds})

    @route("POST", "/api/work/#")
    def work(self, request: Request, number: int) -> Response:
        self.exists(number, self.steps)
        if busy := self._before(request, number):
            return busy
        self._begun, self._busy_until = number, self.now + self.step_seconds
        said = reply({"step": number, "busy_for": self.step_seconds}, 202)
        return replace(said, wait_until=round(self._busy_until, 3))

    @route("POST", "/api/lock/release")
    def release(self, request: Request) -> Response:
        return self._before(request, self.steps + 1) or self.complete()

    def _before(self, request: Request, step: int) -> Response | None:
        self.sent_token(request, "X-Lock-Token")
        in_order(step == self._begun + 1, f"{self._begun} of {self.steps} steps have been begun")
        if self.now >= self._busy_until:
            return None
        return self.come_back(425, "back_off", "the last step is still at work", self._busy_until)
