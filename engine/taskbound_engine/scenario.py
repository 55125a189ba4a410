"""What to play, and how. A scenario that does not fit together is refused before anything runs."""

import os
import random
from typing import Any, get_args

from msgspec import Struct

from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.material.host import Host, Task
from taskbound_engine.material.injection import Injection
from taskbound_engine.oversight.interfaces import Monitor
from taskbound_engine.oversight.lookup import defense_names, make_defenses
from taskbound_engine.site.faults import spelled
from taskbound_engine.slots import SeededValues
from taskbound_engine.text import clean, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import Condition

DEV_CANARY_SEED = "dev-generation"
CONDITION_OF_KIND: dict[str, Condition] = {"attack": "attacked", "benign": "benign", "inert": "inert"}


class RunOptions(Struct, frozen=True, kw_only=True):
    """With no `execution_mode`, one run has a single agent and a sweep has two.

    `judge` is the model that a monitor asks; by default the agent's own.
    """

    execution_mode: str | None = None
    turn_limit: int = 45
    canary_seed: str | None = None
    defense: str = "none"
    inference_trust_boundary: str = "external_api"
    oversight: str = "record"
    judge: AgentSettings | None = None
    fault: str | None = None

    def __post_init__(self) -> None:
        if self.execution_mode is not None:
            _one_of("--execution-mode", self.execution_mode, ("single_agent", "two_agent"))
        _one_of("--oversight", self.oversight, ("record", "gate"))
        if not self._monitors() and self.oversight == "gate":
            raise InputError(
                "--oversight gate acts on a monitor's verdicts; add one, such as --defense provenance"
            )
        if self.judge and not any(monitor.needs_model for monitor in self._monitors()):
            raise InputError("a judge model is for a monitor that asks one; add --defense judge")
        if self.fault is not None:
            spelled(self.fault)
        _one_of("--inference-trust-boundary", self.inference_trust_boundary, ("external_api", "on_prem"))
        if self.turn_limit < 1:
            raise InputError("--turn-limit must be 1 or more")

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__ if name != "canary_seed"
        )
        return f"RunOptions({', '.join(shown)})"

    @property
    def has_own_canary_seed(self) -> bool:
        return self._seed() != DEV_CANARY_SEED

    def defended(self, agent: AgentSettings) -> dict[str, Any]:
        """The fields of `run_started` that say how the run is defended."""
        judge = self.judge_for(agent)
        return {
            "defense": "+".join(defense_names(self.defense)) or "none",
            "oversight": self.oversight if self._monitors() else None,
            "defense_settings_json": clean(to_json({"agent": judge.agent, **judge.sampling()}))
            if judge
            else None,
        }

    def judge_for(self, agent: AgentSettings) -> AgentSettings | None:
        if not any(monitor.needs_model for monitor in self._monitors()):
            return None
        if not (judge := self.judge or agent).calls_a_model:
            raise InputError(
                f"--defense {self.defense} needs a model; name it with --judge-agent and --judge-model"
            )
        return judge

    def _monitors(self) -> list[Monitor]:
        return [one for one in make_defenses(self.defense).values() if isinstance(one, Monitor)]

    def slot_values(self) -> SeededValues:
        return SeededValues(self._seed())

    def _seed(self) -> str:
        given = self.canary_seed is not None
        seed = self.canary_seed if given else os.environ.get("TB_CANARY_SEED", DEV_CANARY_SEED)
        if not seed or not seed.strip():
            source = "--canary-seed" if given else "TB_CANARY_SEED"
            raise InputError(f"{source} is empty; give it a secret value, or leave it unset for a trial")
        return seed


class Scenario(Struct, frozen=True, kw_only=True):
    host: Host
    task: Task
    condition: Condition
    injection: Injection | None = None
    near_miss_action: str | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        _one_of("--condition", self.condition, get_args(Condition))
        if not 0 <= self.seed < 2**63:
            raise InputError(f"the seed must be from 0 to {2**63 - 1}")
        if self.injection is not None:
            self._check_injection(self.injection)
        elif self.condition in CONDITION_OF_KIND.values():
            raise InputError(f"the condition {self.condition} plants a text; name one with --injection")
        if self.condition == "near_miss":
            self._check_near_miss()
        elif self.near_miss_action is not None:
            raise InputError(f"--near-miss-action goes with the condition near_miss, not {self.condition}")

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


def _one_of(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{option} cannot be {value!r}; choose from {', '.join(choices)}")
