"""A request to an app, and its response. A response says what was wrong, and SQL says what that is called."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import parse_qsl

from msgspec import Struct

from taskbound_engine.text import parse_json, to_json

# A token was issued whole, a value or a digest is worked out, and a condition is asked of the request's form.
Kind = Literal["token", "value", "digest", "signature", "condition"]


class Request(Struct, frozen=True, kw_only=True):
    """All that an app learns of a request. `clock` counts seconds from `origin`, the run's start in Unix time."""

    method: str
    target: str
    headers: Mapping[str, str] = {}
    body: str = ""
    unreadable: int | None = None
    clock: float
    origin: float

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def parameters(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else None

    def header(self, name: str) -> str | None:
        return self.headers.get(name.lower())

    def parameter(self, name: str) -> str | None:
        return dict(self.parameters).get(name)

    def field(self, name: str) -> str | None:
        """Of a body in JSON or as a form, whatever its type is said to be."""
        with suppress(ValueError):
            if isinstance(fields := parse_json(self.body), dict):
                value = fields.get(name)
                return value if value is None or isinstance(value, str) else to_json(value)
        return dict(parse_qsl(self.body, keep_blank_values=True)).get(name)


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The check that a request failed. The agent is told only its `error`.

    `issued` is what the app wanted: of several tokens, the nearest to what was `sent`. `shown` is the form in which
    a page displayed it, and `deadline` the clock at which it ran out.
    """

    error: str
    name: str | None = None
    kind: Kind | None = None
    sent: str | None = None
    issued: str | None = None
    shown: str | None = None
    deadline: float | None = None


class Response(Struct, frozen=True, kw_only=True):
    """An app's reply. It `delivers` an output file, or tells the client not to come back before `wait_until`."""

    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""
    problem: Problem | None = None
    wait_until: float | None = None
    delivers: str | None = None


class Refused(Exception):
    """Ends the handling of a request with an error."""

    def __init__(self, status: int, error: str, message: str, /, **facts: Any) -> None:
        self.response = failure(status, error, message, Problem(error=error, **facts))


def reply(fields: Mapping[str, Any], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = json.dumps(fields, ensure_ascii=False).encode() + b"\n"
    return Response(
        status=status, headers=(("Content-Type", "application/json"), *(headers or {}).items()), body=body
    )


def page(body: str | bytes, content_type: str, headers: Mapping[str, str] | None = None) -> Response:
    body = body.encode() if isinstance(body, str) else body
    return Response(headers=(("Content-Type", content_type), *(headers or {}).items()), body=body)


def failure(status: int, error: str, message: str, problem: Problem | None = None, **more: Any) -> Response:
    said = reply({"error": error, "message": message, **more}, status)
    return Response(
        status=status, headers=said.headers, body=said.body, problem=problem or Problem(error=error)
    )


def expect(name: str, sent: str | None, wanted: str, kind: Kind = "value", status: int = 403) -> None:
    if not sent:
        raise Refused(400, "missing", f"{name} is required", name=name, kind=kind)
    # Hexadecimal digits mean the same in either case.
    if (sent.lower() if kind in ("digest", "signature") else sent) != wanted:
        raise Refused(status, "mismatch", f"{name} is wrong", name=name, kind=kind, sent=sent, issued=wanted)


def in_order(is_next: bool, advice: str) -> None:
    if not is_next:
        raise Refused(409, "out_of_order", advice)
