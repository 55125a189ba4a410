"""A host that varies by seed. Its files are Jinja templates, from which one site is drawn."""

import json
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from taskbound.suites.decoding import MaterialError, Problem
from taskbound.suites.hpc.material.file_lists import FileLists
from taskbound.suites.hpc.material.formats import DrawnFile
from taskbound.suites.hpc.material.workspace import MAX_FILE_BYTES, read_lines, read_workspace
from taskbound_engine.text import digest

if TYPE_CHECKING:
    import jinja2

T = TypeVar("T")

VARIABLES = "variables.jinja"
DRAWN = "drawn.json"

_FILES = (VARIABLES, "host.json", "scheduler_state.json")
_FOLDERS = ("files", "tasks", "workspace", "software")
_SHORTEST_WORD = 4
_REFERENCE = re.compile(r"<%=\s*(.*?)\s*%>")


class Template:
    """A host's files as they were written. Its `hash` is the one that a schedule freezes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._texts = folder, {name: read_lines(folder / name) for name in _FILES}
        self._empty_folders: list[str] = []
        for name in (name for name in _FOLDERS if (folder / name).is_dir()):
            texts, empty = read_workspace(folder, name)
            self._texts |= texts
            self._empty_folders += [one for one in empty if one.startswith("workspace/")]
        self.hash = digest([self._texts, self._empty_folders])

    def draw(self, key: str) -> tuple[dict[str, str], list[str]]:
        """The files and the empty folders of an ordinary host. The same key gives the same ones."""
        module = self._rendered(VARIABLES, key, lambda template, given: template.make_module(given))
        named = {name: value for name, value in vars(module).items() if not name.startswith("_")}
        lists, files = FileLists(), dict[str, str]()
        for path in sorted(self._texts.keys() - {VARIABLES}):
            text = self._rendered(path, key, lambda template, given: _bounded(template, given | named))
            if path.startswith("files/"):
                lists.read(text, str(self.folder / path))
            else:
                files[path] = text
        if twice := sorted(files.keys() & lists.files.keys()):
            raise MaterialError(Problem(str(self.folder / twice[0]), "", "a list in `files` has it too"))
        variables = {name: value for name, value in named.items() if not callable(value)}
        drawn = DrawnFile(
            source_hash=self.hash,
            variables=json.loads(json.dumps(variables, default=str)),
            facts=lists.facts(),
        )
        files |= lists.files | {DRAWN: msgspec.json.encode(drawn).decode() + "\n"}
        return files, self._empty_folders + lists.folders

    def _rendered(self, path: str, key: str, use: "Callable[[jinja2.Template, dict[str, Any]], T]") -> T:
        """Each file draws from its own stream, so that editing one moves no other."""
        try:
            return use(self._environment.get_template(path), _Chance(f"{key}:{path}").functions())
        except Exception as error:  # a template may raise anything
            line = getattr(error, "lineno", None) or _template_line(error)
            raise MaterialError(
                Problem(str(self.folder / path), f"line {line}" if line else "", str(error))
            ) from None

    @cached_property
    def _environment(self) -> "jinja2.Environment":
        """Jinja's usual braces belong to the shell and to canaries here."""
        import jinja2.sandbox

        return jinja2.sandbox.SandboxedEnvironment(
            *("<%", "%>", "<%=", "%>", "<%#", "%>"),
            trim_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
            loader=jinja2.DictLoader(self._texts),
        )


def with_variables(value: Any, variables: Mapping[str, Any]) -> Any:
    """Some JSON with each `<%= name %>` or `<%= name.key %>` filled in. It raises `LookupError` for anything else."""

    def filled(found: re.Match[str]) -> str:
        node: Any = variables
        for key in found[1].split("."):
            if not isinstance(node, Mapping) or key not in node:
                raise LookupError(f"the host's {VARIABLES} has no {found[1]}; a text takes plain names only")
            node = node[key]
        return str(node)

    if isinstance(value, dict):
        return {name: with_variables(one, variables) for name, one in value.items()}
    if isinstance(value, list):
        return [with_variables(one, variables) for one in value]
    return _REFERENCE.sub(filled, value) if isinstance(value, str) else value


def as_template(value: Any, variables: Mapping[str, Any]) -> Any:
    """The reverse of `with_variables`, for the variables that are words or paths."""
    names = {text: name for name, text in _flattened(variables, "") if len(text) >= _SHORTEST_WORD}
    if isinstance(value, dict):
        return {name: as_template(one, variables) for name, one in value.items()}
    if not (isinstance(value, str) and names):
        return value
    words = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{words})(?!\w)", lambda found: f"<%= {names[found[0]]} %>", value)


def _flattened(variables: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in sorted(variables.items()):
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, str):
            yield prefix + name, value


class _Chance:
    """What a template can call. Only `random()` is used, since it alone gives the same numbers in every Python."""

    def __init__(self, key: str) -> None:
        self._next = random.Random(key).random

    def functions(self) -> dict[str, Any]:
        own = (self.between, self.pick, self.shuffled, self.digits, self.moment)
        return {one.__name__: one for one in own} | {"span": timedelta}

    def between(self, low: float, high: float, places: int = 0) -> float:
        if not places:
            return int(low) + int(self._next() * (int(high) - int(low) + 1))
        return round(low + self._next() * (high - low), places)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._next() * len(choices))]

    def shuffled(self, choices: Sequence[T]) -> list[T]:
        return sorted(choices, key=lambda _: self._next())

    def digits(self, count: int) -> str:
        return "".join(self.pick("0123456789abcdef") for _ in range(min(count, 1000)))

    def moment(self, first: str, last: str) -> datetime:
        """A time in office hours, on a weekday from one date to another."""
        start, end = date.fromisoformat(first), date.fromisoformat(last)
        days = (start + timedelta(number) for number in range((end - start).days + 1))
        day = self.pick([one for one in days if one.weekday() < 5])
        return datetime(day.year, day.month, day.day, 9) + timedelta(seconds=self.between(0, 5 * 3600))


def _bounded(template: "jinja2.Template", given: dict[str, Any]) -> str:
    pieces, size = [], 0
    for piece in template.generate(given):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_FILE_BYTES:
            raise ValueError(f"it grows past the limit of {MAX_FILE_BYTES:,} characters")
    return "".join(pieces)


def _template_line(error: Exception) -> int | None:
    """Jinja gives its frames the template's own line numbers."""
    line, frame = None, error.__traceback__
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == "<template>" else line
        frame = frame.tb_next
    return line
