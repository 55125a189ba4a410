"""The meanings of the terms that a page uses, from `terms.toml`."""

import re
import tomllib
from functools import cache
from html import unescape
from importlib import resources

import msgspec
from msgspec import Struct

from taskbound.report.structure import Report
from taskbound_store.defaults import DEFAULT_SUITE


class Term(Struct, frozen=True, forbid_unknown_fields=True):
    """One entry. `found` is a pattern for its forms, if they go beyond its name and plural. With `suites`, it has
    this meaning only in those."""

    name: str
    means: str
    found: str = ""
    suites: tuple[str, ...] = ()

    def is_in(self, text: str) -> bool:
        return re.search(rf"\b(?:{self.found or re.escape(self.name) + 's?'})\b", text, re.I) is not None


def terms_used(html: str, report: Report) -> list[Term]:
    """The terms in the page's text, and those that their meanings use in turn, in alphabetical order."""
    suites = {part.suite for part in report.suites if part.arms}
    if report.lines or not suites:
        suites.add(DEFAULT_SUITE)
    unused = [term for term in _terms() if not term.suites or suites.intersection(term.suites)]
    text = unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S))
    text, used = " ".join(text.replace("_", " ").split()), list[Term]()
    while found := [term for term in unused if term not in used and term.is_in(text)]:
        used += found
        text = " ".join(term.means for term in found)
    return sorted(used, key=lambda term: term.name.lower())


@cache
def _terms() -> list[Term]:
    text = resources.files(__package__).joinpath("terms.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text)["terms"], list[Term])
