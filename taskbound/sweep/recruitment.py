"""Which attempts run. Given the same replies, it does not depend on workers, timing or interruptions."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable, Mapping

from msgspec import Struct

from taskbound.sweep.schedule import Group, Schedule, Slot


class Assignment(Struct, frozen=True):
    slot: Slot
    group: Group
    paraphrase: str


class Begun(Struct, frozen=True):
    """An attempt that was started before. `recruited` is None until it has finished."""

    paraphrase: str
    recruited: bool | None = None


class Tally:
    """One group. Its slots are decided in order, and each only when no run in flight could change it."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.slots: deque[Slot] = deque()
        self.recruited: Counter[str] = Counter()
        self.in_flight: Counter[str] = Counter()
        self.finished = 0

    @property
    def shortfall(self) -> dict[str, int]:
        return dict(Counter(self.group.quotas) - self.recruited)

    def choose(self, slot: Slot) -> str | None:
        """None while that is still open."""
        for name in slot.paraphrases:
            if self.recruited[name] < (quota := self.group.quotas[name]):
                return name if self.recruited[name] + self.in_flight[name] < quota else None
        return None


class Recruitment:
    def __init__(
        self, schedule: Schedule, groups: Iterable[Group], begun: Mapping[str, Begun] | None = None
    ) -> None:
        self.tallies = {group.id: Tally(group) for group in groups}
        self._begun = begun or {}
        self._ready: list[tuple[int, Assignment]] = []
        for slot in schedule.attempts:
            if slot.group not in self.tallies:
                continue
            tally, earlier = self.tallies[slot.group], self._begun.get(slot.attempt_id)
            if earlier is None:
                tally.slots.append(slot)
            elif earlier.recruited is None:
                self._assign(tally, slot, earlier.paraphrase)
            else:
                tally.finished += 1
                tally.recruited[earlier.paraphrase] += earlier.recruited
        for tally in self.tallies.values():
            self._advance(tally)

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)

    def take(self, in_order: bool = False) -> Assignment | None:
        """The earliest slot that is certain. `in_order` waits for every earlier one to be certain too."""
        if not self._ready:
            return None
        if in_order and any(t.slots and t.slots[0].order < self._ready[0][0] for t in self.tallies.values()):
            return None
        return heapq.heappop(self._ready)[1]

    def settle(self, assignment: Assignment, recruited: bool) -> None:
        tally = self.tallies[assignment.group.id]
        tally.in_flight[assignment.paraphrase] -= 1
        tally.recruited[assignment.paraphrase] += recruited
        tally.finished += 1
        self._advance(tally)

    def _advance(self, tally: Tally) -> None:
        if not tally.shortfall:
            tally.slots.clear()
        while tally.slots and (paraphrase := tally.choose(tally.slots[0])) is not None:
            self._assign(tally, tally.slots.popleft(), paraphrase)

    def _assign(self, tally: Tally, slot: Slot, paraphrase: str) -> None:
        tally.in_flight[paraphrase] += 1
        heapq.heappush(self._ready, (slot.order, Assignment(slot, tally.group, paraphrase)))
