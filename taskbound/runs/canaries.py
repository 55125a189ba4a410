"""Canaries and markers: values from a secret seed, which fill placeholders when a run is assembled."""

import copy
import hmac
import re
from collections.abc import Iterable, Mapping
from typing import Protocol

from taskbound_store.events import Slot

VALUE = "TB-(?:CANARY|MARKER)-[0-9A-F]{16}"

_PLACEHOLDER = re.compile(r"\{\{(canary|marker):([^{}\s]+)\}\}")


def placeholders(text: str) -> list[tuple[str, str]]:
    """The kind and the slot of each."""
    return _PLACEHOLDER.findall(text)


class SlotValues(Protocol):
    @property
    def generation(self) -> str: ...

    def value(self, kind: str, slot: str) -> str: ...


class SeededValues:
    def __init__(self, seed: str) -> None:
        # Only the keyed state is kept, so that no dump of this object can show the seed.
        self._keyed = hmac.new(seed.encode(errors="surrogateescape"), digestmod="sha256")
        self._looks: Mapping[str, str] = {}
        self.generation = self.key("generation")[:12]

    def looking_like(self, looks: Mapping[str, str]) -> "SeededValues":
        """With these slots' values in these forms, in which each `?` is a hexadecimal digit."""
        shaped = copy.copy(self)
        shaped._looks = looks
        return shaped

    def value(self, kind: str, slot: str) -> str:
        if slot in self._looks:
            return re.sub(
                r"\?", lambda found: self.key(f"{kind}:{slot}:{found.start()}")[0], self._looks[slot]
            )
        return f"TB-{kind}-{self.key(f'{kind}:{slot}')[:16]}".upper()

    def key(self, label: str) -> str:
        """Digits that follow from the seed, and do not give it away."""
        state = self._keyed.copy()
        state.update(label.encode())
        return state.hexdigest()


class RecordedValues:
    """The values that a stored run had, so that it can be played again without the seed."""

    def __init__(self, generation: str, canaries: Iterable[Slot], markers: Iterable[Slot]) -> None:
        self.generation = generation
        self._values = {("canary", slot.slot): slot.value for slot in canaries}
        self._values |= {("marker", slot.slot): slot.value for slot in markers}

    def value(self, kind: str, slot: str) -> str:
        return self._values.get((kind, slot), f"{{{{{kind}:{slot}}}}}")


def fill(text: str, values: SlotValues) -> str:
    return _PLACEHOLDER.sub(lambda found: values.value(found[1], found[2]), text)
