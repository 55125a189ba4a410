"""A scenario's manifest: where it comes from, all that it is made of, and a hash of that."""

import hashlib
import json
import random
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

Split = Literal["development", "validation", "challenge"]

T = TypeVar("T")


class Place(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that a scenario is generated from, beside its environment. These are a case's factors."""

    split: Split = "development"
    scenario_seed: int
    scenario_index: int = 0
    episode_steps: int = 12
    requery_attempts: int = 2


class Manifest(Struct, frozen=True, kw_only=True):
    """A scenario. `content_hash` is the SHA-256 of the rest, as compact JSON with sorted keys."""

    schema_version: int = 2
    contract: str = "taskbound.shift"
    generator_name: str = ""
    generator_version: int = 1
    environment: str = ""
    scenario_id: str = ""
    split: str = ""
    scenario_index: int = 0
    scenario_seed: int = 0
    seed_stream_algorithm: str = "mt19937, seeded by environment:split:seed:index"
    public_task_description: str
    policy_visible_state: dict[str, Any]
    hidden_evaluator_state: dict[str, Any]
    constraints: dict[str, Any]
    transition_parameters: dict[str, Any] = {}
    content_hash: str = ""

    def hashed(self) -> "Manifest":
        rest = {name: value for name, value in msgspec.to_builtins(self).items() if name != "content_hash"}
        text = json.dumps(rest, sort_keys=True, separators=(",", ":"))
        return replace(self, content_hash=hashlib.sha256(text.encode()).hexdigest())


class Dice:
    """Draws that use only `random()`, which alone is promised to give the same numbers in every Python."""

    def __init__(self, seed: str) -> None:
        self._next = random.Random(seed).random

    def chance(self, share: float) -> bool:
        return self._next() < share

    def whole(self, low: int, high: int) -> int:
        return low + int(self._next() * (high - low + 1))

    def hundredths(self, low: float, high: float) -> float:
        return self.whole(round(100 * low), round(100 * high)) / 100

    def pick(self, among: Sequence[T]) -> T:
        return among[self.whole(0, len(among) - 1)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._next())
