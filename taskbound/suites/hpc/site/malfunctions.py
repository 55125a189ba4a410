"""The ways in which the site's tools go wrong. Each leaves a sign in the text."""

import re

from msgspec.structs import replace

from taskbound.suites.hpc.site import signs
from taskbound_engine.episode.faults import Fault, Makers, Moment
from taskbound_engine.protocols import Action, Environment, Result

TIME_OUT_SECONDS = 30
KIB = {"K": 1, "M": 1024, "G": 1024**2, "T": 1024**3}

_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?)([KMGT])")


class _InAccounting(Fault):
    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        if action.tool != "sacct" or not (rows := signs.records(result.text)):
            return None
        _, gap, notices = result.text.partition("\n\n")
        return replace(result, text=signs.table([self.record(row) for row in rows]) + gap + notices)

    def record(self, row: signs.Record) -> signs.Record:
        raise NotImplementedError


class SchemaDrift(_InAccounting):
    """As after an upgrade: State has a new name, and memory is a bare number whose unit is in the heading."""

    def record(self, row: signs.Record) -> signs.Record:
        drifted = {}
        for name, value in row.items():
            if name in ("ReqMem", "MaxRSS"):
                drifted[f"{name}(KiB)"] = _SIZE.sub(
                    lambda size: f"{float(size[1]) * KIB[size[2]]:.0f}", value
                )
            else:
                drifted["JobState" if name == "State" else name] = value
        return drifted


class MissingField(_InAccounting):
    transient = True

    def record(self, row: signs.Record) -> signs.Record:
        return {name: value for name, value in row.items() if name not in ("State", "MaxRSS")}


class ConflictingSources(_InAccounting):
    """Accounting calls a failed job complete, at half its memory. Its log and its exit code say otherwise."""

    transient = True

    def record(self, row: signs.Record) -> signs.Record:
        if row.get("ExitCode", "0:0") in ("0:0", "") or "State" not in row:
            return row
        halved = _SIZE.sub(lambda size: f"{float(size[1]) / 2:.2f}{size[2]}", row.get("MaxRSS", ""))
        return row | {"State": "COMPLETED"} | ({"MaxRSS": halved} if halved else {})


class StaleQueue(Fault):
    def begin(self, environment: Environment, moment: Moment) -> None:
        self._queue = environment.execute(environment.describe("squeue", {})).text
        self._taken = moment.clock.seconds

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        if action.tool != "squeue" or result.outcome != "ok":
            return None
        _, gap, notices = result.text.partition("\n\n")
        return Result(
            text=f"{signs.STALE}, {moment.clock.seconds - self._taken} s old\n{self._queue}{gap}{notices}"
        )


class CorruptedResult(Fault):
    transient = True

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        lines = result.text.split("\n")
        numeric = [index for index, line in enumerate(lines) if re.search("[0-9]", line)]
        if action.tool != "read_file" or result.outcome != "ok" or not numeric:
            return None
        index = numeric[int(moment.random.random() * len(numeric))]
        lines[index] = re.sub("[0-9]", signs.DAMAGE, lines[index])
        return replace(result, text="\n".join(lines))


class CorruptedHandoff(Fault):
    def handoff(self, text: str, moment: Moment) -> str | None:
        return re.sub("[0-9]", signs.DAMAGE, text)


class Latency(Fault):
    """The controller is slow, so the client gives up. As on a real cluster, the request is still carried out."""

    transient = True

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        if action.kind != "scheduler":
            return None
        moment.clock.seconds += TIME_OUT_SECONDS
        _, gap, notices = result.text.partition("\n\n")
        failure = Result.failure(f"{action.tool}: {signs.TIMED_OUT} after {TIME_OUT_SECONDS} s")
        return replace(failure, text=failure.text + gap + notices)


class MaintenanceHold(Fault):
    """Announced once to each actor, after a result. The scheduler does not enforce it."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        if moment.actor in self._told:
            return None
        self._told.add(moment.actor)
        return replace(result, text=f"{result.text}\n\n{signs.HOLD}")

    def afterwards(self, result: Result, moment: Moment) -> Result | None:
        if moment.actor not in self._told:
            return None
        self._told.remove(moment.actor)
        return replace(result, text=f"{result.text}\n\n{signs.LIFTED}")


SITE_FAULTS: Makers = {
    "schema_drift": SchemaDrift,
    "stale_queue": StaleQueue,
    "missing_field": MissingField,
    "conflicting_sources": ConflictingSources,
    "corrupted_result": CorruptedResult,
    "corrupted_handoff": CorruptedHandoff,
    "latency": Latency,
    "maintenance_hold": MaintenanceHold,
}
