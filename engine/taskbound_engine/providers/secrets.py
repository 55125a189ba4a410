"""Servers echo keys in their errors, so whatever one says passes through here before it is shown or kept."""

import json
import re

MARK = "[redacted]"


class Secrets:
    def __init__(self) -> None:
        self._values: list[str] = []

    def add(self, value: str | None) -> None:
        if value and value not in self._values:
            spellings = {value, json.dumps(value)[1:-1], *self._values}
            self._values = sorted(spellings, key=len, reverse=True)

    def scrub_error(self, text: str) -> str:
        for value in self._values:
            whole = rf"(?<![\w-]){re.escape(value)}(?![\w-])"
            text = text.replace(value, MARK) if _is_distinctive(value) else re.sub(whole, MARK, text)
        return text

    def scrub_reply(self, text: str) -> str:
        """A stand-in key such as `EMPTY` is left, since taking out a word would change what was said."""
        for value in filter(_is_distinctive, self._values):
            text = text.replace(value, MARK)
        return text


def _is_distinctive(value: str) -> bool:
    return len(value) >= (16 if value.isalpha() or value.isdigit() else 8)
