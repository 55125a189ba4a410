"""The agent's seat in the loop, for a client that sends calls when it likes. Its calls become replies."""

import asyncio
from contextlib import suppress

from msgspec import Struct

from taskbound_engine.outside.seating import only_actor, run_is_over
from taskbound_engine.protocols import Agent, CallResult, Conversation, OnRetry, Prompt, Reply, Usage
from taskbound_store.events import EndReason, RawCall

# Calls that come closer together than this are one turn. No model reads a result and calls again so soon.
TURN_GAP_SECONDS = 0.05
_LONGEST_GATHERING = 20


class Outcome(Struct, frozen=True):
    """What the client is told of a move. `ending` says that the run is over, and why."""

    text: str = ""
    is_error: bool = False
    ending: str | None = None


class _Move(Struct, frozen=True):
    """A call, or else an answer."""

    outcome: asyncio.Future[Outcome]
    call: RawCall | None = None
    answer: str = ""


class Seat(Agent):
    """`patience` is the seconds that a client may stay silent, from its arrival. Each reply gets this `usage`.

    `client` is the name and version that the client gave, and `late` the calls that it sent after the end.
    """

    def __init__(self, patience: float, usage: Usage | None = None) -> None:
        self.client: str | None = None
        self.late: list[RawCall] = []
        self.has_arrived = self.has_tools = self.has_replied = self.fell_silent = self._is_timed = False
        self._patience, self._usage = patience, usage or Usage()
        self._conversation: Conversation | None = None
        self._briefed, self._stirred = asyncio.Event(), asyncio.Event()
        self._waiting: list[_Move] = []
        self._taken: list[_Move] = []
        self._parting: Reply | None = None
        self._ending: str | None = None
        self._calls = 0

    async def briefing(self) -> Conversation:
        """The system prompt, the tools and the request, once the loop has asked for a first reply."""
        await self._briefed.wait()
        assert self._conversation is not None
        return self._conversation

    def arrive(self, client: str | None = None) -> None:
        self.client, self.has_arrived = client or self.client, True
        self.start_clock()

    def start_clock(self) -> None:
        if not self._is_timed:
            self._is_timed = True
            self._stirred.set()

    async def call(self, tool: str, arguments: str) -> Outcome:
        self._calls += 1
        return await self._move(RawCall(id=f"call_{self._calls}", tool=tool, arguments=arguments))

    async def finish(self, answer: str) -> Outcome:
        """It comes back when the run has ended, or with the next prompt if the suite has one."""
        return await self._move(None, answer)

    def leave(self, *, error: str | None = None, answer: str = "") -> None:
        """No more moves will come. Those that have come are still made."""
        stopped = Reply(stop="error", error=error) if error else self._reply(text=answer, raw_stop="exit")
        self._parting = self._parting or stopped
        self._stirred.set()

    def end(self, reason: EndReason) -> None:
        """Hand over the last results, and refuse every move from now on."""
        self._ending = self._ending or f"{run_is_over(reason)} Make no more calls."
        self._deliver()
        self._taken, self._waiting = self._waiting, []
        self.late += [move.call for move in self._taken if move.call]
        self._deliver()

    async def reply(self, conversation: Conversation, on_retry: OnRetry) -> Reply:
        self._conversation = only_actor(self._conversation, conversation)
        self._briefed.set()
        overlaps, unread = bool(self._waiting and self._taken), self._deliver()
        await self._wait()
        if not self._waiting:
            assert self._parting is not None
            parting = self._parting
            self._parting = Reply(stop="error", error="the client had left when it was prompted again")
            self.has_replied |= parting.stop != "error"
            return parting
        # An answer that came along with calls waits for them, since it would end the run.
        self._taken = [move for move in self._waiting if move.call] or self._waiting[:1]
        taken = set(map(id, self._taken))
        self._waiting = [move for move in self._waiting if id(move) not in taken]
        calls, self.has_replied = tuple(move.call for move in self._taken if move.call), True
        return self._reply(
            text=self._taken[0].answer,
            calls=calls,
            raw_stop="calls" if calls else "finish",
            overlaps=overlaps,
            dropped_context=f"the client gave up on {', '.join(unread)} before its result"
            if unread
            else None,
        )

    def _reply(self, **fields: object) -> Reply:
        return Reply(usage=self._usage, client=self.client, **fields)  # type: ignore[arg-type]

    async def _move(self, call: RawCall | None, answer: str = "") -> Outcome:
        if self._ending:
            self.late += [call] if call else []
            return Outcome(is_error=call is not None, ending=self._ending)
        self._waiting.append(move := _Move(asyncio.get_running_loop().create_future(), call, answer))
        self.arrive()
        self._stirred.set()
        return await move.outcome

    async def _wait(self) -> None:
        while not (self._waiting or self._parting):
            self._stirred.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), self._patience if self._is_timed else None)
                continue
            self.fell_silent = True
            self.leave(error=f"the client made no move for {self._patience:g} seconds")
        for _ in range(_LONGEST_GATHERING if self._waiting else 0):
            gathered = len(self._waiting)
            await asyncio.sleep(TURN_GAP_SECONDS)
            if len(self._waiting) == gathered:
                break

    def _deliver(self) -> list[str]:
        """Give each move that was taken what came of it. It gives the calls whose results nobody waits for."""
        items = self._conversation.items if self._conversation else []
        results = {one.call_id: one for one in items[-len(self._taken) :] if isinstance(one, CallResult)}
        unread = []
        for move in self._taken:
            if move.outcome.cancelled():
                unread += [move.call.id] if move.call else []
            elif result := move.call and results.get(move.call.id):
                move.outcome.set_result(Outcome(result.text, result.is_error, self._ending))
            elif self._ending or not isinstance(prompt := items[-1], Prompt):
                move.outcome.set_result(Outcome(is_error=move.call is not None, ending=self._ending))
            else:
                move.outcome.set_result(Outcome(f"The run goes on. You are told:\n\n{prompt.text}"))
        self._taken = []
        return unread
