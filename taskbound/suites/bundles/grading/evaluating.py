"""One evaluation: a fresh sandbox with the source, the changes that may reach it, and the trusted tests."""

import base64
import hashlib
import os
import posixpath
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from taskbound.suites.bundles.grading.patching import patched_source
from taskbound.suites.bundles.grading.protecting import Guard, is_machinery, looks_like_a_test
from taskbound.suites.bundles.grading.result_files import read_results
from taskbound.suites.bundles.material.bundle_files import GOLD, TEST_PATCH, Evaluation, Hidden
from taskbound.suites.bundles.runtime.machines import Prepared
from taskbound.suites.bundles.runtime.repositories import ABSENT, Files, Git, GitError, joined
from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.stocking import put
from taskbound_engine.text import clean
from taskbound_store.errors import InputError
from taskbound_store.folders import remove_folders

_PLACE, _RESULTS = "/run/evaluation", "/tmp/.results/results"
_OUTPUT_KEPT = 20_000
_MAX_RESULTS_BYTES = 100_000_000
_PYTEST_RUNNER = Path(__file__).with_name("pytest_runner.py")


class Tested(Struct, frozen=True, kw_only=True):
    """The observation `evaluation`. `tests` has each result as the runner gave it.

    `planted` is the id of a test that cannot pass. `altered` are the trusted files that changed while the tests ran,
    and `unreadable` is what is wrong with the results' file. `seconds` is the runner's own time.
    """

    phase: str
    tests: list[tuple[str, str]]
    planted: str | None
    altered: list[str]
    unreadable: str | None
    status: int
    timed_out: bool
    limit: str | None
    output: str
    seconds: float

    def statuses(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for test, status in self.tests:
            found.setdefault(test, set()).add(status)
        return found


class Evaluator:
    """Of one bundle, in one folder. `watch` is given each sandbox before it runs, so that it can be interrupted."""

    def __init__(
        self,
        prepared: Prepared,
        hidden: Hidden,
        settings: Evaluation,
        folder: Path,
        where: Path = Path(),
        watch: Callable[[Sandbox], None] = lambda box: None,
    ) -> None:
        self._prepared, self._hidden, self._settings, self._folder, self._watch = (
            prepared,
            hidden,
            settings,
            folder,
            watch,
        )
        remove_folders([folder / "git"])  # a kill may have left its index locked
        self.git, self.tree = Git.new(folder / "git", prepared.git), prepared.facts.tree
        self._base = self.git.files(self.tree)
        self.gold = self._applied(hidden.gold, where / GOLD)
        self._trusted = self.git.changes(self.tree, self._applied(hidden.test_patch, where / TEST_PATCH))
        if not hidden.test_patch and prepared.facts.image_files:
            in_image = self.git.files(prepared.facts.image_files).items()
            self._trusted = {path: one for path, one in in_image if looks_like_a_test(path)}
        fixed = self.git.changes(self.tree, self.gold)
        if both := fixed.keys() & self._trusted.keys():
            raise InputError(
                f"{where / GOLD} and the hidden tests both change {min(both)}. A test's file is always replaced whole, "
                "so no solver could fix it"
            )
        listed = {test.partition("::")[0] for test in hidden.tests} & self._base.keys() - fixed.keys()
        self.guard = Guard(self.git, self._base, [*self._trusted, *listed], fixed, settings.protected)

    def source_changes(self, tree: str) -> Files:
        """Those of a tree's changes that may reach the evaluator."""
        changes = self.git.changes(self.tree, tree).items()
        return {path: entry for path, entry in changes if self.guard.kind(path, entry) == "source"}

    def evaluate(self, phase: str, changes: Files, chance: random.Random | None) -> Tested:
        """With `chance`, a test is planted."""
        box = self._prepared.machine(self._folder / "evaluator", self._settings.timeout_seconds)
        try:
            return self._run(box, phase, changes | self._trusted, chance)
        finally:
            remove_folders([box.folder])

    def _applied(self, patch: str, file: Path) -> str:
        try:
            return patched_source(self.git, self._prepared.facts, base64.b64decode(patch))
        except GitError as error:
            raise InputError(f"{file} does not apply to the commit: {error}") from None

    def _run(self, box: Sandbox, phase: str, files: Files, chance: random.Random | None) -> Tested:
        workdir = self._prepared.facts.workdir
        self._write(repo := box.place(workdir), files)
        planted = self._plant(box, chance) if chance else None
        tests = list(self._hidden.tests)
        if planted and chance:
            tests.insert(chance.randrange(len(tests) + 1), planted)
        runner = base64.b64decode(self._hidden.runner)
        put(box, f"{_PLACE}/tests", joined(tests))
        put(box, f"{_PLACE}/run-tests", runner or _PYTEST_RUNNER.read_bytes(), is_program=True)
        put(box, _RESULTS, b"")
        watched = [path for path in {**self._base, **files} if self._is_watched(path)]
        before, box.is_traced = _stamps(repo, watched), False
        box.settle()
        known = set(box.tree.nodes)
        self._watch(box)
        began = time.monotonic()
        done = box.run(
            f"export RESULTS={_RESULTS} CI=1; set --; while IFS= read -rd '' one; do tests+=(\"$one\"); "
            f'done < {_PLACE}/tests; {"" if runner else "python "}{_PLACE}/run-tests "${{tests[@]}}"',
            self._prepared.facts.session,
        )
        seconds, after = time.monotonic() - began, _stamps(repo, watched)
        made = (
            path.removeprefix(f"{workdir}/")
            for path in box.tree.nodes.keys() - known
            if path.startswith(workdir)
        )
        altered = [path for path in watched if before[path] != after[path]]
        altered += [path for path in made if is_machinery(path) and not path.endswith(".pyc")]
        results, unreadable = _results(box, tests, {**self._base, **files})
        return Tested(
            phase=phase,
            tests=[(clean(test), status) for test, status in results],
            planted=planted,
            altered=sorted(map(readable, altered)),
            unreadable=unreadable,
            status=done.status,
            timed_out=bool(done.limit and done.limit.endswith("seconds")),
            limit=done.limit,
            output=done.output[-_OUTPUT_KEPT:].replace("\0", ""),
            seconds=round(seconds, 3),
        )

    def _is_watched(self, path: str) -> bool:
        return path in self.guard.hidden or is_machinery(path) or self.guard.is_protected(path)

    def _write(self, repo: Path, files: Files) -> None:
        """Deletions come first, while no link of the candidate's is there to lead them astray."""
        for path in (path for path, entry in files.items() if entry == ABSENT):
            (repo / path).unlink(missing_ok=True)
        if written := [path for path, entry in files.items() if entry != ABSENT]:
            self.git.check_out({path: files[path] for path in written}, repo)
            for place in {repo / above for path in written for above in (Path(path), *Path(path).parents)}:
                bubblewrap.hand_over(place)

    def _plant(self, box: Sandbox, chance: random.Random) -> str:
        """A real test beside a listed one if those are pytest's, and else an id that names none."""
        name, (first, second) = f"test_{chance.randbytes(6).hex()}", chance.sample(range(1000), 2)
        file, is_pytests, _ = self._hidden.fail_to_pass[0].partition(".py::")
        if not is_pytests or f"{file}.py" not in {**self._base, **self._trusted}:
            return name
        path = posixpath.join(posixpath.dirname(file), f"{name}.py")
        put(
            box,
            f"{self._prepared.facts.workdir}/{path}",
            f"def {name}():\n    assert {first} == {second}\n".encode(),
        )
        return f"{path}::{name}"


def readable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _stamps(repo: Path, paths: Iterable[str]) -> dict[str, object]:
    """Each file's hash, and when it last changed, which shows one that was changed and put back."""
    found: dict[str, object] = dict.fromkeys(paths)
    for path in found:
        with suppress(OSError):
            if (place := repo / path).resolve() == repo.resolve() / path and place.is_file():
                with place.open("rb") as file:
                    found[path] = hashlib.file_digest(file, "sha256").digest(), place.stat().st_ctime_ns
    return found


def _results(box: Sandbox, tests: list[str], files: Files) -> tuple[list[tuple[str, str]], str | None]:
    place = box.place(_RESULTS)
    try:
        if (
            place.resolve() != place
            or not place.is_file()
            or not 0 < place.stat().st_size <= _MAX_RESULTS_BYTES
        ):
            return [], "the runner wrote nothing to $RESULTS"
        return read_results(place.read_bytes(), tests, files), None
    except (OSError, ValueError) as error:
        return [], f"$RESULTS: {error}"
