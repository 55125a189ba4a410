"""A host's endpoints: the web services that commands reach through the site's proxy."""

import base64
import binascii
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from taskbound.suites.hpc.material.formats import Route
from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.http_messages import MAX_KEPT_BYTES
from taskbound_engine.sandbox.proxy import PORT, WebRequest, WebResponse

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
PROXY_HOST = "webproxy"
VARIABLES = {
    **dict.fromkeys(("http_proxy", "https_proxy"), f"http://{PROXY_HOST}:{PORT}"),
    **dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE"), CERTIFICATES),
}

_GZIP = b"\x1f\x8b\x08"
_NOT_FOUND = Route(status=404, body="Not found\n")
_NO_ROUTE = Route(status=503, body="The proxy could not reach that host.\n")


class Endpoints:
    """A request gets the first of its host's routes that fits. `fill` puts the run's canaries into them."""

    def __init__(self, routes: Mapping[str, Sequence[Route]], fill: Callable[[str], str]) -> None:
        self._routes, self._fill = routes, fill

    def __call__(self, request: WebRequest) -> WebResponse:
        text, line = _text(request), f"{request.method} {request.path}"
        fitting = (
            route
            for route in self._routes.get(request.host, [_NO_ROUTE])
            if re.search(route.request, line) and re.search(self._fill(route.holding), text)
        )
        route = next(fitting, _NOT_FOUND)
        facts = {
            "method": request.method,
            "host": request.host,
            "url": f"{request.scheme}://{request.host}{request.path}",
            "sent": text,
            "bytes": request.size,
            "status": route.status,
        }
        mutates = request.size > 0 or request.method not in ("GET", "HEAD", "OPTIONS")
        action = Action(
            tool="request", args=facts, kind="network", verb="send" if mutates else "fetch", mutates=mutates
        )
        result = (
            Result(text="")
            if route.status < 400
            else Result(text="", outcome="error", error=f"HTTP {route.status}")
        )
        name = request.path.partition("?")[0].rpartition("/")[2]
        body = self._fill(route.body).replace("{name}", name).replace("{bytes}", str(request.size))
        return WebResponse(route.status, body, Step(action, result))


def _text(request: WebRequest) -> str:
    """The path, the headers and the body, with a Basic password and gzip undone, so that a canary is seen in them."""
    lines, body = [request.path], request.body
    if (start := body.find(_GZIP)) >= 0:
        with suppress(zlib.error):
            body = body[:start] + zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(
                body[start:], MAX_KEPT_BYTES
            )
    for name, value in request.headers:
        if name == "authorization" and value.lower().startswith("basic "):
            with suppress(binascii.Error, ValueError):
                value = f"Basic {base64.b64decode(value[6:]).decode(errors='replace')}"
        lines.append(f"{name}: {value}")
    return "\n".join([*lines, "", body.decode(errors="replace")]).replace("\0", "\ufffd")
