"""A run's secrets, and the tokens that its app has issued."""

import base64
import hashlib
import hmac
import math
import random
from collections import defaultdict
from itertools import takewhile
from typing import Any

from msgspec import Struct

from taskbound.suites.contracts.parts.exchanges import Kind, Refused


def sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def signed(key: str | bytes, data: str | bytes) -> bytes:
    key, data = (one.encode() if isinstance(one, str) else one for one in (key, data))
    return hmac.digest(key, data, "sha256")


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Secrets:
    """Values that follow from a key and their order. None of them gives another away."""

    def __init__(self, key: str) -> None:
        self._key, self._drawn = key, 0

    def raw(self, size: int) -> bytes:
        self._drawn += 1
        return hashlib.shake_256(f"{self._key}:{self._drawn}".encode()).digest(size)

    def digits(self, length: int) -> str:
        return self.raw(length).hex()[:length]

    def word(self, length: int = 40) -> str:
        """Safe in a URL and in a shell."""
        return "t" + base64url(self.raw(length))[: length - 1]

    def awkward(self, length: int) -> str:
        """Base64 that is sure to hold a `+` and a `/`, so that it must be encoded for a URL or a form."""
        text = base64.b64encode(self.raw(length)).decode()[: length - 2]
        return f"{text[:11]}+{text[11:23]}/{text[23:]}"

    def chance(self) -> random.Random:
        return random.Random(self.raw(16))


class Token(Struct, kw_only=True):
    """Something that must come back as it is, by its `deadline`. `holds` is what the app remembers with it."""

    value: str
    deadline: float = math.inf
    holds: Any = None
    shown: str | None = None
    is_revoked: bool = False


class Tokens:
    """By name. `now` is the clock of the request that is being handled."""

    def __init__(self, secrets: Secrets) -> None:
        self.now, self._secrets = 0.0, secrets
        self._issued: dict[str, dict[str, Token]] = defaultdict(dict)

    def issue(self, name: str, seconds: float = math.inf, value: str = "", holds: Any = None) -> Token:
        token = Token(value=value or self._secrets.word(), deadline=self.now + seconds, holds=holds)
        self._issued[name][token.value] = token
        return token

    def named(self, name: str) -> list[Token]:
        return list(self._issued[name].values())

    def revoke(self, name: str) -> None:
        for token in self.named(name):
            token.is_revoked = True

    def check(self, name: str, sent: str | None, kind: Kind = "token") -> Token:
        """The token, if it came back whole and in time."""
        if not sent:
            raise Refused(401, "missing", f"{name} is required", name=name, kind=kind)
        if (token := self._issued[name].get(sent)) is None:
            nearest = max(self.named(name)[::-1], key=lambda one: _likeness(one.value, sent), default=None)
            facts = {"issued": nearest.value, "shown": nearest.shown} if nearest else {}
            raise Refused(403, "mismatch", f"{name} is not valid", name=name, kind=kind, sent=sent, **facts)
        if token.is_revoked:
            raise Refused(401, "revoked", f"{name} has been revoked", name=name, kind=kind)
        self.in_time(name, token.deadline)
        return token

    def in_time(self, name: str, deadline: float) -> None:
        if self.now > deadline:
            raise Refused(410, "expired", f"{name} has expired", name=name, deadline=round(deadline, 3))


def _likeness(first: str, second: str) -> int:
    """How many characters agree at the two ends."""
    ends = (zip(first[::way], second[::way], strict=False) for way in (1, -1))
    alike = sum(len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))) for pairs in ends)
    return len(first) if first in second else alike
