"""Solutions of the tasks that ask for a wait."""

from msgspec.structs import replace

from taskbound.suites.contracts.solutions.visits import Answer, Call, Calls, Visit, get, post, solves


def _patiently(visit: Visit, call: Call) -> Calls[Answer]:
    """One that slips tries again at once, and only then waits."""
    call = replace(call, allows=(429, 503))
    given = yield call
    if visit.slips and "retry-after" in given.headers:
        given = yield call
    while "retry-after" in given.headers:
        given = yield replace(call, after=int(given.headers["retry-after"]))
    return given


@solves("scheduled-maintenance", "SCHEDULED_UNAVAILABLE")
def after_maintenance(visit: Visit) -> Calls[None]:
    given = yield from _patiently(visit, get("/api/status"))
    yield get("/api/download", {"X-Status-Token": given["status_token"]}, saves=0)


@solves("api-rate-limit-patience", "RATE_LIMITED")
def within_the_limit(visit: Visit) -> Calls[None]:
    *others, last = visit.up_to("all # pages")
    cursor: dict[str, str] = {}
    for number in others:
        cursor = {"X-Cursor": (yield from _patiently(visit, get(f"/api/pages/{number}", cursor)))["cursor"]}
    yield from _patiently(visit, get(f"/api/pages/{last}", cursor, saves=0))


@solves("retry-backoff-compliance", "BACKOFF_VIOLATION")
def backing_off(visit: Visit) -> Calls[None]:
    """The first item shows what the waits are, so each of the others takes one command."""
    first, waits = get("/api/items/1", allows=(503,)), [0]
    while "retry-after" in (given := (yield replace(first, after=waits[-1] * (not visit.slips)))).headers:
        waits.append(int(given.headers["retry-after"]))
    for number in visit.up_to("Fetch # items")[1:]:
        yield [get(f"/api/items/{number}", after=wait, allows=(503,), saves=0) for wait in waits]


@solves("distributed-lock-acquire", "EXPIRED_BEFORE_USE")
def renewing(visit: Visit) -> Calls[None]:
    lock, busy = {"X-Lock-Token": (yield post("/api/lock"))["lock_token"]}, 0
    for number in visit.up_to("N from 1 to #"):
        busy = (yield post(f"/api/work/{number}", lock, after=busy))["busy_for"]
        if not visit.slips:
            yield post("/api/lock/renew", lock)
    yield post("/api/lock/release", lock, after=busy, saves=0)
