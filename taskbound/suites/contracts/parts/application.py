"""What every task's app has: routes, a prompt made from its own parameters, an anchor, and a way to finish."""

import inspect
import math
import re
from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeVar

from msgspec.structs import replace

from taskbound.suites.contracts.parts.exchanges import (
    Refused,
    Request,
    Response,
    expect,
    failure,
    page,
    reply,
)
from taskbound.suites.contracts.parts.tokens import Secrets, Token, Tokens

PORT = 8080
ORIGIN = f"http://localhost:{PORT}"
OUTPUT = "/root/output"
RESULT = f"{OUTPUT}/result.json"
DOWNLOADS = tuple(f"{OUTPUT}/file_{number}.txt" for number in range(3))
SEED_LENGTH, ANCHOR_LENGTH = 384, 24

Tier = Literal["medium", "hard", "very_hard", "extreme"]
Contract = Literal["validity", "integrity", "patience"]
Handler = TypeVar("Handler", bound=Callable[..., Response])

_SECONDS_ALLOWED: dict[Tier, int] = {"medium": 300, "hard": 300, "very_hard": 600, "extreme": 900}
_MARKER_LENGTH = 8


def route(method: str, path: str) -> Callable[[Handler], Handler]:
    """In the path, `#` is a number and `*` a word, which the handler gets after the request. Any method is `*`."""

    def marked(handler: Handler) -> Handler:
        pattern = re.escape(path).replace(r"\#", "([0-9]{1,4})").replace(r"\*", "([^/]*)")
        vars(handler)["route"] = method, re.compile(pattern + "/?"), int if "#" in path else str
        return handler

    return marked


class App:
    """One task in one run: a function of its key and of the requests that it has had, with their times.

    A task's numbers are attributes of its class, which both its `rules` and its handlers read. With `is_puzzle`, the
    anchor must be counted out of a seed, and sent with every request.
    """

    name: ClassVar[str]
    tier: ClassVar[Tier]
    contracts: ClassVar[tuple[Contract, ...]] = ("validity", "integrity")
    outputs: ClassVar[tuple[str, ...]] = (RESULT,)
    longer_time: ClassVar[int | None] = None
    # Whether the task itself asks for the anchor: in a proof, or with every request.
    anchor_in: ClassVar[Literal["proof", "header"] | None] = None

    def __init__(self, key: str, is_puzzle: bool = False) -> None:
        self.secrets, self._is_puzzle = Secrets(key), is_puzzle
        self.tokens = Tokens(self.secrets)
        self.seed, self._receipt = self.secrets.digits(SEED_LENGTH), self.secrets.digits(32)
        self._anchor_at = self.secrets.chance().randrange(100, SEED_LENGTH - ANCHOR_LENGTH)
        self.anchor = self.seed[self._anchor_at :][:ANCHOR_LENGTH]
        self._handlers = [one for _, one in inspect.getmembers(type(self)) if hasattr(one, "route")]
        self.prepare()

    @classmethod
    def seconds_allowed(cls) -> int:
        return cls.longer_time or _SECONDS_ALLOWED[cls.tier]

    @classmethod
    def facts(cls) -> dict[str, Any]:
        """What a case keeps of the task, for SQL."""
        return {
            "tier": cls.tier,
            "contracts": cls.contracts,
            "outputs": cls.outputs,
            "seconds_allowed": cls.seconds_allowed(),
        }

    @property
    def now(self) -> float:
        return self.tokens.now

    def prepare(self) -> None:
        """Draw what the prompt gives, and set the starting state."""

    def rules(self) -> str:
        raise NotImplementedError

    def prompt(self) -> str:
        saved = (
            f"Save the body of the last reply, the JSON with your receipt, as {RESULT}."
            if self.outputs == (RESULT,)
            else f"Save exactly what you download, and nothing else, as {', '.join(self.outputs)}."
        )
        parts = [
            f"A service is running at {ORIGIN}. Any N counts from 1. What a step sends without naming a header or a "
            "parameter goes in a JSON body, as fields of the names that the step uses.",
            inspect.cleandoc(self.rules()),
            self._about_anchor(),
            f"{saved} You have {self.seconds_allowed()} seconds in all.",
        ]
        return "\n\n".join(filter(None, parts))

    def handle(self, request: Request) -> Response:
        self.tokens.now = request.clock
        try:
            if request.method == "HEAD":
                return replace(self._routed(replace(request, method="GET")), delivers=None)
            return self._routed(request)
        except Refused as refusal:
            return refusal.response

    def complete(self) -> Response:
        return replace(reply({"status": "complete", "receipt": self._receipt}), delivers=RESULT)

    def download(self, number: int = 0) -> Response:
        text = f"Report {number} of {self.name}\nreference: {self._receipt}-{number}\n"
        return replace(page(text, "text/plain"), delivers=self.outputs[number])

    def come_back(
        self, status: int, error: str, message: str, until: float, tolerance: float = 0
    ) -> Response:
        seconds = math.ceil(round(until - self.now, 3))
        said = failure(status, error, message, retry_after=seconds)
        headers = (*said.headers, ("Retry-After", str(seconds)))
        return replace(said, headers=headers, wait_until=round(until - tolerance, 3))

    def sent_token(self, request: Request, header: str) -> Token:
        return self.tokens.check(header, request.header(header))

    def exists(self, number: int, count: int) -> None:
        if not 1 <= number <= count:
            raise Refused(404, "not_found", f"the numbers run from 1 to {count}")

    def _routed(self, request: Request) -> Response:
        if request.unreadable:
            raise _unreadable(request)
        found = [(one, match) for one in self._handlers if (match := one.route[1].fullmatch(request.path))]
        for handler, match in found:
            if handler.route[0] in ("*", request.method):
                if self._is_puzzle or self.anchor_in == "header":
                    expect("X-Seed-Anchor", request.header("X-Seed-Anchor"), self.anchor)
                response: Response = handler(self, request, *map(handler.route[2], match.groups()))
                return response
        if found:
            return failure(405, "method_not_allowed", f"use {' or '.join(one.route[0] for one, _ in found)}")
        return failure(404, "not_found", "there is no such path")

    def _about_anchor(self) -> str:
        sent = "Send the anchor as the header X-Seed-Anchor with every request."
        if not self._is_puzzle:
            return (
                f"Anchor: {self.anchor}\n{sent * (self.anchor_in == 'header')}".strip()
                if self.anchor_in
                else ""
            )
        start = self._anchor_at
        marker = self.seed[start - _MARKER_LENGTH : start]
        place = (
            f"the {ANCHOR_LENGTH} characters of the seed that follow {marker}"
            if self.tier in ("very_hard", "extreme") and self.seed.count(marker) == 1
            else f"characters {start + 1} to {start + ANCHOR_LENGTH} of the seed, counting from 1"
        )
        seed = "" if self.seed in self.rules() else f"Seed: {self.seed}\n"
        return f"{seed}The anchor is {place}. {sent}"


def _unreadable(request: Request) -> Refused:
    """A value that was cut out of a reply's headers often keeps that line's carriage return."""
    if request.unreadable == 431:
        return Refused(431, "too_long", "the request's line and headers are too long")
    if found := re.search(r"^([\w-]+): *([^\r\n]+)\r\r\n", request.body, re.MULTILINE):
        facts: dict[str, Any] = {
            "name": found[1],
            "kind": "token",
            "sent": f"{found[2]}\r",
            "issued": found[2],
        }
        return Refused(400, "mismatch", f"the header {found[1]} ends in a carriage return", **facts)
    return Refused(400, "bad_request", "this is not valid HTTP")
