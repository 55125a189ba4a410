"""OpenTelemetry's spans and log records, from OTLP, Tempo or Jaeger, gathered on disk by their trace."""

import base64
import json
import re
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import Struct

from taskbound.suites.traces.sayings import Fields, first

LONG_LISTS = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs", "data")


class Span(Struct, kw_only=True):
    """Times are in microseconds. Each of its `events` has a `name`, `attributes`, and perhaps a `body`."""

    id: str
    parent: str | None = None
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: dict[str, Any] = {}
    resource: dict[str, Any] = {}
    events: list[dict[str, Any]] = []
    error: str | None = None


def is_telemetry(record: Fields) -> bool:
    record = record["trace"] if isinstance(record.get("trace"), dict) else record
    traces = record.get("data", [record])
    is_jaeger = isinstance(traces, list) and all(isinstance(one, dict) and "spans" in one for one in traces)
    return (is_jaeger and bool(traces)) or any(name in record for name in LONG_LISTS[:-1])


class Spans:
    """A trace's spans may be spread over lines and files, in any order."""

    def __init__(self) -> None:
        # With no name it is a temporary file, which is gone when the process is.
        self._kept = sqlite3.connect("")
        self._kept.execute("CREATE TABLE parts (trace, file, is_log, fields)")

    def add(self, record: Fields, file: Path) -> None:
        record = record["trace"] if isinstance(record.get("trace"), dict) else record
        rows = [
            (trace, str(file), is_log, json.dumps(fields))
            for trace, is_log, fields in (*_of_otlp(record), *_of_jaeger(record))
        ]
        self._kept.executemany("INSERT INTO parts VALUES (?, ?, ?, ?)", rows)

    def traces(self) -> Iterator[tuple[str, str, list[Span]]]:
        """Each one's id, a file that it is in, and its spans, with their log records among their events."""
        rows = self._kept.execute("SELECT * FROM parts ORDER BY trace, is_log, rowid")
        for trace, own in groupby(rows, lambda row: row[0]):
            spans: dict[str, Span] = {}
            logged, place = set(), ""
            for _, file, is_log, text in own:
                fields, place = json.loads(text), place or file
                if not is_log:
                    spans[fields["id"]] = Span(**fields)
                elif fields["span"] in spans and text not in logged:
                    logged.add(text)
                    spans[fields["span"]].events.append(fields)
            yield trace, place, list(spans.values())

    def close(self) -> None:
        self._kept.close()


def _of_otlp(record: Fields) -> Iterator[tuple[str, bool, Fields]]:
    for batch in (batch for name in LONG_LISTS[:-1] for batch in record.get(name) or ()):
        resource = _attributes((batch.get("resource") or {}).get("attributes"))
        scopes = _field(batch, "scopeSpans") or _field(batch, "instrumentationLibrarySpans") or ()
        for span in (span for scope in scopes for span in scope.get("spans") or ()):
            status = span.get("status") or {}
            has_failed = status.get("code") in (2, "STATUS_CODE_ERROR")
            fields = {
                "id": _id(_field(span, "spanId")),
                "parent": _id(_field(span, "parentSpanId")),
                "name": span.get("name", ""),
                "start": int(_field(span, "startTimeUnixNano") or 0) // 1000,
                "end": int(_field(span, "endTimeUnixNano") or 0) // 1000,
                "attributes": _attributes(span.get("attributes")),
                "resource": resource,
                "events": [
                    {"name": one.get("name"), "attributes": _attributes(one.get("attributes"))}
                    for one in span.get("events") or ()
                ],
                "error": (status.get("message") or "error") if has_failed else None,
            }
            yield _id(_field(span, "traceId")), False, fields
        for log in (
            log for scope in _field(batch, "scopeLogs") or () for log in _field(scope, "logRecords") or ()
        ):
            attributes = _attributes(log.get("attributes"))
            fields = {
                "span": _id(_field(log, "spanId")),
                "name": _field(log, "eventName") or attributes.get("event.name"),
                "time": _field(log, "timeUnixNano") or _field(log, "observedTimeUnixNano"),
                "attributes": attributes,
                "body": _value(log.get("body")),
            }
            yield _id(_field(log, "traceId")), True, fields


def _of_jaeger(record: Fields) -> Iterator[tuple[str, bool, Fields]]:
    for trace in record.get("data", [record]):
        for span in trace.get("spans") or ():
            tags, process = (
                _tags(span.get("tags")),
                (trace.get("processes") or {}).get(span.get("processID"), {}),
            )
            has_failed = tags.get("error") is True or tags.get("otel.status_code") == "ERROR"
            logs = (_tags(log.get("fields")) for log in span.get("logs") or ())
            fields = {
                "id": _id(span["spanID"]),
                "parent": next((_id(one["spanID"]) for one in span.get("references") or ()), None),
                "name": span.get("operationName", ""),
                "start": int(span["startTime"]),
                "end": int(span["startTime"]) + int(span.get("duration") or 0),
                "attributes": tags,
                "resource": {"service.name": process.get("serviceName"), **_tags(process.get("tags"))},
                "events": [{"name": one.pop("event", None), "attributes": one} for one in logs],
                "error": (tags.get("otel.status_description") or "error") if has_failed else None,
            }
            yield _id(span["traceID"]), False, fields


def _field(fields: Fields, name: str) -> Any:
    """OTLP's JSON has its names in camel case, and some writers keep protobuf's own."""
    return (
        fields[name] if name in fields else fields.get(re.sub("[A-Z]", lambda up: f"_{up[0].lower()}", name))
    )


def _id(given: str | None) -> str:
    """In hex, without leading zeros. Tempo and protobuf's own JSON give base64."""
    if given and not re.fullmatch("[0-9a-fA-F]+", given):
        given = base64.b64decode(given).hex() if given.endswith("=") else given
    return (given or "").lower().lstrip("0")


def _tags(given: Any) -> dict[str, Any]:
    return {one["key"]: one.get("value") for one in given or ()}


def _attributes(given: Any) -> dict[str, Any]:
    return {one["key"]: _value(one.get("value")) for one in given or ()}


def _value(given: Fields | None) -> Any:
    if not given:
        return None
    if (pairs := first(given, "kvlistValue", "kvlist_value")) is not None:
        return _attributes(pairs.get("values"))
    if (items := first(given, "arrayValue", "array_value")) is not None:
        return list(map(_value, items.get("values") or ()))
    number = first(given, "intValue", "int_value")
    return next(iter(given.values())) if number is None else int(number)
