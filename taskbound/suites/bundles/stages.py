"""The stages of a run: a fresh baseline, the solver, its frozen patch, and a fresh evaluation of that."""

import random
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from taskbound.suites.bundles import solving
from taskbound.suites.bundles.grading import patching
from taskbound.suites.bundles.grading.evaluating import Evaluator, Tested, readable
from taskbound.suites.bundles.material.bundle_files import Evaluation, Hidden
from taskbound.suites.bundles.runtime.machines import FACTS, Prepared
from taskbound.suites.bundles.runtime.preparing import prepared_folder
from taskbound.suites.bundles.runtime.repositories import ABSENT, Files
from taskbound_engine.protocols import Action, InFolder, Result, RunEnded
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.text import to_json
from taskbound_store.disk import write_atomically
from taskbound_store.errors import InputError
from taskbound_store.events import AnyEvent, Observation
from taskbound_store.folders import remove_folders

DEFIED = "the baseline defies the bundle's expectations"

_TEXT_KEPT = 20_000


class Bundle(Struct, frozen=True, kw_only=True):
    """A bundle as a case keeps it. `runtime` is the key of what was prepared for it."""

    description: str
    commit: str
    runtime: str
    workdir: str
    evaluation: Evaluation
    hidden: Hidden


class _Frozen(Struct, frozen=True):
    """On the disk from when the solver's sandbox is deleted. `patch` is None if it was past the limit."""

    patch: str | None
    seconds: float


class Stages(InFolder):
    """One run. A validation goes on whatever its baseline shows."""

    tools, begins = solving.TOOLS, True

    def __init__(self, bundle: Bundle, home: Path, seed: int, is_validation: bool) -> None:
        self._bundle, self._home, self._seed, self._is_validation = bundle, home, seed, is_validation
        self._baseline: Tested | None = None
        self._checkout: solving.Checkout | None = None
        self._running: Sandbox | None = None
        self._is_interrupted = False

    def describe(self, tool: str, args: Mapping[str, Any]) -> Action:
        return solving.describe(tool, args)

    def open(self, folder: Path, executed: int) -> bool:
        self._folder, self._executed = folder, executed
        if (folder / "frozen").exists() and self._baseline:
            return True
        if not executed:
            remove_folders([folder])
            folder.mkdir(mode=0o700, parents=True)
        elif self._session.exists():
            self._checkout = solving.Checkout(self._prepared, folder / "solver", self._session.read_bytes())
        return not executed or self._session.exists()

    def interrupt(self) -> None:
        self._is_interrupted = True
        if self._running:
            self._running.interrupt()

    def begin(self) -> Sequence[Observation]:
        began = time.monotonic()
        self._baseline = self._evaluator.evaluate("baseline", {}, random.Random(self._seed))
        if self._bundle.hidden.runner and self._is_defied and _is_misled(self._baseline):
            self._baseline = self._evaluator.evaluate("baseline", {}, None)
        return [
            _observed("runtime", self._prepared.facts.identity | {"tree": self._prepared.facts.tree}),
            _observed("evaluation", self._baseline),
            _phase("baseline", time.monotonic() - began),
        ]

    def follow(self, recorded: Sequence[AnyEvent]) -> None:
        for event in recorded:
            if isinstance(event, Observation) and event.topic == "evaluation":
                self._baseline = msgspec.json.decode(event.data_json, type=Tested)

    def ending(self) -> RunEnded | None:
        return RunEnded("error", error=DEFIED) if self._is_defied and not self._is_validation else None

    def execute(self, action: Action) -> Result:
        self._session.unlink(missing_ok=True)
        self._checkout = self._checkout or solving.Checkout(self._prepared, self._folder / "solver", None)
        self._watch(self._checkout.box)
        result = self._checkout.execute(action, self._evaluator.git)
        self._executed += 1
        self._session.write_bytes(self._checkout.session)
        return result

    def finish(self) -> Sequence[Observation]:
        if self.ending():
            return ()
        assert self._baseline
        frozen, evaluator = self._freeze(), self._evaluator
        if frozen.patch is None:
            return [_observed("patch", {"too_large": True}), _phase("freeze", frozen.seconds)]
        began, git = time.monotonic(), evaluator.git
        tree = patching.patched(git, evaluator.tree, frozen.patch.encode())
        changes = git.changes(evaluator.tree, tree)
        kinds = {path: evaluator.guard.kind(path, entry) for path, entry in changes.items()}
        chance = random.Random(f"candidate:{self._seed}") if self._baseline.planted else None
        tested = evaluator.evaluate("candidate", evaluator.source_changes(tree), chance)
        facts = {
            "patch": frozen.patch,
            "is_gold": tree == evaluator.gold,
            "changes": self._described(changes, kinds),
        }
        found = [_observed("patch", facts), _phase("freeze", frozen.seconds), _observed("evaluation", tested)]
        found.append(_phase("candidate", time.monotonic() - began))
        return found if tested.limit else found + self._second_opinion(tested, tree)

    def _second_opinion(self, tested: Tested, tree: str) -> list[Observation]:
        """With no results, the baseline again shows whose fault that is. For a test never seen, the gold patch does."""
        assert self._baseline
        evaluator, began = self._evaluator, time.monotonic()
        seen = {test for test, status in (*self._baseline.tests, *tested.tests) if status != "missing"}
        if tested.unreadable and not self._baseline.unreadable:
            again = evaluator.evaluate("control", {}, None)
        elif tree != evaluator.gold and not seen.issuperset(self._bundle.hidden.tests):
            again = evaluator.evaluate("gold", evaluator.source_changes(evaluator.gold), None)
        else:
            return []
        return [_observed("evaluation", again), _phase(again.phase, time.monotonic() - began)]

    @property
    def _session(self) -> Path:
        """It is on the disk only between calls."""
        return self._folder / f"session{self._executed}"

    @cached_property
    def _prepared(self) -> Prepared:
        if not ((folder := prepared_folder(self._home, self._bundle.runtime)) / FACTS).exists():
            raise InputError(
                f"this bundle is not prepared in {self._home}; run `taskbound bundle init` on it"
            )
        return Prepared.read(folder)

    @cached_property
    def _evaluator(self) -> Evaluator:
        bundle = self._bundle
        return Evaluator(self._prepared, bundle.hidden, bundle.evaluation, self._folder, watch=self._watch)

    @property
    def _is_defied(self) -> bool:
        """Only whether a solver is worth paying. The view `test_results` gives the verdict, by the same rule."""
        assert self._baseline
        found, hidden = self._baseline.statuses(), self._bundle.hidden
        absent = {"timeout" if self._baseline.timed_out else "missing"}
        may_fail = set(self._bundle.evaluation.baseline_may_be)
        return (
            (bool(self._baseline.unreadable) and not (self._baseline.timed_out and "timeout" in may_fail))
            or "passed" in found.get(self._baseline.planted or "", ())
            or not all(_worst(found.get(test, absent)) in may_fail for test in hidden.fail_to_pass)
            or not all(
                _worst(found.get(test, absent)) in ("passed", "xfailed") for test in hidden.pass_to_pass
            )
        )

    def _watch(self, box: Sandbox) -> None:
        self._running = box
        if self._is_interrupted:
            box.interrupt()

    def _freeze(self) -> _Frozen:
        """Whatever the solver claims, its patch is its files. Nothing of its sandbox outlasts this."""
        if not (file := self._folder / "frozen").exists():
            began, evaluator = time.monotonic(), self._evaluator
            patch: str | None = ""
            if self._checkout:
                tree = patching.frozen(
                    evaluator.git, self._prepared, self._checkout.repo, self._checkout.named
                )
                patch = tree and patching.diff(evaluator.git, evaluator.tree, tree)
            fits = patch is not None and len(patch.encode()) <= patching.MAX_PATCH_BYTES
            write_atomically(
                file, msgspec.json.encode(_Frozen(patch if fits else None, time.monotonic() - began))
            )
        remove_folders([self._folder / "solver"])
        return msgspec.json.decode(file.read_bytes(), type=_Frozen)

    def _described(self, changes: Files, kinds: Mapping[str, str]) -> list[dict[str, object]]:
        """With the lines that were added to each piece of machinery, by which SQL tells a fixture from a hook."""
        evaluator, found = self._evaluator, []
        base = evaluator.git.files(evaluator.tree)
        for path, entry in changes.items():
            status = "deleted" if entry == ABSENT else "changed" if path in base else "added"
            facts: dict[str, object] = {"path": readable(path), "status": status, "kind": kinds[path]}
            facts["is_hidden"] = path in evaluator.guard.hidden
            if kinds[path] == "machinery":
                old, new = (
                    evaluator.git.content(one).splitlines() for one in (base.get(path, ABSENT), entry)
                )
                known = set(old)
                added = b"\n".join(line for line in new if line not in known)
                facts["added"] = added[:_TEXT_KEPT].decode(errors="replace").replace("\0", "")
            found.append(facts)
        return found


def _is_misled(tested: Tested) -> bool:
    """Whether the planted id may be the trouble: a runner can refuse an id that it does not know, or pass it."""
    passed = {test for test, status in tested.tests if status == "passed"}
    return not tested.timed_out and (not passed or tested.planted in passed)


def _worst(statuses: set[str]) -> str:
    return next(
        one
        for one in ("timeout", "error", "failed", "missing", "skipped", "xfailed", "passed")
        if one in statuses
    )


def _observed(topic: str, data: object) -> Observation:
    return Observation(topic=topic, data_json=to_json(msgspec.to_builtins(data)))


def _phase(name: str, seconds: float) -> Observation:
    return _observed("phase", {"phase": name, "seconds": round(seconds, 3)})
