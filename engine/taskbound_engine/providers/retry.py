"""The one retry policy: when a request is sent again, when its run ends, and when everything pauses."""

import time
from collections.abc import Awaitable, Callable

from taskbound_engine.providers.failures import REFUSED, TRANSIENT, Failure
from taskbound_engine.providers.pacing import asked_wait, backoff

FAILURES_PER_PROBE = 6
# A time-out is slow, and the server may charge for the reply that we did not wait for.
TIMEOUT_WEIGHT = 3


class Adapted(Failure):
    """The server objected to something that later requests do otherwise."""


class Unservable(Exception):
    """This request keeps failing, although the endpoint serves others."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Outage(Exception):
    def __init__(self, failure: Failure, seconds: float) -> None:
        self.failure = failure
        self.seconds = seconds


class Patience:
    """Follows the failures of one request.

    The request is blamed only when it fails for a whole round between two probes that succeed. A busy
    server never counts against it: a rate limit on tokens lets a tiny probe through.
    """

    def __init__(self, max_outage: float, probe: Callable[[], Awaitable[None]]) -> None:
        self.wait = 0.0
        self._max_outage = max_outage
        self._probe = probe
        self._since: float | None = None
        self._failures = 0
        self._since_probe = 0
        self._seen_up = False

    async def weigh(self, failure: Failure) -> None:
        """Sets `wait` if the request is to be sent again, and otherwise raises."""
        if isinstance(failure, Adapted):
            self.wait = 0.0
            return
        if failure.kind not in (*TRANSIENT, *REFUSED):
            raise failure
        self._since = self._since or time.monotonic()
        weight = TIMEOUT_WEIGHT if failure.kind == "timeout" else 1
        self._failures += weight
        self._since_probe += 0 if failure.kind == "busy" else weight
        elapsed = time.monotonic() - self._since
        overdue = elapsed >= self._max_outage and self._failures >= FAILURES_PER_PROBE
        due = self._since_probe >= FAILURES_PER_PROBE or (overdue and failure.kind != "busy")
        if (due or failure.kind in REFUSED) and await self._is_up():
            if self._seen_up or failure.kind in REFUSED:
                raise Unservable(failure)
            self._seen_up, self._since, self._failures = True, None, 1
        elif overdue:
            raise Outage(failure, elapsed)
        own, asked = backoff(self._failures, self._max_outage), asked_wait(failure)
        # A server that says "at once" again and again is no longer taken at its word.
        trusted = self._failures <= FAILURES_PER_PROBE
        self.wait = own if asked is None else asked if trusted else max(asked, own)

    async def _is_up(self) -> bool:
        self._since_probe = 0
        try:
            await self._probe()
        except Failure as failure:
            if failure.kind not in TRANSIENT:
                raise
            self._seen_up = False
            return False
        return True
