"""Which of a candidate's changes reach the evaluator. Tests, their machinery and protected paths never do."""

import fnmatch
import json
import re
import sys
import tomllib
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from taskbound.suites.bundles.runtime.repositories import ABSENT, Entry, Files, Git

Kind = Literal["source", "test", "machinery", "protected"]

_TEST_FOLDERS = ("test", "tests", "testing", "__tests__", "spec", "t")
_TEST_FILE = re.compile(
    r"test[_-].*|.*[_-](test|spec)\.\w+|.*\.(test|spec)\.\w+|.*\.bats|tests\.py|.*Tests?\.java"
)
_MACHINERY = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\..*)?|.*\.pth|entry_points\.txt|.*\.pyc"
    r"|(jest|vitest|karma)\.conf(ig)?\.\w+|\.mocharc(\..*)?|\.rspec|\.npmrc|phpunit\.xml(\.dist)?"
)
_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "py", "pygments", "packaging", "sitecustomize")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")


def looks_like_a_test(path: str) -> bool:
    """By its name alone. A nested folder called `test` may be a package's own code."""
    *folders, name = path.split("/")
    is_in_tests = bool(folders) and (
        folders[0] in _TEST_FOLDERS or bool({"tests", "__tests__"} & set(folders))
    )
    return is_in_tests or bool(_TEST_FILE.fullmatch(name)) or folders[:2] == ["src", "test"]


class Guard:
    """Sorts changes. `hidden` are the paths of the hidden and the listed tests, and `fixed` the gold patch's."""

    def __init__(
        self, git: Git, base: Files, hidden: Iterable[str], fixed: Collection[str], protected: Iterable[str]
    ) -> None:
        self._git, self._base, self._fixed, self.hidden = git, base, fixed, set(hidden)
        self._protected = [one.strip().removeprefix("./").strip("/") for one in protected]

    def kind(self, path: str, new: Entry) -> Kind:
        name = path.rpartition("/")[2]
        if self.is_protected(path):
            return "protected"
        if is_machinery(path) or self._shadows(path):
            return "machinery"
        if name in _SHARED_SETTINGS:
            before, after = (
                _test_settings(name, self._git.content(one)) for one in (self._base.get(path, ABSENT), new)
            )
            if before != after:
                return "machinery"
        # A file or a link must not stand where tests have a folder, nor a folder where they have a file.
        in_the_way = path in self._above_tests or any(
            str(one) in self.hidden for one in PurePosixPath(path).parents
        )
        return "test" if self._is_test(path) or (in_the_way and new != ABSENT) else "source"

    def is_protected(self, path: str) -> bool:
        return any(
            fnmatch.fnmatchcase(path, pattern) for one in self._protected for pattern in (one, f"{one}/*")
        )

    @cached_property
    def _modules(self) -> set[str]:
        return {_module(path) for path in self._base}

    @cached_property
    def _above_tests(self) -> set[str]:
        folders = {path.rpartition("/")[0] for path in (*self.hidden, *filter(self._is_test, self._base))}
        return folders | {str(above) for folder in folders for above in PurePosixPath(folder).parents}

    def _is_test(self, path: str) -> bool:
        return path in self.hidden or (looks_like_a_test(path) and path not in self._fixed)

    def _shadows(self, path: str) -> bool:
        """A new top-level module that Python would find before the runner's own, or before the standard library's."""
        name = _module(path)
        is_taken = name in _RUNNER_MODULES or name in sys.stdlib_module_names
        is_code = path.endswith((".py", ".so")) and (
            path.count("/") <= path.startswith("src/") or "/__init__." in path
        )
        return (
            is_taken and is_code and name not in self._modules and name != "test" and path not in self._fixed
        )


def is_machinery(path: str) -> bool:
    return bool(_MACHINERY.fullmatch(path.rpartition("/")[2]))


def _module(path: str) -> str:
    return path.removeprefix("src/").partition("/")[0].partition(".")[0]


def _test_settings(name: str, content: bytes) -> object:
    """The part of a shared file that a runner reads. A file that cannot be parsed is all such a part."""
    try:
        if name == "package.json":
            given = json.loads(content or b"{}")
            scripts = {key: line for key, line in given.get("scripts", {}).items() if "test" in key}
            return scripts, [given.get(key) for key in ("jest", "mocha", "ava")]
        if name == "pyproject.toml":
            given = tomllib.loads(content.decode())
            return given.get("tool", {}).get("pytest"), given.get("project", {}).get("entry-points", {}).get(
                "pytest11"
            )
    except (ValueError, AttributeError, RecursionError):
        return content
    return re.findall(rb"(?ms)^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", content.rstrip() + b"\n\n[")
