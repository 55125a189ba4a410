"""One HTTP exchange through an SDK.

The SDK gives authentication, headers and connections. Bodies bypass its types: converting a long history
costs more than all else in a request, and its reply types neither validate nor survive what servers send.
"""

import asyncio
import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import msgspec
from msgspec import Struct

from taskbound_engine.agents.settings import AgentSettings, public_url
from taskbound_engine.providers.credentials import make_client
from taskbound_engine.providers.failures import Failure, from_error, unusable
from taskbound_engine.providers.secrets import Secrets
from taskbound_engine.text import clean
from taskbound_store.errors import EndpointError

MAX_BODY_BYTES = 256 * 2**20
MAX_ERROR_CHARACTERS = 2000

_SECRET_HEADER = re.compile("auth|api-?key|token|secret")
_STREAM_START = re.compile(r"\s*(data:|event:|id:|retry:|:)")


class Answer(Struct, frozen=True):
    """A server's 200: a JSON `body`, or the `events` of a stream, in which `[DONE]` is None."""

    body: Any = None
    events: list[Any] | None = None
    request_id: str | None = None


class Endpoint:
    def __init__(self, settings: AgentSettings) -> None:
        self.secrets = Secrets()
        try:
            self.client, self.key_source = make_client(settings, self.secrets)
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            if not (variables := _proxy_variables(getproxies().keys() - {"no"})):
                raise
            needs = (
                "a SOCKS proxy needs `pip install socksio`"
                if isinstance(error, ImportError)
                else "it is not valid"
            )
            raise EndpointError(
                f"the proxy in {variables} cannot be used: {needs}. To go without a proxy, unset that variable"
            ) from None
        self.url = public_url(str(self.client.base_url))
        self.refreshes_token = getattr(self.client, "credentials", None) is not None

    def show(self, failure: Failure) -> str:
        """The failure as one line that is safe to print and to store."""
        text = " ".join(clean(self.secrets.scrub_error(failure.text)).split())
        if len(text) > MAX_ERROR_CHARACTERS:
            text = text[:MAX_ERROR_CHARACTERS] + "..."
        return f"HTTP {failure.status}: {text}" if failure.status else text

    def proxy_advice(self) -> str:
        """A sentence to end an error with, if requests pass through a proxy, which may be what failed."""
        address = urlsplit(self.url)
        schemes = getproxies().keys() & {address.scheme, "all"}
        if not schemes or proxy_bypass(address.netloc):
            return ""
        return (
            f". Requests go through the proxy in {_proxy_variables(schemes)}, which may be the cause; "
            f"to go direct, set no_proxy={address.hostname}"
        )

    async def send(self, path: str, body: Mapping[str, Any] | None, seconds: float) -> Answer:
        """A POST, or without a body a GET. Whatever goes wrong is a `Failure`."""
        content = None if body is None else _encoded(body)
        client: Any = self.client
        try:
            async with asyncio.timeout(seconds):
                if content is None:
                    response = await client.get(path, cast_to=httpx2.Response, stream=True)
                else:
                    response = await client.post(path, cast_to=httpx2.Response, content=content, stream=True)
                self._learn_secrets(response.request)
                text = await _read(response)
        except TimeoutError:
            raise Failure("timeout", f"no reply within {seconds:g} seconds") from None
        except Exception as error:
            raise self._interpret(error) from None
        request_id = response.headers.get("request-id") or response.headers.get("x-request-id")
        if _STREAM_START.match(text):
            return Answer(events=_events(text), request_id=request_id)
        try:
            return Answer(body=json.loads(text), request_id=request_id)
        except (ValueError, RecursionError):
            raise unusable("the reply is not JSON", text) from None

    def _interpret(self, error: Exception) -> Exception:
        """By shape, since each SDK has classes of its own and only one SDK is imported."""
        ancestry = {kind.__name__ for kind in type(error).__mro__}
        if isinstance(response := getattr(error, "response", None), httpx2.Response):
            self._learn_secrets(response.request)
            return _from_response(response)
        if "APIConnectionError" in ancestry or isinstance(error, httpx2.HTTPError | OSError):
            cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__ or error
            never_connected = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            return Failure("unreachable" if never_connected else "fault", f"{type(cause).__name__}: {cause}")
        if "AnthropicError" in ancestry:  # a profile could not be read, or its token not renewed
            status = getattr(error, "status_code", None) or 401
            return Failure("fault" if status == 429 or status >= 500 else "key", str(error))
        return error

    def _learn_secrets(self, request: httpx2.Request) -> None:
        """A profile's token, or a key among custom headers, is first seen on a request."""
        for name, value in request.headers.items():
            if _SECRET_HEADER.search(name):
                self.secrets.add(value.rpartition(" ")[2])


def _encoded(body: Mapping[str, Any]) -> bytes:
    """Each request repeats the whole conversation, and msgspec writes it several times as fast as `json`."""
    try:
        return msgspec.json.encode(body)
    except (UnicodeEncodeError, TypeError):  # a lone surrogate, or a subclass such as NumPy's float
        return json.dumps(body, separators=(",", ":")).encode()


def _proxy_variables(schemes: Iterable[str]) -> str:
    """Their names alone, since a value can hold a password."""
    names = {f"{scheme}_proxy" for scheme in schemes}
    return " and ".join(sorted(name for name, value in os.environ.items() if value and name.lower() in names))


async def _read(response: httpx2.Response) -> str:
    data = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > MAX_BODY_BYTES:
                raise Failure("fault", f"the reply is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    except httpx2.TransportError:
        # A reply that is whole has been paid for, however the connection ended. The parsers tell.
        if not data:
            raise
    finally:
        await response.aclose()
    return data.decode("utf-8-sig", "replace")


def _events(text: str) -> list[Any]:
    events = []
    for block in text.replace("\r\n", "\n").replace("\r", "\n").split("\n\n"):
        data = "\n".join(line[5:] for line in block.split("\n") if line.startswith("data:")).strip()
        try:
            if data:
                events.append(None if data == "[DONE]" else json.loads(data))
        except (ValueError, RecursionError):
            raise unusable("the stream holds an event that is not JSON", data) from None
    return events


def _from_response(response: httpx2.Response) -> Failure:
    try:
        text = response.text
    except httpx2.ResponseNotRead:
        text = ""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = text
    failure = from_error(body or response.reason_phrase, response.status_code)
    failure.retry_after = _retry_after(response.headers)
    if failure.kind == "rejected" and response.headers.get("x-should-retry") == "true":
        failure.kind = "fault"
    elif failure.kind == "fault" and response.headers.get("x-should-retry") == "false":
        failure.kind = "rejected"
    return failure


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
