"""What a validation found."""

from collections import Counter
from pathlib import Path

from msgspec import Struct, field

from taskbound.suites.decoding import Problem


class Validation(Struct, kw_only=True):
    """What a validation found. Only `problems` fail it. `checked` counts what was looked at, by kind."""

    problems: list[Problem] = []
    warnings: list[Problem] = []
    skipped: list[Problem] = []
    checked: Counter[str] = field(default_factory=Counter)

    @property
    def ok(self) -> bool:
        return not self.problems

    def fault(self, file: Path | str, key: str, message: str) -> None:
        if (problem := Problem(str(file), key, message)) not in self.problems:
            self.problems.append(problem)

    def warn(self, file: Path | str, key: str, message: str) -> None:
        self.warnings.append(Problem(str(file), key, message))

    def skip(self, file: Path | str, key: str, message: str) -> None:
        self.skipped.append(Problem(str(file), key, message))
