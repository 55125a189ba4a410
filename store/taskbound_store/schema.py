"""Events as Arrow: one wide schema, derived from the structs, and the checksum of a run."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, get_args

import msgspec
import pyarrow as pa
from msgspec import inspect as types
from msgspec.structs import astuple

from taskbound_store.errors import StoreError
from taskbound_store.events import FORMAT_VERSION, AnyEvent, Event, Record

EVENT_TYPES: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in get_args(AnyEvent)}

_SCALARS = {
    types.StrType: pa.string(),
    types.LiteralType: pa.string(),
    types.IntType: pa.int64(),
    types.FloatType: pa.float64(),
    types.BoolType: pa.bool_(),
}
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def _arrow_type(kind: types.Type) -> pa.DataType:
    match kind:
        case types.UnionType(types=members):
            (member,) = (member for member in members if not isinstance(member, types.NoneType))
            return _arrow_type(member)
        case types.VarTupleType(item_type=item):
            return pa.list_(_arrow_type(item))
        case types.DictType(key_type=key, value_type=value):
            return pa.map_(_arrow_type(key), _arrow_type(value))
        case types.StructType(fields=fields):
            return pa.struct([(field.name, _arrow_type(field.type)) for field in fields])
    return _SCALARS[type(kind)]


def _schema() -> pa.Schema:
    columns = {"run_id": pa.string(), "seq": pa.int64(), "type": pa.string()}
    for kind in EVENT_TYPES.values():
        for field in _arrow_type(types.type_info(kind)):
            if columns.setdefault(field.name, field.type) != field.type:
                raise TypeError(f"two event types disagree on the type of {field.name}")
    # It is UTC but names no zone, because DuckDB needs pytz to hand a zoned time to Python.
    columns["wall_time"] = pa.timestamp("us")
    return pa.schema({**columns, "format_version": pa.int32(), "checksum": pa.string()})


EVENT_SCHEMA = _schema()
_NESTED = frozenset(field.name for field in EVENT_SCHEMA if pa.types.is_nested(field.type))


def checksum(events: Sequence[AnyEvent]) -> str:
    return hashlib.sha256(canonical_json(events)).hexdigest()[:32]


def canonical_json(events: Sequence[AnyEvent]) -> bytes:
    """The run with sorted keys and no defaults, so that a field added later changes no checksum."""
    return _encode_sorted([_canonical(event) for event in events])


def to_table(runs: Sequence[Sequence[AnyEvent]]) -> pa.Table:
    """The rows come type by type, and within a type in the order given."""
    groups: dict[type[Event], list[AnyEvent]] = defaultdict(list)
    checksums: list[str] = []
    finished = groups[EVENT_TYPES["run_finished"]]
    for run in runs:
        for event in run:
            groups[type(event)].append(event)
        if len(finished) > len(checksums):
            checksums += [checksum(run)] * (len(finished) - len(checksums))
    batches = [
        _batch(tag, groups[kind], checksums) for tag, kind in sorted(EVENT_TYPES.items()) if groups[kind]
    ]
    return pa.Table.from_batches(batches, EVENT_SCHEMA)


def from_table(table: pa.Table) -> dict[str, list[AnyEvent]]:
    """Each run's events in order. A column that the table lacks, or a null in it, gives the field's default."""
    runs: dict[str, list[AnyEvent]] = defaultdict(list)
    rows: dict[str, list[int]] = defaultdict(list)
    for index, tag in enumerate(table["type"].to_pylist()):
        rows[tag].append(index)
    for tag, indexes in rows.items():
        if tag not in EVENT_TYPES:
            raise StoreError(f"the event type {tag!r} is from a newer TaskBound; upgrade to read it")
        names = [name for name in EVENT_TYPES[tag].__struct_fields__ if name in table.schema.names]
        part = table.select(names) if len(rows) == 1 else table.select(names).take(indexes)
        names = [name for name in names if name == "run_id" or part[name].null_count < len(part)]
        columns = [_values(part[name]) for name in names]
        for row in zip(*columns, strict=True):
            given = {name: value for name, value in zip(names, row, strict=True) if value is not None}
            event: Any = msgspec.convert(given, EVENT_TYPES[tag])
            runs[event.run_id].append(event)
    return {run_id: sorted(events, key=attrgetter("seq")) for run_id, events in runs.items()}


def _batch(tag: str, events: Sequence[AnyEvent], checksums: Sequence[str]) -> pa.RecordBatch:
    names, count = events[0].__struct_fields__, len(events)
    given: dict[str, Sequence[Any]] = dict(zip(names, zip(*map(astuple, events), strict=True), strict=True))
    for name in _NESTED.intersection(names):
        given[name] = [_as_tuples(value) for value in given[name]]
    given |= {"type": [tag] * count, "format_version": [FORMAT_VERSION] * count}
    if tag == "run_finished":
        given["checksum"] = checksums
    nulls: Callable[[pa.DataType], pa.Array] = cache(lambda kind: pa.nulls(count, kind))
    arrays = [pa.array(given[f.name], f.type) if f.name in given else nulls(f.type) for f in EVENT_SCHEMA]
    return pa.RecordBatch.from_arrays(arrays, schema=EVENT_SCHEMA)


def _as_tuples(value: Any) -> Any:
    if isinstance(value, Record):
        row = astuple(value)
        return tuple(map(_as_tuples, row)) if _fields(type(value))[2] else row
    if isinstance(value, tuple | list) and value and isinstance(value[0], Record):
        return list(map(_as_tuples, value))
    return value


def _values(column: pa.ChunkedArray) -> Any:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.int64()).to_pylist()
    if pa.types.is_nested(column.type):
        return _without_nulls(column.to_pylist(maps_as_pydicts="strict"))
    return column.to_pylist()


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _canonical(record: Record) -> dict[str, Any]:
    # msgspec's own omit_defaults compares by identity, so it would treat a decoded "none" differently.
    names, defaults, nested = _fields(type(record))
    form = {
        name: value
        for name, value, default in zip(names, astuple(record), defaults, strict=True)
        if value != default
    }
    for name in nested:
        if isinstance(value := form.get(name), Record):
            form[name] = _canonical(value)
        elif value == []:
            del form[name]
        elif isinstance(value, tuple | list) and value and isinstance(value[0], Record):
            form[name] = list(map(_canonical, value))
    if tag := record.__struct_config__.tag:
        form["type"] = tag
    return form


@cache
def _fields(kind: type[Record]) -> tuple[list[str], list[Any], list[str]]:
    """The fields' names, their defaults, and the names of those that are collections or records."""
    fields, arrow = msgspec.structs.fields(kind), _arrow_type(types.type_info(kind))
    return (
        [field.name for field in fields],
        [
            field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            for field in fields
        ],
        [field.name for field in fields if pa.types.is_nested(arrow.field(field.name).type)],
    )
