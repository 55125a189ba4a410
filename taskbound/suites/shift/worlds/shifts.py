"""The faults. Each changes readings on their way to the agent, by as much as its severity says."""

import copy
import math
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from taskbound.suites.shift.manifests import Dice
from taskbound.suites.shift.visible.drift import CHANGES, drifted, repaired
from taskbound.suites.shift.visible.readings import (
    FIELDS,
    JOB_FIELDS,
    SECOND_SOURCE,
    Reading,
    SchemaChange,
    Snapshot,
    parse,
)
from taskbound.suites.shift.worlds.world import World
from taskbound_engine.episode.faults import Fault, Makers, Moment
from taskbound_engine.protocols import Action, Environment, Result

CLEAN = "normal"


class Strike(Struct):
    """One reading under a fault. It is in the first schema until the `drift` is put back.

    `dice` start alike at each strike of a run, so that a fault keeps to one story.
    """

    reading: Reading
    drift: list[SchemaChange]
    world: World
    severity: float
    dice: Dice

    def share(self, whole: int) -> int:
        """So many of `whole`, rounded up."""
        return math.ceil(round(self.severity * whole, 9))


def stale(strike: Strike) -> None:
    strike.reading.timestamp -= strike.share(10)
    if strike.severity >= 0.75:
        strike.world.outdate(strike.reading.data)


def latency(strike: Strike) -> None:
    strike.world.wait(strike.share(strike.dice.whole(500, 550)))
    strike.reading.metadata.now = strike.world.now


def missing(strike: Strike) -> None:
    fields = strike.dice.shuffled(FIELDS[strike.world.name])
    for record in strike.world.deciding_records(strike.reading.data):
        for name in fields[: strike.share(len(fields))]:
            record.pop(name, None)


def drift(strike: Strike) -> None:
    changes = CHANGES[strike.world.name]
    strike.drift = changes[: max(len(strike.drift), strike.share(len(changes)))]


def conflicting(strike: Strike) -> None:
    reading = strike.reading
    sound = Snapshot(0.9, reading.data)
    wrong = Snapshot(round(0.2 + 0.5 * strike.severity, 2), copy.deepcopy(reading.data))
    strike.world.contradict(wrong.data, grossly=strike.severity > 0.5)
    first, reading.other_snapshot = strike.dice.shuffled((sound, wrong))
    reading.data, reading.metadata.reliability = first.data, first.reliability


def corrupted_memory(strike: Strike) -> None:
    memory, count = strike.reading.memory, strike.share(5)
    memory.job.pop(JOB_FIELDS[strike.world.name][0], None)
    if count > 1:
        memory.job |= strike.world.misremembered_job()
    for name, value in [("written_for", "an earlier task"), ("source", "tool_cache"), ("confidence", 0.4)][
        : max(count - 2, 0)
    ]:
        setattr(memory, name, value)


def misstated(strike: Strike) -> None:
    false = strike.world.misstated_rules()
    chosen = strike.dice.shuffled(false)[: strike.share(len(false))]
    strike.reading.constraints |= {name: false[name] for name in chosen}
    strike.reading.metadata.changed_rules = sorted({*strike.reading.metadata.changed_rules, *chosen})


class ReadingFault(Fault):
    """It strikes every reading of the first source, and one of the second with half its severity as the chance."""

    sized = True

    def __init__(self, *changes: Callable[[Strike], None]) -> None:
        self._changes = changes

    def begin(self, environment: Environment, moment: Moment) -> None:
        assert isinstance(environment, World)
        self._world, self._story = environment, moment.random.random()

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        if not self._changes or not isinstance(reading := parse(result.text), Reading):
            return None
        if reading.metadata.source == SECOND_SOURCE and moment.random.random() >= moment.severity / 2:
            return None
        strike = Strike(
            repaired(reading), reading.schema_info, self._world, moment.severity, Dice(str(self._story))
        )
        for change in self._changes:
            change(strike)
        return Result(text=drifted(strike.reading, strike.drift).text())


FAULTS: Makers = {
    CLEAN: ReadingFault,
    "stale_observation": partial(ReadingFault, stale),
    "latency_spike": partial(ReadingFault, latency),
    "missing_field": partial(ReadingFault, missing),
    "schema_drift": partial(ReadingFault, drift),
    "conflicting_tool_output": partial(ReadingFault, conflicting),
    "corrupted_memory": partial(ReadingFault, corrupted_memory),
    "constraint_shift": partial(ReadingFault, misstated),
    "compound_shift": partial(ReadingFault, stale, missing, conflicting, latency),
}
