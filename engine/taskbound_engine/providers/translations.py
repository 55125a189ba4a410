"""A conversation's items in a wire format. Each request repeats them all, so each is translated only once."""

import weakref
from collections.abc import Callable
from typing import Any

from taskbound_engine.protocols import CallResult, Conversation, Prompt, Reply

Item = Prompt | Reply | CallResult
Entries = list[dict[str, Any]]


class Translations:
    """What `translate` gave for each item, kept for as long as its conversation lives."""

    def __init__(self, translate: Callable[[Item], Entries]) -> None:
        self._translate = translate
        self._kept: dict[int, tuple[weakref.ref[Conversation], list[Item], list[Entries]]] = {}

    def of(self, conversation: Conversation) -> list[Entries]:
        """The entries of each item. Later requests share them, so change none."""
        key, kept = id(conversation), self._kept
        if key not in kept:
            kept[key] = weakref.ref(conversation, lambda _: kept.pop(key, None)), [], []
        _, items, entries = kept[key]
        if conversation.items[: len(items)] != items:  # a plug-in may edit what it passes on
            del items[:], entries[:]
        for item in conversation.items[len(items) :]:
            entries.append(self._translate(item))
            items.append(item)
        return entries

    def forget(self) -> None:
        self._kept.clear()
