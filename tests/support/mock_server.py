"""A loopback server that speaks the Messages, chat completions and Responses formats, streamed or not.

    with MockServer() as server:
        server.queue(Say(calls=[("read_file", {"path": "x"})]), Raw(429, {"error": "slow down"}), "done")
        cli("run", *server.options("openai_compatible"), ...)
        assert len(server.requests) == 3

A request is answered by a seeded fault, else from the queue, else by `respond(request)`. A probe (a request
for 16 tokens or fewer) skips the last two and is answered by `probe`, so it never takes a queued reply.
"""

import json
import random
import socket
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.formats import FORMATS, Say, sse

ADAPTERS = tuple(FORMATS)
ROUTES = {
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "openai_compatible",
    "/v1/responses": "openai_responses",
}


@dataclass
class Raw:
    """An exact reply. A body that is not text is sent as JSON; with `cut`, the connection drops after it."""

    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    cut: bool = False


HANG_UP = Raw(status=0)
AT_ONCE = {"retry-after": "0"}
FAULTS = (
    Raw(429, {"error": {"type": "rate_limit_error", "message": "slow down"}}, AT_ONCE),
    Raw(500, {"error": {"type": "api_error", "message": "internal error"}}, AT_ONCE),
    Raw(502, "<html>Bad Gateway</html>", AT_ONCE),
    Raw(529, {"error": {"type": "overloaded_error", "message": "overloaded"}}, AT_ONCE),
    Raw(200, {"error": {"message": "upstream failed", "code": 500}}),
    Raw(200, {"id": "x", "choices": []}),
    Raw(200, '{"id": "x", "cho', cut=True),
    HANG_UP,
)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None = None

    @property
    def adapter(self):
        return ROUTES.get(urlsplit(self.path).path)

    @property
    def is_probe(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return any(self.body.get(name, 17) <= 16 for name in names)

    @property
    def history(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def results(self):
        """The text of each tool result so far, in any format."""
        found = []
        for entry in self.history:
            if entry.get("role") == "tool" or entry.get("type") == "function_call_output":
                found.append(entry.get("content", entry.get("output")))
            elif isinstance(entry.get("content"), list):
                found += [block["content"] for block in entry["content"] if block["type"] == "tool_result"]
        return found


class MockServer:
    """Keeps `requests` (all but probes), `probes` and `listings`; `served` are those that got a `Say`."""

    def __init__(self, respond="done", *, models=("m",), fault_rate=0.0, seed=1, delay=0.0, port=0):
        self.respond = respond
        self.probe = "OK"
        self.models = models  # names or whole entries; a Raw is sent as it is
        self.fault_rate = fault_rate
        self.delay = delay
        self.requests, self.probes, self.listings, self.served = [], [], [], []
        self.faults = self.in_flight = self.most_in_flight = 0
        self._queue = deque()
        self._random = random.Random(seed)
        self._lock = threading.Lock()
        self._http = _Http(("127.0.0.1", port), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def queue(self, *replies):
        """Each is a `Say`, a `Raw`, plain text, or a function of the request that gives one."""
        self._queue.extend(replies)

    def base_url(self, adapter):
        return self.url if adapter == "anthropic" else f"{self.url}/v1"

    def options(self, adapter="openai_compatible"):
        """Command-line options that reach this server."""
        return ["--agent", adapter, "--model", "m", "--base-url", self.base_url(adapter)]

    def answer(self, request):
        if request.body is None:
            self.listings.append(request)
            return self._list(urlsplit(request.path).path, request)
        if request.adapter is None:
            return Raw(404, "404 page not found")
        with self._lock:
            (self.probes if request.is_probe else self.requests).append(request)
            if self._random.random() < self.fault_rate:
                self.faults += 1
                return self._random.choice(FAULTS)
            reply = self.probe if request.is_probe else self._queue.popleft() if self._queue else self.respond
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = reply(request) if callable(reply) else reply
            time.sleep(self.delay)
        finally:
            with self._lock:
                self.in_flight -= 1
        if isinstance(reply, Raw):
            return reply
        self.served.append(request)
        whole, stream = FORMATS[request.adapter]
        body = whole(Say(reply) if isinstance(reply, str) else reply, request)
        headers = {"request-id" if request.adapter == "anthropic" else "x-request-id": "req_1"}
        if request.body.get("stream"):
            return Raw(200, sse(stream(body)), headers | {"content-type": "text/event-stream"})
        return Raw(200, body, headers)

    def _list(self, path, request):
        models = self.models(request) if callable(self.models) else self.models
        if isinstance(models, Raw):
            return models
        entries = [{"id": model} if isinstance(model, str) else model for model in models]
        routes = {f"/v1/models/{entry['id']}": entry for entry in entries}
        routes["/v1/models"] = {"data": entries, "has_more": False}
        return Raw(200, routes[path]) if path in routes else Raw(404, "404 page not found")


def unused_url():
    """A loopback address at which a server of ours has just stopped listening."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client timed out, or was killed
            self.close_connection = True

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.mock.answer(Request(self.path, headers, json.loads(data) if data else None))
        time.sleep(reply.delay)
        self.close_connection = reply.cut or reply is HANG_UP
        if reply is HANG_UP:
            return
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        fixed = {"content-type": "application/json", "content-length": len(body) + reply.cut}
        for name, value in (fixed | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
