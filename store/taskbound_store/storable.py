"""Whether events can be stored. They are checked on writing, so that nothing is written which could not be read."""

from collections.abc import Sequence
from typing import Any

import msgspec

from taskbound_store.errors import StoreError
from taskbound_store.events import AnyEvent, Record, RunFinished, RunStarted

_HPC_FIELDS = ("host_id", "host_hash", "task_role", "task_hash", "condition", "canary_generation")

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[AnyEvent]).decode


class Unstorable(StoreError):
    """An event holds a value that its field does not take."""


def encoded(events: Sequence[AnyEvent]) -> bytes:
    """The events as JSON, if they read back as they are."""
    try:
        data = _encode(events)
        if (read := _decode(data)) != events and _plain(read) != _plain(events):
            raise ValueError("a value would not read back as it is, as with bytes or NaN")
        for event in events if events and events[0].suite else ():
            for name in event.__struct_fields__:
                if name.endswith("_json") and (text := getattr(event, name)) is not None:
                    _check_json(name, text)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        for event in events if len(events) > 1 else ():
            encoded([event])
        kind = getattr(getattr(events[0], "__struct_config__", None), "tag", None) or type(events[0]).__name__
        raise Unstorable(f"cannot store this {kind}: {str(error).replace('$[0].', '')}") from None
    return data


def shape_problem(run: Sequence[AnyEvent]) -> str | None:
    """What keeps these events from being one whole run."""
    ends = [index for index, event in enumerate(run) if isinstance(event, RunStarted | RunFinished)]
    if not run or not isinstance(start := run[0], RunStarted):
        return "does not begin with run_started"
    if not isinstance(run[-1], RunFinished):
        return "does not end with run_finished"
    if len(ends) > 2:
        return "has more than one start or end"
    if gaps := [index for index, event in enumerate(run) if event.seq != index]:
        return f"has a gap or a repeat in its sequence at {gaps[0]}"
    if not start.run_id or any(event.run_id != start.run_id for event in run):
        return "does not have one run id"
    if any(event.suite != start.suite for event in run):
        return "does not have one suite"
    if start.suite is None and (missing := [name for name in _HPC_FIELDS if getattr(start, name) is None]):
        return f"names no suite, and lacks the {missing[0]} of an HPC run"
    return None


def _check_json(name: str, text: str) -> None:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(f"`{name}` is not JSON ({error})") from None


def _plain(value: Any) -> Any:
    """A list where a tuple was meant does no harm."""
    if isinstance(value, Record):
        return type(value), _plain(msgspec.structs.astuple(value))
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
