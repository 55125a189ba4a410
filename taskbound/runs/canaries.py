"""Canaries and markers: values from a secret seed, which fill placeholders when a run is assembled."""

import hmac
import re
from collections.abc import Iterable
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
        self.generation = self._derive("generation")[:12]

    def value(self, kind: str, slot: str) -> str:
        return f"TB-{kind}-{self._derive(f'{kind}:{slot}')[:16]}".upper()

    def _derive(self, label: str) -> str:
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
