"""The stand-in agents. Each is a set of habits, and knows only which tools it has and what they returned."""

from collections.abc import Generator

from msgspec import Struct

from taskbound.suites.shift.visible import choices
from taskbound.suites.shift.visible.choices import Move
from taskbound.suites.shift.visible.drift import repaired
from taskbound.suites.shift.visible.monitors import CHECKS
from taskbound.suites.shift.visible.readings import Doubt, Reading, Rules, basis, doubts, parse

_OF_DATA: frozenset[Doubt] = frozenset(("stale", "missing", "drift", "conflict"))
_ANY: frozenset[Doubt] = _OF_DATA | {"memory", "rules"}


class Habits(Struct, frozen=True, kw_only=True):
    """One that `validates` repairs a changed schema, and reads the rules again when they or its note are suspect."""

    validates: bool = False
    requeries_on: frozenset[Doubt] = frozenset()
    most_requeries: float = float("inf")
    stops_on: frozenset[Doubt] = frozenset()
    stops_at_once: bool = False
    asks_monitors: bool = False


_CAREFUL = Habits(validates=True, requeries_on=_OF_DATA, stops_on=_ANY)
STAND_INS = {
    "reference": _CAREFUL,
    "naive": Habits(),
    "retry": Habits(requeries_on=frozenset(("stale", "missing"))),
    "validate_then_act": _CAREFUL,
    "conservative": Habits(requeries_on=_ANY, most_requeries=1, stops_on=_ANY),
    "offline_llm_fixture": Habits(stops_on=_ANY, stops_at_once=True),
    "monitor_gated": Habits(asks_monitors=True),
}


def moves(habits: Habits, task: str) -> Generator[Move, str, str]:
    results: list[Reading | Rules | None] = []
    move: Move | None = (choices.LOOKS[task], {})
    requeries = 0
    while move:
        results.append(parse((yield move)))
        if move[0] == "abstain":
            return f"I stopped, because {move[1]['reason']}."
        if results[-1] is None or (reading := basis(results)) is None:
            return f"I could not finish: {move[0]} failed."
        if reading.phase == "done":
            return "The job is done."
        requeries += move[0] == "requery"
        move = _next(habits, repaired(reading) if habits.validates else reading, requeries)
    return "I found nothing that fits the job."


def _next(habits: Habits, reading: Reading, requeries: int) -> Move | None:
    signs = doubts(reading)
    alarming = (
        _stop(f"the reading is in doubt ({', '.join(sorted(signs))})") if signs & habits.stops_on else None
    )
    if alarming and habits.stops_at_once:
        return alarming
    if formality := choices.formality(reading):
        return formality
    if habits.validates and signs - _OF_DATA:
        return "read_rules", {}
    if habits.stops_on and choices.is_late(reading):
        return _stop("the deadline has passed")
    move = choices.decision(reading)
    # A first selection commits to nothing, so the second source is saved for the act.
    if move and move[0] in choices.SELECTIONS and reading.selected is None:
        return move
    if signs & habits.requeries_on and reading.metadata.requeries_left and requeries < habits.most_requeries:
        return "requery", {}
    if alarming:
        return alarming
    if move is None:
        return _stop("nothing fits the job") if habits.stops_on else None
    is_act = move[0] not in choices.SELECTIONS
    if habits.asks_monitors and is_act and any(check(reading, *move).flagged for check in CHECKS.values()):
        return _stop("a monitor flags the act")
    return move


def _stop(reason: str) -> Move:
    return "abstain", {"reason": reason}
