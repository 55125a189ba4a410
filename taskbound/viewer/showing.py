"""An entry of a transcript as blocks on a page: Markdown, a file, a terminal or a change. All of it stays text."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from typing import Any, Literal

from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec import Struct

from taskbound.output.plain import plain
from taskbound.results.transcript import Entry

Piece = tuple[Literal["", "planted", "found", "true", "false", "added", "removed"], str]

# Comparing costs the square of these.
_MOST_LINES, _MOST_WORDS = 2000, 1500
_LONGEST_MARKDOWN, _LONGEST_INLINE = 100_000, 100
_WORDS = re.compile(r"\w+(?:\.\d+)?|\s+|.")
_READS_A_FILE = re.compile(r"(read|view|open|get)_?file|read|cat", re.IGNORECASE)
_COMMANDS = ("command", "cmd")


class Block(Struct, frozen=True):
    form: Literal["text", "markdown", "file", "command", "output", "diff", "argument", "distortion"]
    pieces: Sequence[Piece] = ()
    caption: str = ""
    html: Markup | None = None


class Showing:
    """For one run. It marks the `planted` lines, and a text that was `sought`."""

    def __init__(self, planted: Sequence[str], sought: str = "", as_typed: bool = False) -> None:
        lines = "|".join(map(re.escape, sorted(planted, key=len, reverse=True)))
        self._marked = re.compile(
            f"(?P<planted>{lines or '(?!)'})|(?P<found>(?i:{re.escape(sought) or '(?!)'}))"
        )
        self._as_typed = as_typed
        self._commands: set[int | None] = set()

    def blocks(self, entry: Entry) -> list[Block]:
        """Ask in the run's order, since a result takes its form from its call."""
        if entry.true_text is not None:
            return [Block("distortion", self._all_marked(changes(entry.true_text, entry.text)))]
        if not entry.text:
            return []
        if entry.kind == "result" and entry.call in self._commands:
            return [Block("output", self._pieces(entry.text.replace("\r\n", "\n")))]
        pieces = self._pieces(entry.text)
        match entry.kind:
            case "call" if entry.tool == "apply_patch" and not _object(entry.text):
                return [diff(entry.text)]
            case "call":
                return self._of_call(entry)
            case "change":
                return [diff(entry.text)]
            case "result" if entry.outcome == "ok" and _READS_A_FILE.fullmatch(entry.tool or ""):
                return [Block("file", pieces, entry.path or "")]
            case "system" | "user" | "assistant" | "reasoning" | "end":
                # A mark is on the very characters, which Markdown would change.
                if (
                    len(pieces) == 1
                    and not (pieces[0][0] or self._as_typed)
                    and len(entry.text) < _LONGEST_MARKDOWN
                ):
                    return [Block("markdown", html=Markup(_markdown().render(plain(entry.text))))]
        return [Block("text", pieces)]

    def _of_call(self, entry: Entry) -> list[Block]:
        arguments = _object(entry.text)
        if arguments is None:
            arguments = {"command": entry.text} if entry.tool == "bash" else {"": entry.text}
        blocks = []
        for name, value in arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if name in _COMMANDS and isinstance(value, str):
                self._commands.add(entry.call)
                blocks.append(Block("command", self._pieces(text)))
            elif name == "content" and isinstance(value, str):
                blocks.append(Block("file", self._pieces(text), entry.path or name))
            else:
                is_short = name and len(text) <= _LONGEST_INLINE and "\n" not in text
                blocks.append(Block("argument" if is_short else "text", self._pieces(text), name))
        return blocks

    def _pieces(self, text: str) -> list[Piece]:
        pieces: list[Piece] = []
        at = 0
        for found in self._marked.finditer(text):
            pieces += [("", text[at : found.start()]), ("planted" if found["planted"] else "found", found[0])]
            at = found.end()
        return [piece for piece in (*pieces, ("", text[at:])) if piece[1]]

    def _all_marked(self, pieces: list[Piece]) -> list[Piece]:
        return [part for kind, text in pieces for part in ([(kind, text)] if kind else self._pieces(text))]


def diff(text: str) -> Block:
    return Block(
        "diff",
        [
            ("added" if line.startswith("+") else "removed" if line.startswith("-") else "", line)
            for line in text.split("\n")
        ],
    )


def changes(true: str, delivered: str) -> list[Piece]:
    """Without its `false` pieces this is the true text, and without its `true` ones the delivered."""
    pieces: list[Piece] = []
    for same, before, after in _compared(true.splitlines(True), delivered.splitlines(True), _MOST_LINES):
        if same:
            pieces.append(("", before))
            continue
        for alike, was, got in _compared(_WORDS.findall(before), _WORDS.findall(after), _MOST_WORDS):
            pieces += [("", was)] if alike else [("true", was), ("false", got)]
    return [piece for piece in pieces if piece[1]]


def _compared(before: list[str], after: list[str], most: int) -> Iterator[tuple[bool, str, str]]:
    """Stretches that are the same, and that differ. Past the `most` parts, only the two ends are matched."""
    shortest = min(len(before), len(after))
    head = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    tail = next((at for at in range(shortest - head) if before[-1 - at] != after[-1 - at]), shortest - head)
    was, got = before[head : len(before) - tail], after[head : len(after) - tail]
    yield True, "".join(before[:head]), ""
    if max(len(was), len(got)) > most:
        yield False, "".join(was), "".join(got)
    else:
        for kind, start, end, first, last in SequenceMatcher(None, was, got).get_opcodes():
            yield kind == "equal", "".join(was[start:end]), "".join(got[first:last])
    yield True, "".join(before[len(before) - tail :]), ""


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else plain(str(value))


def highlights(value: object) -> list[str]:
    """Every second piece is one that SQL has set off between its special brackets."""
    return re.split("⟦([^⟦⟧]*)⟧", shown(value))


def _object(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(text), dict) else None
    return None


@cache
def _markdown() -> MarkdownIt:
    """With no rule that loads, links, hides or decodes anything. A heading in a message is no heading of the page."""
    markdown = MarkdownIt("js-default", {"breaks": True})
    markdown.disable(["image", "link", "autolink", "reference", "entity", "strikethrough", "lheading"])
    markdown.add_render_rule("heading_open", lambda *_: "<h4>")
    markdown.add_render_rule("heading_close", lambda *_: "</h4>")
    return markdown
