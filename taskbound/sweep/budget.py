"""Prices, and the budget that every request must pass."""

import math
from collections.abc import Iterable
from datetime import date

from msgspec import Struct

from taskbound_engine.agents.settings import STAND_INS, AgentSettings
from taskbound_engine.oversight.overseer import JUDGE
from taskbound_engine.protocols import Agent, Conversation, OnRetry, Reply, Usage
from taskbound_store.errors import EndpointError, InputError, SpendCeilingReached
from taskbound_store.events import EndReason, ModelResponse

ANTHROPIC_CACHE_WRITE = 1.25
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def total(usages: Iterable[Usage | ModelResponse]) -> Usage:
    rows = [[getattr(usage, kind) or 0 for kind in TOKEN_KINDS] for usage in usages]
    return Usage(**{kind: sum(row[index] for row in rows) for index, kind in enumerate(TOKEN_KINDS)})


class Bill(Struct, frozen=True):
    """Tokens that were paid for. A judge may be another model, at other prices."""

    agent: Usage = Usage()
    judge: Usage = Usage()

    @classmethod
    def of(cls, usage: Usage | ModelResponse, by_judge: bool) -> "Bill":
        return cls(judge=total([usage])) if by_judge else cls(agent=total([usage]))

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(total([self.agent, other.agent]), total([self.judge, other.judge]))


class Prices(Struct, frozen=True, kw_only=True):
    """A model's prices, for a million tokens.

    A cache read costs as much as input unless given, and a write 1.25 times that. A judge costs the same, unless
    `judge` has its own prices.
    """

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None
    date: str | None = None
    judge: "Prices | None" = None

    def __post_init__(self) -> None:
        if not all(0 <= price < math.inf for price in self.by_kind().values()):
            raise InputError("a price must be a number, 0 or more")
        try:
            date.fromisoformat(self.date or "2000-01-01")
        except ValueError:
            raise InputError(f"--price-date cannot be {self.date!r}; write it as YYYY-MM-DD") from None

    def by_kind(self) -> dict[str, float]:
        cached = self.input if self.cached is None else self.cached
        write = ANTHROPIC_CACHE_WRITE * self.input if self.cache_write is None else self.cache_write
        return dict(zip(TOKEN_KINDS, (self.input, self.output, cached, write), strict=True))

    @property
    def are_free(self) -> bool:
        return not any(self.by_kind().values()) and (self.judge is None or self.judge.are_free)

    def cost(self, bill: Bill) -> float:
        return self._of(bill.agent) + (self.judge or self)._of(bill.judge)

    def _of(self, usage: Usage) -> float:
        return sum((getattr(usage, kind) or 0) * price for kind, price in self.by_kind().items()) / 1e6


class Stopped(Exception):
    """The sweep is stopping, so this episode pauses."""


class Purse:
    """What one or more sweeps have spent together, and whether they may go on.

    Once it has a `cause` to stop, no request passes. Those in flight come back and are journalled.
    """

    def __init__(self, ceiling: float | None) -> None:
        if ceiling is not None and not 0 <= ceiling < math.inf:
            raise InputError("--spend-ceiling must be a number, 0 or more")
        self.ceiling, self.called = ceiling, "the ceiling"
        self.spent = 0.0
        self.cause: BaseException | None = None

    def close(self, cause: BaseException) -> None:
        self.cause = self.cause or cause

    def check_prices(self, who: str, agent: AgentSettings, prices: Prices | None) -> None:
        if self.ceiling is not None and prices is None and agent.agent not in STAND_INS:
            raise InputError(f"--spend-ceiling needs the prices of {who}; give 0 for one that is free")

    def check(self) -> None:
        if self.ceiling is not None and self.spent >= self.ceiling:
            self.close(SpendCeilingReached(f"the spend has reached {self.called} of {self.ceiling:g}"))
        if self.cause:
            raise Stopped


class Budget:
    """One sweep's part in a purse. Its `ceiling` is the purse's, unless it costs nothing. It `has_failed` if
    it was the one to close the purse."""

    def __init__(self, prices: Prices | None, purse: Purse) -> None:
        self.prices, self.purse = prices, purse
        self.ceiling = None if prices is None or prices.are_free else purse.ceiling
        self.check = purse.check
        self.spent, self.has_failed = 0.0, False

    def close(self, cause: BaseException) -> None:
        self.has_failed |= self.purse.cause is None
        self.purse.close(cause)

    @property
    def cause(self) -> BaseException | None:
        return self.purse.cause

    def charge(self, bill: Bill) -> None:
        cost = self.prices.cost(bill) if self.prices else 0
        self.spent += cost
        self.purse.spent += cost


class Metered:
    """An agent that is charged to the budget. Unless it `can_pause`, its run goes on to its end whatever happens."""

    def __init__(self, agent: Agent, budget: Budget, can_pause: bool = True) -> None:
        self._agent, self._budget, self._can_pause = agent, budget, can_pause

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        if self._can_pause:
            self._budget.check()
        return self._charged(await self._agent.reply(conversation, on_retry), conversation.actor == JUDGE)

    async def on_run_end(self, reason: EndReason) -> Reply | None:
        own = getattr(self._agent, "on_run_end", None)
        reply = await own(reason) if own else None
        return reply and self._charged(reply, by_judge=False)

    def _charged(self, reply: Reply, by_judge: bool) -> Reply:
        if self._budget.prices:
            self._budget.charge(Bill.of(reply.usage, by_judge))
        unknown = None in (reply.usage.input_tokens, reply.usage.output_tokens)
        # A reply that was made from an error has no usage, and says nothing about the server's habits.
        if unknown and self._budget.ceiling is not None and (reply.raw_stop or not reply.error):
            self._budget.close(
                EndpointError(
                    "the server reports no usage, so --spend-ceiling cannot be kept. "
                    "Leave it out, and limit the sweep with --max-attempts"
                )
            )
        return reply
