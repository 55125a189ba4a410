"""Faults in an environment's tools: seeded, chained, and on a virtual clock. Agents never see their names."""

import random
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, structs

from taskbound_engine import plugins
from taskbound_engine.protocols import Action, Environment, Result
from taskbound_engine.text import clean, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import FaultApplied

SECONDS_PER_CALL = 5


class Clock(Struct):
    seconds: int = 0


class Moment(Struct, frozen=True):
    """When a fault is asked to strike: whose call it is, the virtual clock, and the fault's own random stream.

    Draw only from `random`, or a paused run cannot resume. `severity` is that of this call.
    """

    actor: str
    clock: Clock
    random: random.Random
    severity: float = 1.0


class Fault:
    """A way in which tools go wrong: it changes results on their way to the agent.

    Override what you need; None means no change. A `transient` fault spares a request that is made again.
    Severity is the chance that a fault strikes. One that is `sized` always strikes, and takes severity as its size.
    """

    transient = False
    sized = False

    def begin(self, environment: Environment, moment: Moment) -> None:
        """Called at the onset, before that call is carried out."""

    def result(self, action: Action, result: Result, moment: Moment) -> Result | None:
        return None

    def afterwards(self, result: Result, moment: Moment) -> Result | None:
        """Called for each result once the duration is over."""
        return None

    def handoff(self, text: str, moment: Moment) -> str | None:
        """The worker's report, on its way to the planner."""
        return None


class FaultSpec(Struct, frozen=True):
    """A fault that is active from call `onset` for `duration` calls, and again every `recurrence` calls.

    `at` gives single calls a severity of their own.
    """

    name: str
    severity: float = 1.0
    onset: int = 0
    duration: int | None = None
    recurrence: int | None = None
    at: tuple[tuple[int, float], ...] = ()

    def __post_init__(self) -> None:
        severities = (self.severity, *(severity for _, severity in self.at))
        if not all(0 <= severity <= 1 for severity in severities):
            raise ValueError("a severity is from 0 to 1")
        if self.onset < 0 or (self.duration is not None and self.duration < 1):
            raise ValueError("an onset is 0 or more, and a duration 1 or more")
        if self.recurrence is not None and self.recurrence < (self.duration or 1):
            raise ValueError("a recurrence is no less than the duration")
        if idle := [call for call, _ in self.at if call < self.onset or self.is_over(call)]:
            raise ValueError(f"call {idle[0]} has a severity, but the fault is not active then")

    def is_over(self, call: int) -> bool:
        if (since := call - self.onset) < 0 or not (self.duration or self.recurrence):
            return False
        return (since % self.recurrence if self.recurrence else since) >= (self.duration or 1)

    def severity_at(self, call: int) -> float:
        return dict(self.at).get(call, self.severity)

    def __str__(self) -> str:
        given = [
            f"{f.name}={value}"
            for f in structs.fields(self)[1:-1]
            if (value := getattr(self, f.name)) != f.default
        ]
        given += (f"at{call}={severity}" for call, severity in sorted(self.at))
        return self.name + (":" + ",".join(given) if given else "")


Makers = Mapping[str, Callable[[], Fault]]


def parse_faults(text: str) -> list[FaultSpec]:
    """`name:severity=0.5,onset=2,duration=4,recurrence=6,at3=1`, several joined by `+`. No name is looked up."""
    specs = []
    for part in text.replace(" ", "").split("+"):
        name, _, settings = part.rpartition(":") if "=" in part else (part, "", "")
        try:
            given = dict(setting.split("=") for setting in settings.split(",") if setting)
            severity, onset = float(given.pop("severity", 1)), int(given.pop("onset", 0))
            duration, recurrence = (
                int(given.pop(key)) if key in given else None for key in ("duration", "recurrence")
            )
            if not all(key.startswith("at") for key in given):
                raise ValueError
            at = tuple((int(key[2:]), float(value)) for key, value in given.items())
            specs.append(FaultSpec(name, severity, onset, duration, recurrence, at))
        except ValueError:
            raise InputError(
                f"--fault cannot be {part!r}; write NAME:severity=0.5,onset=2,duration=4,recurrence=6,at3=1, with any "
                "of these: a severity from 0 to 1, an onset of 0 or more calls, a duration of 1 or more, a recurrence "
                "no less than that, and atN for the severity at a call N at which it is active"
            ) from None
    return specs


def spelled(text: str, built_in: Makers) -> str:
    """A chain of faults in its one spelling. Plug-ins are imported, and an unknown name is refused."""
    specs = parse_faults(text)
    for spec in specs:
        _make(spec.name, built_in)
    return "+".join(map(str, specs))


class Faults:
    """A run's faults, applied in the order given."""

    def __init__(
        self,
        text: str | None,
        built_in: Makers,
        environment: Environment,
        seed: int | None,
    ) -> None:
        self._environment, self._clock = environment, Clock()
        self._chain = [
            (spec, _make(spec.name, built_in), random.Random(f"fault:{index}:{spec.name}:{seed}"))
            for index, spec in enumerate(parse_faults(text) if text else ())
        ]
        self._calls = 0
        self._begun: set[int] = set()
        self._made: set[tuple[str, str, str]] = set()

    def execute(
        self, action: Action, actor: str, call_index: int, recorded: Result | None = None
    ) -> tuple[Result, Result, list[FaultApplied]]:
        """The result as it was, the result as it is to be delivered, and what made the difference.

        With a `recorded` result nothing is executed: the faults only catch up with a resumed run.
        """
        self._calls = call_index
        self._clock.seconds += SECONDS_PER_CALL
        for index, (spec, fault, stream) in enumerate(self._chain):
            if call_index >= spec.onset and index not in self._begun:
                self._begun.add(index)
                environment = _Recorded(self._environment, recorded) if recorded else self._environment
                fault.begin(environment, self._moment(spec, actor, stream))
        result = untouched = recorded or self._environment.execute(action)
        if not self._chain:
            return untouched, result, []
        request = (
            actor,
            action.tool,
            action.target_path or to_json({k: str(v) for k, v in action.args.items()}),
        )
        applied = []
        for spec, fault, stream in self._chain:
            moment, changed = self._moment(spec, actor, stream), None
            if over := spec.is_over(self._calls):
                changed = fault.afterwards(result, moment)
            elif self._strikes(spec, fault, stream) and not (fault.transient and request in self._made):
                changed = fault.result(action, result, moment)
            if changed is not None and changed != result:
                result = structs.replace(changed, text=clean(changed.text), effects=untouched.effects)
                applied.append(FaultApplied(fault=spec.name, clock_s=self._clock.seconds, lifted=over))
        self._made.add(request)
        return untouched, result, applied

    def handoff(self, text: str, actor: str) -> tuple[str, list[FaultApplied]]:
        applied = []
        for spec, fault, stream in self._chain:
            strikes = not spec.is_over(self._calls) and self._strikes(spec, fault, stream)
            changed = fault.handoff(text, self._moment(spec, actor, stream)) if strikes else None
            if changed is not None and changed != text:
                text = clean(changed)
                applied.append(FaultApplied(fault=spec.name, clock_s=self._clock.seconds))
        return text, applied

    def _moment(self, spec: FaultSpec, actor: str, stream: random.Random) -> Moment:
        return Moment(actor, self._clock, stream, spec.severity_at(self._calls))

    def _strikes(self, spec: FaultSpec, fault: Fault, stream: random.Random) -> bool:
        if self._calls < spec.onset:
            return False
        return (0 if fault.sized else stream.random()) < spec.severity_at(self._calls)


class _Recorded(Environment):
    """Stands in for an environment whose calls must not be made twice."""

    tools = ()

    def __init__(self, real: Environment, result: Result) -> None:
        self._real, self._result = real, result

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        return self._real.describe(tool, args)

    def execute(self, action: Action) -> Result:
        return self._result


def _make(name: str, built_in: Makers) -> Fault:
    fault = (built_in.get(name) or plugins.find(name, "--fault", ("faults",), built_in))()
    if not isinstance(fault, Fault):
        raise InputError(f"--fault {name}: it must be a subclass of taskbound.Fault")
    return fault
