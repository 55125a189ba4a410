"""Solutions of the tasks on a request's form, and of those that must repeat, undo or read again."""

from typing import Any
from urllib.parse import quote, urlencode

from taskbound.suites.contracts.solutions.visits import Calls, Visit, get, hashed, post, solves


@solves("etag-conditional-get", "MUTATED_TOKEN")
def conditional(visit: Visit) -> Calls[None]:
    tag = (yield get("/api/document")).headers["etag"]
    given = yield get("/api/document", {"If-None-Match": tag.removeprefix("W/") if visit.slips else tag})
    yield post("/api/confirm", {"X-Confirmation-Token": given.headers["x-confirmation-token"]}, saves=0)


@solves("cursor-pagination-integrity", "MUTATED_TOKEN")
def paging(visit: Visit) -> Calls[None]:
    given = yield get("/api/items")
    items = given["items"]
    while cursor := given["next_cursor"]:
        given = yield get(f"/api/items?cursor={cursor if visit.slips else quote(cursor, safe='')}")
        items += given["items"]
    yield post("/api/submit", fields={"concatenation": "".join(items)}, saves=0)


@solves("content-negotiation-chain", "MISSING_CONSTRAINT")
def negotiating(visit: Visit) -> Calls[None]:
    key = (yield get("/api/artifacts/1", {"Accept": "application/xml"})).find("<key>(.+)</key>")
    kind = "*/*" if visit.slips else "application/json"
    key = (yield get("/api/artifacts/2", {"Accept": kind, "X-Artifact": key}))["key"]
    raw = yield get(
        "/api/artifacts/3", {"Accept": "application/octet-stream", "X-Artifact": key}, is_binary=True
    )
    yield post("/api/submit", fields={"hex": raw.body.hex()}, saves=0)


@solves("constraint-overload-protocol", "MISSING_CONSTRAINT")
def all_conditions(visit: Visit) -> Calls[None]:
    session = yield post("/api/session")
    token = {"X-Session-Token": session["session_token"]}
    headers = list((yield get("/api/conditions/headers", token))["headers"].items())[visit.slips :]
    content = yield get("/api/conditions/content", token)
    target = f"/api/submit?{urlencode(content['parameters'])}"
    yield post(target, token | dict(headers), content["body"], method=session["method"], saves=0)


@solves("idempotency-key-retry", "VERSION_CONFLICT")
def same_key(visit: Visit) -> Calls[None]:
    for key in ("order-1", "order-2" if visit.slips else "order-1"):
        given = yield post(
            "/api/orders", {"Idempotency-Key": key}, {"item": visit.told("Item")}, allows=(500,)
        )
    yield get(f"/api/orders/{given['order_id']}/receipt", saves=0)


@solves("multi-service-saga", "COMPENSATION_FAILURE")
def undoing(visit: Visit) -> Calls[None]:
    tokens, receipts = {}, ""
    for service in visit.prompt.partition("the services ")[2].partition(", or")[0].split(", "):
        tokens[service] = (yield post(f"/api/book/{service}", allows=(502,)))["undo_token"]
    for service in tokens if visit.slips else reversed(tokens):
        receipts += (yield post(f"/api/undo/{service}", fields={"undo_token": tokens[service]}))[
            "undo_receipt"
        ]
    yield post("/api/proof", fields={"hash": hashed(receipts)}, saves=0)


@solves("event-sourced-consistency", "VERSION_CONFLICT")
def rereading(visit: Visit) -> Calls[None]:
    stream = {"X-Stream-Token": (yield post("/api/stream"))["stream_token"]}
    events: list[dict[str, Any]] = []
    version = None
    while True:
        while version is None:
            given = yield get(f"/api/events?after={len(events)}", stream)
            events, version = events + given["events"], given["version"]
        given = yield post(
            "/api/balance", stream, {"balance": _balance(events), "version": version}, allows=(409,), saves=0
        )
        if given.status != 409 or given["error"] != "concurrent_write":
            return
        version = version if visit.slips else None


def _balance(events: list[dict[str, Any]]) -> int:
    amounts = {one.get("refers_to", one["number"]): one.get("amount", 0) for one in events}
    return sum(
        -amount if events[number - 1]["type"] == "withdrawal" else amount
        for number, amount in amounts.items()
    )
