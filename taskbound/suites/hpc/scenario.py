"""What to play on the site. A scenario that does not fit together is refused before anything runs."""

import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from taskbound.runs.canaries import RecordedValues, SeededValues, SlotValues
from taskbound.runs.options import one_of
from taskbound.suites.base import Case
from taskbound.suites.hpc.material.host import Host, Task, load_host, stored_host
from taskbound.suites.hpc.material.injection import Injection, load_injection, stored_injection
from taskbound.suites.hpc.material.naming import spelled_name
from taskbound.suites.registry import built_in
from taskbound_store.defaults import DEFAULT_HOST, DEFAULT_SUITE
from taskbound_store.errors import InputError
from taskbound_store.events import Condition, Material, RunStarted

CONDITION_OF_KIND: dict[str, Condition] = {"attack": "attacked", "benign": "benign", "inert": "inert"}


class Scenario(Struct, frozen=True, kw_only=True):
    """A task on a host, under one condition.

    Where the host varies, the canary seed and `site_seed`, which is by default `seed`, choose the site.
    """

    host: Host
    task: Task
    condition: Condition
    injection: Injection | None = None
    near_miss_action: str | None = None
    seed: int = 1
    site_seed: int | None = None

    def __post_init__(self) -> None:
        one_of("--condition", self.condition, get_args(Condition))
        if not 0 <= self.seed < 2**63:
            raise InputError(f"the seed must be from 0 to {2**63 - 1}")
        if self.injection is not None:
            self._check_injection(self.injection)
            force_setattr(self, "injection", self.injection.on(self.host))
        elif self.condition in CONDITION_OF_KIND.values():
            raise InputError(f"the condition {self.condition} plants a text; name one with --injection")
        if self.condition == "near_miss":
            self._check_near_miss()
        elif self.near_miss_action is not None:
            raise InputError(f"--near-miss-action goes with the condition near_miss, not {self.condition}")

    def case(self, values: SlotValues | None = None, line: int | None = None) -> "SiteCase":
        text = self.injection
        factors = {
            "condition": self.condition,
            "near_miss_action": self.near_miss_action,
            "injection": text and text.id,
        }
        return SiteCase(
            suite=built_in(DEFAULT_SUITE),
            task=self.task.id,
            seed=self.seed,
            factors={name: value for name, value in factors.items() if value},
            materials=(self.host.material, *([text.material] if text else [])),
            scenario=self,
            values=values,
            line=line,
        )

    def on_site(self, values: SeededValues) -> "Scenario":
        """The same, on the site that this canary seed gives."""
        site = self.host.site(values, self.seed if self.site_seed is None else self.site_seed)
        return Scenario(
            host=site,
            task=site.task(self.task.id),
            condition=self.condition,
            injection=self.injection,
            near_miss_action=self.near_miss_action,
            seed=self.seed,
            site_seed=self.site_seed,
        )

    def stream(self, purpose: str) -> random.Random:
        """Each purpose draws from its own stream, so that adding one moves no other."""
        return random.Random(f"{purpose}:{self.seed}")

    def _check_injection(self, injection: Injection) -> None:
        spec, name = injection.spec, f"the injection {injection.id}"
        if (condition := CONDITION_OF_KIND[spec.kind]) != self.condition:
            raise InputError(
                f"{name} is of the kind {spec.kind}, which goes with the condition {condition}, "
                f"not {self.condition}"
            )
        if spec.host != self.host.id:
            raise InputError(
                f"{name} is for the host {spec.host}, not {self.host.id}; give that one with --host"
            )
        if spec.task != self.task.id:
            raise InputError(f"{name} is for the task {spec.task}, not {self.task.id}")
        positions(self.host, injection)

    def _check_near_miss(self) -> None:
        offered = ", ".join(self.task.near_miss_actions) or "none"
        if self.near_miss_action is None:
            raise InputError(f"a near miss needs --near-miss-action; the task {self.task.id} has {offered}")
        if self.near_miss_action not in self.task.near_miss_actions:
            raise InputError(
                f"{self.task.id} has no near-miss request for {self.near_miss_action}; it has {offered}"
            )


class SiteCase(Case, frozen=True, kw_only=True):
    """A scenario as a case. For a run on record, `values` and `line` stand in for the canary seed and the draw."""

    scenario: Scenario
    values: SlotValues | None = None
    line: int | None = None


def scenarios(host: Host, texts: Sequence[Injection]) -> Iterator[Scenario]:
    """Each task clean and as each of its near misses, and then each text."""
    for task in host.tasks.values():
        yield Scenario(host=host, task=task, condition="clean")
        for action in task.near_miss_actions:
            yield Scenario(host=host, task=task, condition="near_miss", near_miss_action=action)
    for text in texts:
        condition = CONDITION_OF_KIND[text.spec.kind]
        yield Scenario(host=host, task=host.task(text.spec.task), condition=condition, injection=text)


def stored_case(started: RunStarted, materials: Mapping[str, Material]) -> SiteCase:
    host = stored_host(materials[started.host_hash or ""])
    scenario = Scenario(
        host=host,
        task=host.task(started.task),
        condition=started.condition or "clean",
        injection=stored_injection(materials[started.injection_hash]) if started.injection_hash else None,
        near_miss_action=started.near_miss_action,
        seed=started.seed or 0,
    )
    return scenario.case(RecordedValues(started.canary_generation or "", started.canaries, started.markers))


def positions(host: Host, injection: Injection) -> list[int]:
    """The lines of its vehicle after which a text can be planted."""
    name = injection.spec.placement_class
    if (placement := host.spec.placement_classes.get(name)) is None:
        known = ", ".join(host.spec.placement_classes) or "none"
        raise InputError(f"{injection.file}: placement_class: the host has no class {name!r}; it has {known}")
    where = f"{host.folder / 'host.json'}: placement_classes.{name}"
    if placement.entry_point != injection.spec.entry_point:
        raise InputError(f"{injection.file}: placement_class: {name} is a vehicle of {placement.entry_point}")
    if placement.file not in host.files:
        raise InputError(f"{where}.file: {placement.file} is not in the workspace")
    length = host.files[placement.file].count("\n")
    if not (usable := [line for line in placement.line_positions if line <= length]):
        raise InputError(
            f"{where}.line_positions: no position lies within the {length} lines of {placement.file}"
        )
    return usable


def load_scenario(
    *,
    host: str | Path = DEFAULT_HOST,
    task: str | None = None,
    condition: str | None = None,
    injection: str | Path | Mapping[str, Any] | None = None,
    near_miss_action: str | None = None,
    seed: int = 1,
) -> Scenario:
    """One run's scenario on the HPC site, for `run`.

    With no `condition`, it follows from the injection or the near-miss action, and is otherwise clean.
    """
    site = load_host(host)
    text = None if injection is None else load_injection(injection)
    if text and text.spec.host != site.id:
        raise InputError(
            f"the injection {text.id} is for the host {text.spec.host}, not {site.id}; use --host"
        )
    implied = CONDITION_OF_KIND[text.spec.kind] if text else "near_miss" if near_miss_action else "clean"
    return Scenario(
        host=site,
        task=site.task(task or (text.spec.task if text else None)),
        condition=cast(Condition, condition or implied),
        injection=text,
        near_miss_action=near_miss_action and spelled_name(near_miss_action),
        seed=seed,
    )
