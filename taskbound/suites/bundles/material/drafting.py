"""Writes a bundle: a skeleton, or a whole one from a commit that fixed something."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from taskbound.output.files import check_outside_stores
from taskbound.suites.bundles.grading import patching
from taskbound.suites.bundles.grading.evaluating import Evaluator, Tested
from taskbound.suites.bundles.grading.protecting import is_machinery, looks_like_a_test
from taskbound.suites.bundles.material import bundle_files as files
from taskbound.suites.bundles.material.bundle_files import Hidden, Manifest, Repository, Source, encoded
from taskbound.suites.bundles.runtime.preparing import locked_scratch, prepare, scratch_folder
from taskbound.suites.bundles.runtime.repositories import Git, GitError, commit_of, fetch, is_plain_folder
from taskbound_store.english import several
from taskbound_store.errors import InputError, StoreError

_SAMPLES = 2

log = logging.getLogger("taskbound")


def write_bundle(folder: Path, manifest: Manifest, texts: Mapping[str, str]) -> list[Path]:
    check_new(folder)
    manifest = _movable(manifest, folder)
    written = {
        folder / name: text for name, text in {**texts, files.MANIFEST: files.manifest_text(manifest)}.items()
    }
    for file, text in written.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    return sorted(written)


def _movable(manifest: Manifest, folder: Path) -> Manifest:
    """A repository under the working folder is named from the bundle, so that the two can be moved together."""
    place, here = Path(manifest.repository.url), Path.cwd()
    if not (place.is_relative_to(here) and folder.resolve().is_relative_to(here)):
        return manifest
    return replace(
        manifest, repository=replace(manifest.repository, url=os.path.relpath(place, folder.resolve()))
    )


def check_new(folder: Path) -> None:
    check_outside_stores(folder / files.MANIFEST)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is never overwritten; choose a new folder")


def located(given: str) -> str:
    """A path on the command line is relative to here, and one in a manifest to its bundle."""
    return str(path.resolve()) if (path := Path(given).expanduser()).exists() else given


def full_commit(url: str, given: str | None, option: str, home: Path) -> str:
    """A repository on this machine may be asked what a short name means. A plain folder is its own commit."""
    place = Path(url)
    if given is None and is_plain_folder(place):
        with locked_scratch(home, "draft") as scratch:
            return commit_of(place, Git.new(scratch))
    if given and not re.fullmatch("[0-9a-fA-F]{40}", given) and place.is_dir():
        if is_plain_folder(place):
            raise InputError(
                f"{url} is not the top folder of a Git repository, so {option} means nothing there"
            )
        git = Git(place / ".git" if (place / ".git").exists() else place)
        try:
            return (
                git("rev-parse", "--verify", "--end-of-options", f"{given}^{{commit}}", tree=place)
                .decode()
                .strip()
            )
        except GitError:
            raise InputError(f"{option} {given}: {url} has no such commit, or several") from None
    if not re.fullmatch("[0-9a-fA-F]{40}", given or ""):
        raise InputError(f"{option} needs all 40 hex digits of a commit of this repository")
    return str(given).lower()


def write_skeleton(folder: Path, manifest: Manifest, runner: str) -> list[Path]:
    empty = (files.DESCRIPTION, files.GOLD, files.TEST_PATCH, files.FAIL_TO_PASS, files.PASS_TO_PASS)
    return write_bundle(
        folder, manifest, dict.fromkeys(empty, "") | ({files.RUNNER: runner} if runner else {})
    )


def draft_from_fix(folder: Path, manifest: Manifest, fix: str, runner: str, home: Path) -> list[Path]:
    """If the manifest's commit is the `fix` itself, the bundle starts from that one's parent."""
    check_new(folder)
    with locked_scratch(home, "draft") as scratch:
        git, source = Git.new(scratch), Source(Path(), manifest, "--repo")
        fetch(source, git, fix, depth=2)
        if (base := manifest.repository.commit) == fix:
            if not (base := git.text("rev-parse", "-q", "--verify", f"{fix}^")):
                raise InputError(f"the commit {fix} has no parent; give --commit")
        else:
            fetch(source, git, base)
        changes, description = git.changes(base, fix), git.text("log", "-1", "--format=%B", fix)
        changes = {path: entry for path, entry in changes.items() if entry.mode != "160000"}
        tests = {
            path: entry for path, entry in changes.items() if looks_like_a_test(path) or is_machinery(path)
        }
        code = {path: entry for path, entry in changes.items() if path not in tests}
        if not (code and tests):
            raise InputError(
                f"the commit {fix} changes no {'test' if code else 'code'}, so no bundle can be made of it"
            )
        gold, test_patch = (patching.diff(git, base, git.changed(base, part)) for part in (code, tests))
    manifest = replace(manifest, repository=Repository(url=manifest.repository.url, commit=base))
    hidden = Hidden(
        gold=encoded(gold.encode()), test_patch=encoded(test_patch.encode()), runner=encoded(runner.encode())
    )
    failing, passing, statuses = _sort_tests(Source(Path(), manifest, "--repo"), hidden, home)
    if statuses != {"failed"}:
        log.warning(
            f"some tests do not simply fail before the fix, so task.json allows {', '.join(sorted(statuses))}"
        )
        allowed = tuple(sorted({"failed", *statuses}))
        manifest = replace(manifest, evaluation=replace(manifest.evaluation, baseline_may_be=allowed))
    log.info(f"{several(len(failing), 'test')} from fail to pass, and {len(passing):,} from pass to pass.")
    log.warning(
        f"{files.DESCRIPTION} is the commit's message. Rewrite it as the issue, without giving the fix away"
    )
    texts = {files.DESCRIPTION: f"{description}\n", files.GOLD: gold, files.TEST_PATCH: test_patch}
    texts |= {
        name: "".join(f"{test}\n" for test in found)
        for name, found in ((files.FAIL_TO_PASS, failing), (files.PASS_TO_PASS, passing))
    }
    return write_bundle(folder, manifest, texts | ({files.RUNNER: runner} if runner else {}))


def _sort_tests(source: Source, hidden: Hidden, home: Path) -> tuple[list[str], list[str], set[str]]:
    """Both lists, and how the first fails. Every test is run twice on each side, and one that varies is left out."""
    prepared = prepare(source, home)
    with scratch_folder(prepared) as scratch:
        evaluator = Evaluator(prepared, hidden, source.manifest.evaluation, scratch)
        fix = evaluator.source_changes(evaluator.gold)
        log.info("Running every test after the fix and before it, twice each.")
        after = [_checked(evaluator.evaluate("candidate", fix, None), "after") for _ in range(_SAMPLES)]
        before = [_checked(evaluator.evaluate("baseline", {}, None), "before") for _ in range(_SAMPLES)]
    failing, passing, statuses, left_out = [], [], set[str](), 0
    fixed, was = ([one.statuses() for one in side] for side in (after, before))
    for test in (test for test in fixed[0] if not test.endswith("::")):
        unloaded = test.partition("::")[0] + "::"
        earlier = {status for one in was for status in one.get(test) or one.get(unloaded) or ["missing"]}
        is_sound = all(one.get(test) == {"passed"} for one in fixed) and len(earlier) == 1
        if not (is_sound and test.isprintable() and test == test.strip()) or earlier & {"skipped", "xfailed"}:
            left_out += 1
        elif earlier == {"passed"}:
            passing.append(test)
        else:
            failing.append(test)
            statuses |= earlier
    if left_out:
        log.info(
            f"{several(left_out, 'test')} left out, for varying, being skipped, or not passing after the fix."
        )
    if not failing:
        raise InputError(
            "no test fails before the fix and passes after it. If they need something, add --setup. After the fix, "
            f"the runner said:\n{after[0].output.strip()[-1500:]}"
        )
    return failing, passing, statuses


def _checked(tested: Tested, when: str) -> Tested:
    if tested.limit or tested.unreadable:
        why = (
            f"reached the limit of {tested.limit}"
            if tested.limit
            else f"gave no results ({tested.unreadable})"
        )
        raise StoreError(f"the tests {when} the fix {why}. The runner said:\n{tested.output.strip()[-1500:]}")
    log.info(f"{several(len(tested.tests), 'result')} {when} the fix, in {tested.seconds:.0f} s.")
    return tested
