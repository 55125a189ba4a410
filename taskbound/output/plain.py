"""Trace text is hostile by design, so it passes through here on its way to a terminal or a page."""

import re

# Control codes other than tab and newline, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text with escape codes spelled out, so that a terminal shows them and does not obey them."""
    return _UNSAFE.sub(lambda code: ascii(code[0])[1:-1], text)
