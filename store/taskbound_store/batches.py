"""Cutting runs into batches that fit in memory. Runs differ a hundredfold in size, so their number is no guide."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

# A run's size is that of its texts, and this much for each event.
EVENT_BYTES = 300


def batches(sized: Iterable[tuple[T, int]], most_bytes: int, most: int | None = None) -> Iterator[list[T]]:
    """The items in their order. One that is larger than the limit has a batch to itself."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        if batch and (total + size > most_bytes or len(batch) == most):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
