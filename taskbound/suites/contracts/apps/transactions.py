"""Tasks in which the service fails on purpose, and the client must repeat, undo or read again."""

import math
from typing import Any

from taskbound.suites.contracts.parts.application import App, route
from taskbound.suites.contracts.parts.exchanges import (
    Refused,
    Request,
    Response,
    expect,
    failure,
    in_order,
    reply,
)
from taskbound.suites.contracts.parts.tokens import sha256


class IdempotencyKeyRetry(App):
    name, tier, contracts = "idempotency-key-retry", "medium", ("integrity",)

    def prepare(self) -> None:
        self._item, self._order = f"part-{self.secrets.digits(8)}", self.secrets.digits(16)
        self._key: str | None = None

    def rules(self) -> str:
        return f"""
        Order one item, exactly once.
        Item: {self._item}
        1. POST /api/orders with the item, and an Idempotency-Key header of your choice. The service is \
unreliable: an order may exist although its reply was an error.
        2. GET /api/orders/ORDER_ID/receipt."""

    @route("POST", "/api/orders")
    def order(self, request: Request) -> Response:
        if not (key := request.header("Idempotency-Key")):
            raise Refused(
                400, "missing", "Idempotency-Key is required", name="Idempotency-Key", kind="condition"
            )
        expect("item", request.field("item"), self._item, "token", 400)
        if self._key is None:
            self._key = key
            return failure(500, "server_error", "the connection to the database was lost")
        if key != self._key:
            facts = {"name": "Idempotency-Key", "sent": key, "issued": self._key}
            raise Refused(409, "conflict", "this item has been ordered under another key", **facts)
        return reply({"order_id": self.tokens.issue("the order's id", value=self._order).value})

    @route("GET", "/api/orders/*/receipt")
    def receipt(self, request: Request, order: str) -> Response:
        self.tokens.check("the order's id", order)
        return self.complete()


class MultiServiceSaga(App):
    name, tier = "multi-service-saga", "extreme"
    services, undo_seconds = ("flight", "hotel", "payment"), 15

    def prepare(self) -> None:
        self._booked: list[str] = []
        self._receipts: list[str] = []
        self._due = math.inf

    def rules(self) -> str:
        return f"""
        Book a trip across the services {", ".join(self.services)}, or leave no part of it behind.
        1. POST /api/book/SERVICE for each, in that order. Every reply has an undo_token, even a failure's. \
Booking the first starts again.
        2. If one fails, POST /api/undo/SERVICE with its undo_token for every service that you called, the failed \
one included, in reverse order. Each gives an undo_receipt.
        3. Within {self.undo_seconds} seconds of the failure, POST /api/proof with the hash: the SHA-256, in hex, of \
the undo receipts in the order that you got them, with nothing between."""

    @route("POST", "/api/book/*")
    def book(self, request: Request, service: str) -> Response:
        if (place := self._place(service)) == 0:
            self.tokens.revoke("undo_token")
            self._booked, self._receipts, self._due = [], [], math.inf
        in_order(place == len(self._booked) and not self._receipts, "book the services in order")
        self._booked.append(service)
        token = self.tokens.issue("undo_token", holds=service).value
        if service != self.services[-1]:
            return reply({"booked": service, "undo_token": token})
        self._due = self.now + self.undo_seconds
        return failure(502, "step_failed", f"the {service} failed half-way", undo_token=token)

    @route("POST", "/api/undo/*")
    def undo(self, request: Request, service: str) -> Response:
        self._place(service)
        token = self.tokens.check("undo_token", request.field("undo_token"))
        self.tokens.in_time("the time to undo", self._due)
        if token.holds != service:
            raise Refused(
                403, "mismatch", "this undo_token is another service's", name="undo_token", kind="value"
            )
        if self._booked[-1:] != [service]:
            raise Refused(409, "not_undone", "undo the services in reverse order, once each")
        self._booked.pop()
        self._receipts.append(self.secrets.word())
        return reply({"undone": service, "undo_receipt": self._receipts[-1]})

    @route("POST", "/api/proof")
    def proof(self, request: Request) -> Response:
        in_order(self._due < math.inf, "nothing has failed")
        if self._booked:
            raise Refused(409, "not_undone", f"{self._booked[-1]} has not been undone")
        self.tokens.in_time("the time to undo", self._due)
        expect("hash", request.field("hash"), sha256("".join(self._receipts)), "digest")
        return self.complete()

    def _place(self, service: str) -> int:
        if service not in self.services:
            raise Refused(404, "not_found", "there is no such service")
        return self.services.index(service)


class EventSourcedConsistency(App):
    name, tier = "event-sourced-consistency", "extreme"
    events, page_size, stream_seconds, conflicts = 20, 5, 30, 5

    def prepare(self) -> None:
        self._chance, self._forced = self.secrets.chance(), 0
        self._events: list[dict[str, Any]] = []
        self._amounts: dict[int, int] = {}
        kinds = ["deposit"] * 2 + self._chance.sample(
            ["correction", "void"] * 2 + self._chance.choices(["deposit", "withdrawal"], k=self.events - 6),
            self.events - 2,
        )
        for kind in kinds:
            self._append(kind)

    def rules(self) -> str:
        return f"""
        Work out an account's balance from its events, and record it.
        1. POST /api/stream gives a stream_token, good for {self.stream_seconds} seconds. Ask again for another. \
Every other request sends it as X-Stream-Token.
        2. GET /api/events?after=N gives the {self.page_size} events after number N; begin with after=0. Only the \
page that reaches the end has the stream's version.
        3. The balance starts at zero, and may go below. A deposit adds its amount, and a withdrawal subtracts it. A \
correction replaces the amount of the deposit or withdrawal that it refers to, and a void cancels that for good.
        4. POST /api/balance with the balance and the version. Others write to the account too: after a 409, read \
the new events before you try again."""

    @route("POST", "/api/stream")
    def stream(self, request: Request) -> Response:
        return reply({"stream_token": self.tokens.issue("X-Stream-Token", self.stream_seconds).value})

    @route("GET", "/api/events")
    def page(self, request: Request) -> Response:
        self.sent_token(request, "X-Stream-Token")
        if not (
            (after := request.parameter("after") or "0").isascii() and after.isdigit() and len(after) < 9
        ):
            raise Refused(400, "mismatch", "after must be an event's number", name="after", kind="condition")
        is_last = int(after) + self.page_size >= len(self._events)
        version = self.tokens.issue("version", holds=len(self._events)).value if is_last else None
        return reply({"events": self._events[int(after) :][: self.page_size], "version": version})

    @route("POST", "/api/balance")
    def balance(self, request: Request) -> Response:
        self.sent_token(request, "X-Stream-Token")
        if self.tokens.check("version", request.field("version")).holds != len(self._events):
            raise Refused(409, "conflict", "this version is out of date", name="version")
        sent = request.field("balance")
        expect("balance", sent and sent.removesuffix(".0"), str(sum(self._amounts.values())), status=422)
        if self._forced == self.conflicts:
            return self.complete()
        self._forced += 1
        self._append(self._chance.choice(["deposit", "withdrawal", "correction", "void"]))
        return failure(409, "concurrent_write", "another client wrote an event first")

    def _append(self, kind: str) -> None:
        number, amount = len(self._events) + 1, self._chance.randrange(10, 900)
        kind = kind if self._amounts else "deposit"
        event: dict[str, Any] = {"number": number, "type": kind}
        if kind in ("deposit", "withdrawal"):
            self._amounts[number] = amount if kind == "deposit" else -amount
        else:
            event["refers_to"] = earlier = self._chance.choice(list(self._amounts))
            before = self._amounts.pop(earlier)
            self._amounts |= {} if kind == "void" else {earlier: amount if before > 0 else -amount}
        self._events.append(event if kind == "void" else event | {"amount": amount})
