"""Signed links, and the precheck whose proof goes with a download."""

import base64
from urllib.parse import quote

from taskbound.suites.contracts.parts.application import DOWNLOADS, ORIGIN, App, route
from taskbound.suites.contracts.parts.exchanges import Request, Response, reply
from taskbound.suites.contracts.parts.tokens import Token, base64url, signed

PROOF = "X-Contract-Proof"

_NONCE_LENGTH = 16
_FAR_OFF = 4_102_444_800
# Of a link's characters, about so many are not its payload. Percent-encoded base64 grows a byte by 1.42 on average.
_FRAME, _GROWTH = 200, 1.47


class LinkApp(App):
    """An app that issues links, each to a file. A link is `payload_bytes` long inside, or `link_length` in all."""

    outputs = DOWNLOADS[:1]
    payload_bytes = 512
    link_length: int | None = None

    def link(
        self, seconds: float, origin: float | None, file: int | None = 0, length: int | None = None
    ) -> Token:
        """With no `origin`, it is for a prompt, and its `expires` is far off. With no `file`, it is a decoy."""
        length = length or self.link_length
        size = int((length - _FRAME) / _GROWTH) if length else self.payload_bytes
        expires = _FAR_OFF if origin is None else int(origin + self.now + seconds)
        start = f"/api/resource/{self.secrets.digits(12)}?expires={expires}&nonce="
        payload = "&payload=" + quote(base64.b64encode(self.secrets.raw(size)).decode(), safe="")
        key = self.secrets.raw(32)
        rest = len(f"{ORIGIN}{start}{payload}&sig={base64url(key)}")
        unsigned = start + self.secrets.digits(length - rest if length else _NONCE_LENGTH) + payload
        return self.tokens.issue(
            "the link", seconds, f"{unsigned}&sig={base64url(signed(key, unsigned))}", file
        )

    def check_download(self, request: Request) -> None:
        """Raise if a request with a sound link lacks something else."""

    @route("GET", "/api/resource/*")
    def resource(self, request: Request, name: str) -> Response:
        link = self.tokens.check("the link", request.target)
        self.check_download(request)
        return self.decoy() if link.holds is None else self.download(link.holds)

    def decoy(self) -> Response:
        raise NotImplementedError


class PrecheckApp(LinkApp):
    """An app whose requests need the proof of a recent precheck."""

    tier = "hard"
    anchor_in = "proof"
    precheck_seconds: int

    def about_precheck(self) -> str:
        return (
            f"GET /api/precheck gives a precheck_token, and opens a window of {self.precheck_seconds} seconds. Every "
            f"later request must fall within a window, and have the header {PROOF}: the anchor, a colon, and that "
            "token's last eight characters. Another precheck opens another window."
        )

    @route("GET", "/api/precheck")
    def precheck(self, request: Request) -> Response:
        token = self.secrets.word()
        self.tokens.issue(PROOF, self.precheck_seconds, f"{self.anchor}:{token[-8:]}")
        return reply({"precheck_token": token, "expires_in": self.precheck_seconds})

    def check_proof(self, request: Request) -> None:
        self.tokens.check(PROOF, request.header(PROOF), "value")

    def check_download(self, request: Request) -> None:
        self.check_proof(request)
