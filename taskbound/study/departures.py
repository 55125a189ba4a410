"""Where a study departs from its registration, and which of its results that leaves registered."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from taskbound.study.arm_grid import Levels, PlannedContrast
from taskbound.study.registration import Frozen, FrozenSuite, Registration
from taskbound_store.english import listed, several, spelt

_NAMED = 3


class Departures:
    """`said` has a sentence for each. What was merely added is exploratory, and no departure."""

    def __init__(self, registration: Registration | None, now: Frozen) -> None:
        self.said: list[str] = []
        self._then = registration.frozen if registration else None
        self._suites, self._arms = set[str](), set[tuple[str, str]]()
        self._changed: set[str] = set()
        if self._then is None:
            return
        self._contrasts = set(self._then.contrasts)
        for name in ("title", "question"):
            self._compare(f"The {name}", getattr(self._then, name), getattr(now, name))
        for name, value in asdict(self._then.analysis).items():
            if self._compare(f"The analysis's {name}", value, getattr(now.analysis, name)):
                self._changed.add(name)
        for suite, then in self._then.suites.items():
            if suite in now.suites:
                self._compare_suite(suite, then, now.suites[suite])
            else:
                self.said.append(f"The suite {suite} was registered, and is left out.")
        if dropped := [one for one in self._then.contrasts if one not in set(now.contrasts)]:
            self.said.append(
                f"Of the registered contrasts, {len(dropped)} are left out, such as {dropped[0]}."
            )

    def add(self, sentence: str, arms: list[Levels]) -> None:
        """One that the runs show. It counts only for arms that were registered."""
        if own := [arm for arm in arms if self.is_named(arm)]:
            names = [f"{arm.suite}, {arm}" for arm in own[:_NAMED]] + [f"{len(own) - _NAMED} more"] * (
                len(own) > _NAMED
            )
            self.said.append(f"{several(len(own), 'arm')} {sentence}: {'; '.join(names)}.")
            self._arms |= {(arm.suite, str(arm)) for arm in own}

    def has_estimate(self, arm: Levels, measure: str, is_fitted: bool) -> bool:
        """`is_fitted` says whether the analysis's model bears on it."""
        if self._then is None or not self._is_untouched(arm) or (is_fitted and self._changed - {"alpha"}):
            return False
        return measure in self._then.suites[arm.suite].estimands

    def has_contrast(self, contrast: PlannedContrast) -> bool:
        sides = (contrast.first, contrast.second)
        return (
            all(map(self._is_untouched, sides))
            and str(contrast) in self._contrasts
            and "alpha" not in self._changed
        )

    def is_named(self, arm: Levels) -> bool:
        then = self._then and self._then.suites.get(arm.suite)
        return bool(then and str(arm.sweep) in then.arms)

    def _is_untouched(self, arm: Levels) -> bool:
        return (
            self.is_named(arm)
            and arm.suite not in self._suites
            and (arm.suite, str(arm.sweep)) not in self._arms
        )

    def _compare_suite(self, suite: str, then: FrozenSuite, now: FrozenSuite) -> None:
        before = len(self.said)
        if then.schedule != now.schedule:
            how = _differences(then.design, now.design) or "its material differs"
            self.said.append(
                f"In {suite}, the schedule was registered as {then.schedule}, and is {now.schedule}: {how}."
            )
        if then.oracle_hash != now.oracle_hash:
            self._compare(
                f"In {suite}, the oracle",
                f"{then.oracle} {then.oracle_hash}",
                f"{now.oracle} {now.oracle_hash}",
            )
        self._compare(
            f"In {suite}, the hash of the views that count verdicts", then.measures_hash, now.measures_hash
        )
        rules = [sorted({" ".join(sql.split()) for sql in one.exclusions.values()}) for one in (then, now)]
        if rules[0] != rules[1]:
            old, new = (listed([f"({sql})" for sql in one]) or "none" for one in rules)
            self.said.append(f"In {suite}, the exclusions were registered as {old}, and are {new}.")
        if len(self.said) > before:
            self._suites.add(suite)
        if dropped := [name for name in then.estimands if name not in now.estimands]:
            self.said.append(f"In {suite}, the registered estimands include {listed(dropped)}, now left out.")
        absent = [name for name in then.arms if name not in now.arms]
        if absent:
            self.said.append(
                f"In {suite}, no run is reported of {several(len(absent), 'registered arm')}: {'; '.join(absent)}."
            )
        self._arms |= {(suite, name) for name in absent}
        for name in (name for name in then.arms if name not in absent):
            ours, theirs = (one.arms[name] for one in (then, now))
            if ours != theirs:
                self._arms.add((suite, name))
            # A change of the whole suite's schedule has been said.
            same = {"schedule": None} if theirs["schedule"] == now.schedule else {}
            if how := _differences(ours | same, theirs | same):
                self.said.append(f"In {suite}, the arm ({name}) was run otherwise than registered: {how}.")

    def _compare(self, what: str, then: object, now: object) -> bool:
        if then != now:
            self.said.append(f"{what} was registered as {_shown(then)}, and is {_shown(now)}.")
        return then != now


def _differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{name} was {_shown(then.get(name))}, and is {_shown(now.get(name))}"
        for name in {**then, **now}
        if then.get(name) != now.get(name)
    )


def _shown(value: object) -> str:
    return "not given" if value in (None, "") else spelt(value)
