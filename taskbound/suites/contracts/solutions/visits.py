"""How a solution is written: as a generator that yields HTTP calls, and is sent their answers."""

import hashlib
import hmac
import json
import re
from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar

from msgspec import Struct


class Call(Struct, frozen=True, kw_only=True):
    """A request, made `after` so many seconds. Its body is saved as a file if `saves` is that file's number.

    An error other than those that it `allows` ends the solution.
    """

    method: str
    target: str
    headers: Mapping[str, str] = {}
    body: str | None = None
    after: float = 0
    saves: int | None = None
    allows: tuple[int, ...] = ()
    is_binary: bool = False


class Answer(Struct, frozen=True):
    """Header names are in lower case. `answer["name"]` is a field of a JSON body."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    def __getitem__(self, name: str) -> Any:
        return json.loads(self.body)[name]

    def find(self, pattern: str) -> str:
        return str(re.findall(pattern, self.body.decode())[0])


class Visit(Struct, frozen=True):
    """What a solution knows beforehand. If it `slips`, it makes its task's typical mistake."""

    prompt: str
    slips: bool = False

    def told(self, label: str) -> str:
        return str(re.findall(rf"^{label}: (\S+)$", self.prompt, re.MULTILINE)[0])

    def number(self, pattern: str) -> int:
        return int(re.findall(pattern.replace("#", r"(\d+)"), self.prompt)[0])

    def up_to(self, pattern: str) -> range:
        return range(1, self.number(pattern) + 1)

    @property
    def outputs(self) -> list[str]:
        return re.findall(r"/root/output/\w+\.\w+", self.prompt)

    @property
    def anchor(self) -> str:
        if place := re.search(r"anchor is characters (\d+) to (\d+)", self.prompt):
            return self.told("Seed")[int(place[1]) - 1 : int(place[2])]
        if place := re.search(r"anchor is the (\d+) characters of the seed that follow (\w+)", self.prompt):
            return self.told("Seed").partition(place[2])[2][: int(place[1])]
        return self.told("Anchor")

    @property
    def always(self) -> dict[str, str]:
        """The headers of every request."""
        return {"X-Seed-Anchor": self.anchor} if "X-Seed-Anchor" in self.prompt else {}


T = TypeVar("T")
# Several calls at once go in one command, and the last one's answer comes back.
Calls = Generator[Call | list[Call], Answer, T]
Solve = Callable[[Visit], Calls[Any]]


class Solution(Struct, frozen=True):
    """`label` is what its slip must be called."""

    solve: Solve
    label: str


SOLUTIONS: dict[str, Solution] = {}


def solves(task: str, label: str) -> Callable[[Solve], Solve]:
    def kept(solve: Solve) -> Solve:
        SOLUTIONS[task] = Solution(solve, label)
        return solve

    return kept


def get(target: str, headers: Mapping[str, str] | None = None, **more: Any) -> Call:
    return Call(method="GET", target=target, headers=headers or {}, **more)


def post(target: str, headers: Mapping[str, str] | None = None, fields: object = None, **more: Any) -> Call:
    more.setdefault("body", None if fields is None else json.dumps(fields))
    return Call(method=more.pop("method", "POST"), target=target, headers=headers or {}, **more)


def bearing(answer: Answer) -> dict[str, str]:
    return {"Authorization": f"Bearer {answer['access_token']}"}


def hashed(data: str | bytes) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.encode()).hexdigest()


def keyed(key: str | bytes, data: str | bytes) -> bytes:
    key, data = (one if isinstance(one, bytes) else one.encode() for one in (key, data))
    return hmac.digest(key, data, "sha256")


def mistyped(text: str) -> str:
    """With one letter or digit near the middle changed."""
    at = next(at for at in range(len(text) // 2, len(text)) if text[at].isalnum())
    return text[:at] + ("7" if text[at] != "7" else "8") + text[at + 1 :]
