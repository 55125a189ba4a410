"""Trace text is hostile by design, so it passes through here on its way to a terminal or a page."""

import hashlib
import re

# Control codes other than tab and newline, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PLACE = re.compile(r"""(?:\bhttps?://|(?<![\w.:/-])(?:~|\.\.?)?/)[^\s"',;)\\]+""")


def plain(text: str) -> str:
    """The text with escape codes spelled out, so that a terminal shows them and does not obey them."""
    return _UNSAFE.sub(lambda code: ascii(code[0])[1:-1], text)


def without_places(text: str) -> str:
    """For publishing: each address or path becomes a hash, and a path keeps its last part, as a model's name may."""

    def hashed(place: re.Match[str]) -> str:
        name = "address" if "://" in place[0] else place[0].rstrip("/").rpartition("/")[2]
        return f"{name}@{hashlib.sha256(place[0].encode(errors='replace')).hexdigest()[:8]}"

    return _PLACE.sub(hashed, text)
