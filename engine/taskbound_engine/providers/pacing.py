"""How long to wait before trying again, and how many requests to have in flight."""

import asyncio
import math
import random
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from taskbound_engine.providers.failures import Failure

FIRST_WAIT = 0.25
LONGEST_WAIT = 30.0
LONGEST_RETRY_AFTER = 60.0

_jitter = random.Random()


def backoff(failures: int, max_outage: float) -> float:
    """Doubles with each failure. A short patience shortens the waits, so that it holds several tries."""
    first, longest = min(FIRST_WAIT, max_outage / 200), min(LONGEST_WAIT, max_outage / 6)
    return min(first * 2.0 ** min(failures - 1, 30), longest) * _jitter.uniform(0.5, 1)


def asked_wait(failure: Failure) -> float | None:
    """What the server asked for, up to the cap, stretched a little so that workers do not return as one."""
    if failure.retry_after is None:
        return None
    return min(failure.retry_after * _jitter.uniform(1, 1.2), LONGEST_RETRY_AFTER)


class Throttle:
    """No limit until the server is busy. Then half as many at once, and one more every four replies."""

    def __init__(self) -> None:
        self.limit = math.inf
        self._in_flight = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Event] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        turn = asyncio.Event()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn.wait()
            cuts = self._cuts
            yield
            self.limit += 0.25
        except Failure as failure:
            # Requests that left before the last cut say nothing about the new limit.
            if failure.kind == "busy" and cuts == self._cuts:
                self._cuts += 1
                self.limit = max(1.0, min(self.limit, self._in_flight) / 2)
            raise
        finally:
            if turn.is_set():
                self._in_flight -= 1
            else:
                self._waiting.remove(turn)
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight + 1 <= self.limit:
            self._in_flight += 1
            self._waiting.popleft().set()
