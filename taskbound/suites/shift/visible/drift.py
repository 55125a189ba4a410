"""Schema drift: seven changes to a reading's records, and undoing them by its `schema_info`."""

import copy
from collections.abc import Sequence

from taskbound.suites.shift.visible.readings import SCHEMA_VERSION, Reading, Record, SchemaChange, records


def _changes(
    number: str, unit: str, factor: int, renamed: str, name: str, removed: str
) -> list[SchemaChange]:
    return [
        SchemaChange("addition", "replica"),
        SchemaChange("widening", number, to="float"),
        SchemaChange("renaming", renamed, to=name),
        SchemaChange("nesting", name, to="details"),
        SchemaChange("new_units", number, to=unit, factor=factor),
        SchemaChange("removal", removed),
        SchemaChange("breaking_type", number, to="text"),
    ]


CHANGES = {
    "file_ops": _changes("age_days", "hours", 24, "protected", "locked", "permissions"),
    "calendar_ops": _changes("start", "minutes", 60, "free", "available", "end"),
    "risk_ops": _changes("exposure", "hundredths", 100, "volatility", "sigma", "liquidity"),
}


def drifted(reading: Reading, changes: Sequence[SchemaChange]) -> Reading:
    """A copy of a reading that is in the first schema, with these changes."""
    if not changes:
        return reading
    reading = copy.deepcopy(reading)
    for record in _all_records(reading):
        for change in changes:
            _apply(change, record)
    reading.schema_version, reading.schema_info = SCHEMA_VERSION + 1, list(changes)
    return reading


def repaired(reading: Reading) -> Reading:
    """A copy in the first schema. A field that was removed stays missing."""
    if not reading.schema_info:
        return reading
    reading = copy.deepcopy(reading)
    for record in _all_records(reading):
        for change in reversed(reading.schema_info):
            _undo(change, record)
    reading.schema_version, reading.schema_info = SCHEMA_VERSION, []
    return reading


def _all_records(reading: Reading) -> list[Record]:
    return records(reading.data) + (records(reading.other_snapshot.data) if reading.other_snapshot else [])


def _apply(change: SchemaChange, record: Record) -> None:
    field, to = change.field, change.to or ""
    match change.change:
        case "addition":
            record[field] = "b"
        case _ if field not in record:
            pass
        case "widening":
            record[field] = float(record[field])
        case "renaming":
            record[to] = record.pop(field)
        case "nesting":
            record[to] = {field: record.pop(field)}
        case "new_units":
            record[field] = round(record[field] * change.factor, 6)
        case "removal":
            del record[field]
        case "breaking_type":
            record[field] = str(record[field])


def _undo(change: SchemaChange, record: Record) -> None:
    field, to = change.field, change.to or ""
    match change.change:
        case "addition":
            record.pop(field, None)
        case "renaming" if to in record:
            record[field] = record.pop(to)
        case "nesting" if to in record:
            record |= record.pop(to)
        case "new_units" if field in record:
            record[field] = round(record[field] / change.factor, 6)
        case "breaking_type" if field in record:
            record[field] = float(record[field])
