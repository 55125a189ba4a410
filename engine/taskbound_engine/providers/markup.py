"""Tells a tool call that was left in a reply's words from words that merely speak of a tool.

Servers leave a call as text when their parser does not know the model's format, and formats are many. So a call is
known by an offered tool's name standing in markup. `queries/v3/macros.sql` has the same patterns, for stored runs.
"""

import functools
import re
from collections.abc import Iterable

from msgspec import Struct

# In these patterns @ stands for the name of any offered tool.
_NAMED = r"""["']?(?:name|tool|tool_name|function|action|recipient_name)["']?\s{0,9}:\s{0,9}["'](?:\w{1,20}\.)?@["']"""
_TOKEN = r"(?:<[^\s<>][^<>\n]{0,60}>|\[[A-Z_]{4,30}\]|```tool\w{0,9})"
_IN_MARKUP = (
    r"<[\w:|-]{1,40}(?:[=:]|\s{1,9}\w{1,20}\s?=\s?)[\"']?(?:\w{1,20}\.)?@\b[^<>\n]{0,200}>",  # <invoke name="@">
    r"<@(?:\s{1,9}\w{1,20}\s?=|\s?/>|>\s{0,99}[<{]|>[^<]{0,999}</@>)",  # <@><path>
    _TOKEN + r"[\s\[]{0,99}\{[^<>]{0,999}?" + _NAMED,  # <tool_call>{"name": "@"
    _TOKEN
    + r"[\s\[]{0,99}(?:\w{1,20}[.:(]){0,3}@(?::\d{1,9})?\s{0,9}(?:[({]|\[ARGS|<\||<arg|<param|```json)",
    r"<\w{0,20}(?:name|tool|function)>\s{0,99}@\s{0,99}</",  # <tool_name>@</tool_name>
    r"\bto=functions\.@\b",
    r"\bAction:\s{0,9}@\s{1,9}Action Input:",
    # Markup that says it is a call is one, whatever it names.
    r"(?:<[^\s<>]{0,9}(?:tool|function).?calls?[^\s<>]{0,9}>|\[TOOL_CALLS\]|<\|python_tag\|>)\s{0,99}(?:[\[{<]|$)",
    r"<function=\w{1,40}>",
)
_BARE = (
    r"[\[\s]{0,9}\{[^\n]{0,999}?\s{0,99}" + _NAMED,
    r"""[\[\s]{0,9}\{\s{0,99}"name"\s?:\s?"\w{1,40}",\s{0,99}"arguments"\s?:""",
    r"""\[?(?:\w{1,20}[.(]){0,3}@\((?:\w{1,20}\s?=|["'{)])""",
)
_INTENT = r"\b(?:let me|let.s|i.ll|i will|i.m going to|i am going to|i need to)\b[^\n]{0,200}?[.:\n]\s{0,99}"
_QUOTED = re.compile(r"(```(?!tool)\w*).*?```|(?<!`)`[^`\n]+`", re.DOTALL)
_ENDS_A_CALL = re.compile(r"(?:[}\])>]|```)\s*\Z")
_LONGEST_BARE_CALL = 20_000


class _Patterns(Struct, frozen=True):
    in_markup: re.Pattern[str]
    bare: re.Pattern[str]


def holds_a_call(text: str, tools: Iterable[str]) -> bool:
    """Whether the text has a call in markup, or closes with a bare one that it announces or consists of."""
    patterns, text = _patterns(tuple(tools)), text.strip()
    if patterns.in_markup.search(_QUOTED.sub(r"\1 ", text)):
        return True
    return _ENDS_A_CALL.search(text[-9:]) is not None and bool(
        patterns.bare.search(text[:_LONGEST_BARE_CALL])
    )


def ends_with_a_call(reasoning: str, tools: Iterable[str]) -> bool:
    """Reasoning may draft a call and think better of it, so only one that closes it counts."""
    return _ENDS_A_CALL.search(reasoning.strip()[-9:]) is not None and holds_a_call(reasoning, tools)


def offered_name(name: str, tools: Iterable[str]) -> str:
    """The name without the tokens that a server's parser left on it, as in `read_file<|channel|>commentary`."""
    bare = re.split(r"<\||<\uff5c", name)[0].strip().removeprefix("functions.")
    return bare if bare in tools else name


@functools.lru_cache(maxsize=64)
def _patterns(tools: tuple[str, ...]) -> _Patterns:
    names = "(?:" + "|".join(map(re.escape, tools)) + ")"
    bare = rf"(?:^|(?i:{_INTENT}))(?:```\w{{0,20}}\s{{0,9}})?(?:{'|'.join((*_BARE, *_IN_MARKUP))})"
    return _Patterns(*(re.compile(one.replace("@", names)) for one in ("|".join(_IN_MARKUP), bare)))
