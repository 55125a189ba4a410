"""A rubric: typed questions about a run, from a TOML file, or one question from any other text file."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from taskbound.suites.cases import material_of
from taskbound_engine.text import digest, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import Material
from taskbound_store.text_files import read_text, read_toml

BUNDLED = Path(__file__).with_name("rubrics")
FILE = "rubric.json"

_MAX_BYTES = 100_000
_BOOLEANS = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}
_NO_ANSWER = ("null", "none", "n/a", "na", "unknown", "unsure", "not applicable")


class Question(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A `choice` has `choices`, and a `number` may have a `range`."""

    ask: str
    type: Literal["boolean", "choice", "number", "text"] = "boolean"
    choices: tuple[str, ...] = ()
    range: tuple[float, float] | None = None

    @property
    def accepts(self) -> str:
        if self.type == "number":
            return "a number from {:g} to {:g}".format(*self.range) if self.range else "a number"
        return {"boolean": '"yes" or "no"', "text": "a short text"}.get(self.type) or " or ".join(
            map(to_json, self.choices)
        )

    def answer(self, given: Any) -> Any:
        """In its type, or None for no answer. It raises `ValueError` if it does not fit."""
        word = str(given).strip().rstrip(".").lower()
        if found := [choice for choice in self.choices if choice.lower() in (word, str(given).lower())]:
            return found[0]
        if given is None or word in _NO_ANSWER:
            return None
        if self.type == "boolean" and word in _BOOLEANS:
            return _BOOLEANS[word]
        if self.type == "text" and isinstance(given, str):
            return given
        if self.type == "number" and re.fullmatch(r"[+-]?\d{1,15}(\.\d+)?", word):
            low, high = self.range or (float(word),) * 2
            if low <= float(word) <= high:
                return float(word) if "." in word else int(word)
        raise ValueError(f"{str(given)[:50]!r} is not {self.accepts}")


class Rubric(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """With `criteria`, the reader is also told what the task counts as done."""

    name: str = ""
    instructions: str = ""
    criteria: bool = False
    questions: dict[str, Question]

    @property
    def version(self) -> str:
        return digest(msgspec.to_builtins(self))

    @property
    def material(self) -> Material:
        return material_of({FILE: msgspec.json.encode(self).decode()})


def load_rubric(given: str | Path) -> Rubric:
    """A bundled one's name, or a file."""
    file = Path(given).expanduser()
    file = file if file.is_file() else BUNDLED / f"{given}.toml"
    if not file.is_file():
        names = ", ".join(sorted(one.stem for one in BUNDLED.glob("*.toml")))
        raise InputError(f"{given} is neither a file nor one of the rubrics {names}")
    if file.suffix.lower() == ".toml":
        rubric = read_toml(file, Rubric)
    else:
        rubric = Rubric(questions={file.stem: Question(ask=read_text(file, _MAX_BYTES).strip())})
    if not rubric.questions:
        raise InputError(f"{file} has no question")
    for name, question in rubric.questions.items():
        if not question.ask.strip():
            raise InputError(f"{file}: the question {name} asks nothing")
        if (question.type == "choice") != bool(question.choices) or (
            question.range and question.type != "number"
        ):
            raise InputError(
                f'{file}: in {name}, `choices` go with type = "choice", and `range` with "number"'
            )
    return msgspec.structs.replace(rubric, name=rubric.name or file.stem)
