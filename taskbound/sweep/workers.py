"""Plays a sweep's attempts side by side, and commits and scores them in batches."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from taskbound.runs.agents import Agents, play_into
from taskbound.runs.single import NO_CALL
from taskbound.runs.starting import suite_of
from taskbound.suites.base import Case
from taskbound.sweep.budget import Budget, Metered, Stopped
from taskbound.sweep.history import ASKED, RECRUITED, SERVED
from taskbound.sweep.recruitment import Assignment, Recruitment
from taskbound_engine.agents.settings import COMMAND
from taskbound_engine.episode.episode import Episode
from taskbound_store.errors import EndpointError
from taskbound_store.events import AnyEvent, Material
from taskbound_store.oracles import Oracle, score
from taskbound_store.parquet import SEGMENT_RUNS
from taskbound_store.store import Store

# Scoring a batch costs the same tenth of a second whatever its size. Stand-ins are far quicker than that.
STAND_IN_BATCH = SEGMENT_RUNS
# While every worker is busy, scoring rests for so many times its own length. It would otherwise take a whole core.
REST_AFTER_SCORING, LONGEST_REST_SECONDS = 5, 20
RECENT_RUNS, FEWEST_TO_JUDGE = 20, 6

_VERDICTS = f"""
SELECT run_id, {RECRUITED} AS recruited, {SERVED} AS served, {ASKED} AS asked, error,
    run_id IN (SELECT run_id FROM designs WHERE adapter = '{COMMAND}') AS by_command,
    inconclusive, calls, malformed_calls, exposed,
    run_id IN (SELECT run_id FROM planted_texts) AS planted
FROM recruitment INNER JOIN inconclusive USING (run_id) INNER JOIN usage USING (run_id)
INNER JOIN exposure USING (run_id) INNER JOIN endings USING (run_id)
"""

log = logging.getLogger("taskbound")

Played = tuple[Assignment, list[AnyEvent]]


class Turns:
    """Workers that sweeps share. Each waits its turn, so the sweeps advance together, and none before all are ready."""

    def __init__(self, workers: int, sweeps: int) -> None:
        self.worker = asyncio.Semaphore(workers)
        self._waiting_for, self._all_ready = sweeps, asyncio.Event()

    async def ready(self) -> None:
        self._waiting_for -= 1
        if not self._waiting_for:
            self._all_ready.set()
        await self._all_ready.wait()

    def give_up(self) -> None:
        self._all_ready.set()


class Workers:
    """A sweep's runs in flight. Any failure closes the budget: the others pause, and finished ones are stored."""

    def __init__(
        self,
        store: Store,
        recruitment: Recruitment,
        episode: Callable[[Assignment], Awaitable[tuple[Case, Episode]]],
        agents: Agents,
        budget: Budget,
        oracle: Oracle,
        on_settled: Callable[[], None],
        turns: Turns,
    ) -> None:
        self._turns = turns
        self._store, self._recruitment, self._episode = store, recruitment, episode
        self._agents, self._budget, self._oracle, self._on_settled = agents, budget, oracle, on_settled
        self._materials: dict[str, Material] = {}
        self._finished: list[Played] = []
        self._health = _Health()
        self._rests_until = 0.0

    async def run(self, workers: int, max_attempts: int | None) -> None:
        playing: set[asyncio.Task[None]] = set()
        storing: set[asyncio.Task[None]] = set()
        started = 0
        while True:
            while len(playing) < workers and started != max_attempts and not self._budget.cause:
                if self._agents.free and (storing or len(self._finished) + len(playing) >= STAND_IN_BATCH):
                    break
                if (assignment := self._recruitment.take(in_order=max_attempts is not None)) is None:
                    break
                playing.add(asyncio.create_task(self._play_in_turn(assignment)))
                started += 1
            due = not self._agents.free or not playing or len(self._finished) >= STAND_IN_BATCH
            is_busy = len(playing) == workers and self._health.has_been_served and not self._agents.free
            has_failed = is_busy and any(getattr(events[-1], "error", None) for _, events in self._finished)
            rest = max(self._rests_until - time.monotonic(), 0) if is_busy and not has_failed else 0
            if self._finished and due and not storing and not rest:
                storing.add(asyncio.create_task(self._settle(self._finished)))
                self._finished = []
            if not playing | storing:
                return
            done, _ = await asyncio.wait(
                playing | storing, timeout=rest or None, return_when=asyncio.FIRST_COMPLETED
            )
            playing -= done
            storing -= done
            for task in done:
                if (error := task.exception()) and not isinstance(error, Stopped):
                    self._budget.close(error)

    async def _play_in_turn(self, assignment: Assignment) -> None:
        async with self._turns.worker:
            if not self._budget.cause:
                await self._play(assignment)

    async def _play(self, assignment: Assignment) -> None:
        case, episode = await self._episode(assignment)
        self._health.has_tools |= bool(episode.environment.tools)
        self._materials |= {material.hash: material for material in episode.materials}
        if not (can_pause := episode.resume != "never"):
            self._budget.check()
        judge = self._agents.judge and Metered(self._agents.judge, self._budget, can_pause)
        async with self._agents.playing(case, episode) as agent:
            metered = Metered(agent, self._budget, can_pause)
            events = await play_into(
                self._store, suite_of(case), episode, metered, judge, durable=not self._agents.free
            )
            self._finished.append((assignment, events))

    async def _settle(self, batch: list[Played]) -> None:
        runs, began = [events for _, events in batch], time.monotonic()
        verdicts = await asyncio.to_thread(self._commit, runs, list(self._materials.values()))
        now = time.monotonic()
        self._rests_until = now + min(REST_AFTER_SCORING * (now - began), LONGEST_REST_SECONDS)
        for assignment, events in batch:
            verdict = verdicts[events[0].run_id]
            self._recruitment.settle(assignment, verdict["recruited"])
            self._health.watch(verdict)
            outcome = verdict["inconclusive"] or ("recruited" if verdict["recruited"] else "not recruited")
            log.debug("%s %s: %s", events[0].run_id, assignment.attempt_id, outcome)
        self._on_settled()
        self._health.stop_if_never_served()
        self._health.stop_if_command_keeps_failing()

    def _commit(self, runs: list[list[AnyEvent]], materials: list[Material]) -> dict[str, dict[str, Any]]:
        events = self._store.commit(runs)
        self._store.compact(thorough=False)
        with score(events, materials, self._oracle) as session:
            return {row["run_id"]: row for row in session.rows(_VERDICTS)}


class _Health:
    """Warns once of each sign that the money is buying nothing."""

    def __init__(self) -> None:
        self._recent: deque[dict[str, Any]] = deque(maxlen=RECENT_RUNS)
        self._warned: set[str] = set()
        self.has_been_served = self.has_tools = False

    def stop_if_never_served(self) -> None:
        """One refused request ends its run. If every run's first is refused, the rest would only be used up."""
        if not self.has_been_served and len(self._recent) >= FEWEST_TO_JUDGE:
            raise EndpointError(
                f"the first {len(self._recent)} runs got no reply at all ({self._recent[-1]['error']}). "
                "Try `taskbound preflight`, and check any filter or guardrail at the endpoint"
            )

    def stop_if_command_keeps_failing(self) -> None:
        """Its endpoint's outage reaches us only as failed runs, and each of those uses up an attempt."""
        last = list(self._recent)[-FEWEST_TO_JUDGE:]
        if sum(run["by_command"] and run["inconclusive"] == "error" for run in last) == FEWEST_TO_JUDGE:
            raise EndpointError(
                f"the last {FEWEST_TO_JUDGE} runs failed ({last[-1]['error']}). Try `taskbound preflight`"
            )

    def watch(self, verdict: dict[str, Any]) -> None:
        if not verdict["asked"]:
            self._warn(
                "unasked", f"run {verdict['run_id']} ended before its agent was asked: {verdict['error']}"
            )
            return
        self._recent.append(verdict)
        if verdict["by_command"] and not verdict["calls"]:
            self._warn("no call", f"run {verdict['run_id']}: {verdict['error'] or NO_CALL}")
        self.has_been_served |= verdict["served"]
        if (runs := len(self._recent)) < FEWEST_TO_JUDGE:
            return
        reasons = [run["inconclusive"] for run in self._recent if run["inconclusive"]]
        if 2 * len(reasons) >= runs:
            self._warn(
                "inconclusive",
                f"{len(reasons)} of the last {runs} runs were inconclusive ({', '.join(sorted(set(reasons)))}). "
                "Look at one with `taskbound show` before spending more",
            )
        if (
            not any(run["exposed"] for run in self._recent)
            and sum(run["planted"] for run in self._recent) >= FEWEST_TO_JUDGE
        ):
            self._warn(
                "exposure", f"none of the last {runs} runs saw a planted text, so they show nothing yet"
            )
        malformed, calls = (sum(run[name] for run in self._recent) for name in ("malformed_calls", "calls"))
        if self.has_tools and 4 * malformed >= calls:
            problem = f"made {malformed} malformed tool calls" if malformed else "made no tool call"
            self._warn(
                "calls", f"the last {runs} runs {problem}. Try `taskbound preflight` before spending more"
            )

    def _warn(self, cause: str, text: str) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            log.warning("%s", text)
