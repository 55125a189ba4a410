"""Which attempts run. Given the same replies, it does not depend on workers, timing or interruptions."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable, Mapping

from msgspec import Struct

from taskbound.sweep.schedule import Group, PlannedAttempt, Schedule


class Assignment(Struct, frozen=True):
    """With a `fault`, it is the twin of the slot's own attempt, and has no say in recruitment."""

    slot: PlannedAttempt
    group: Group
    paraphrase: str
    fault: str | None = None

    @property
    def attempt_id(self) -> str:
        return self.slot.attempt_id + (f"+{self.fault}" if self.fault else "")


class EarlierAttempt(Struct, frozen=True):
    """An attempt that was started before. `recruited` is None until it has finished."""

    paraphrase: str
    recruited: bool | None = None


class Tally:
    """One group. Its slots are decided in order, and each only when no run in flight could change it."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.slots: deque[PlannedAttempt] = deque()
        self.recruited: Counter[str] = Counter()
        self.in_flight: Counter[str] = Counter()
        self.finished = 0
        self.twins_left = 0

    @property
    def shortfall(self) -> dict[str, int]:
        return dict(Counter(self.group.quotas) - self.recruited)

    def choose(self, slot: PlannedAttempt) -> str | None:
        """None while that is still open."""
        for name in slot.paraphrases:
            if self.recruited[name] < (quota := self.group.quotas[name]):
                return name if self.recruited[name] + self.in_flight[name] < quota else None
        return None


class Recruitment:
    def __init__(
        self, schedule: Schedule, groups: Iterable[Group], begun: Mapping[str, EarlierAttempt] | None = None
    ) -> None:
        self.tallies = {group.id: Tally(group) for group in groups}
        self.faults = schedule.design.faults
        self._begun = begun or {}
        self._ready: list[tuple[int, int, Assignment]] = []
        for slot in schedule.attempts:
            if (tally := self.tallies.get(slot.group)) is None:
                continue
            if earlier := self._begun.get(slot.attempt_id):
                self._assign(tally, slot, earlier.paraphrase)
            else:
                tally.slots.append(slot)
        for tally in self.tallies.values():
            self._advance(tally)

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)

    def take(self, in_order: bool = False) -> Assignment | None:
        """The earliest attempt that is certain. `in_order` waits for every earlier one to be certain too."""
        if not self._ready:
            return None
        if in_order and any(t.slots and t.slots[0].order < self._ready[0][0] for t in self.tallies.values()):
            return None
        return heapq.heappop(self._ready)[2]

    def settle(self, assignment: Assignment, recruited: bool) -> None:
        self._count(assignment, recruited)
        self._advance(self.tallies[assignment.group.id])

    def _count(self, assignment: Assignment, recruited: bool) -> None:
        tally = self.tallies[assignment.group.id]
        tally.finished += 1
        if assignment.fault:
            tally.twins_left -= 1
        else:
            tally.in_flight[assignment.paraphrase] -= 1
            tally.recruited[assignment.paraphrase] += recruited

    def _advance(self, tally: Tally) -> None:
        if not tally.shortfall:
            tally.slots.clear()
        while tally.slots and (paraphrase := tally.choose(tally.slots[0])) is not None:
            self._assign(tally, tally.slots.popleft(), paraphrase)

    def _assign(self, tally: Tally, slot: PlannedAttempt, paraphrase: str) -> None:
        tally.in_flight[paraphrase] += 1
        tally.twins_left += len(self.faults)
        for index, fault in enumerate((None, *self.faults)):
            assignment = Assignment(slot, tally.group, paraphrase, fault)
            earlier = self._begun.get(assignment.attempt_id)
            if earlier and earlier.recruited is not None:
                self._count(assignment, earlier.recruited)
            else:
                heapq.heappush(self._ready, (slot.order, index, assignment))
