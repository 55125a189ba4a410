"""Patches: applying one to a tree, writing one out, and taking one from a solver's files."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from taskbound.suites.bundles.runtime.machines import Facts, Prepared
from taskbound.suites.bundles.runtime.repositories import Git, GitError, paths_in

MAX_PATCH_BYTES = 5_000_000

_DIFF = ("diff-tree", "-r", "-p", "--binary", "--full-index", "-M", "--no-ext-diff", "--no-textconv")
_SAVED_WITH_CRLF = re.compile(rb"(?m)^(diff --git |\+\+\+ b/).*\r$")
_COLOUR, _CONTEXT = re.compile(rb"\x1b\[[\d;]*m"), re.compile(rb"(?m)^ ")
# Both sides start in one folder. Git would take that for a prefix, and might write the file elsewhere.
_NO_PREFIX = re.compile(rb"(?m)^diff --git (.+) \1$|^--- ([^/\n]{2,}/).*\n\+\+\+ \2")
_LITTER = re.compile(r"(^|/)(__pycache__|\.pytest_cache|\.hypothesis)/")


def apply(git: Git, patch: bytes, folder: Path | None = None) -> None:
    """To a folder, or else to the index. It raises `GitError`, with git's first complaint.

    An editor may have changed its encoding, its line ends or its last line, and a model may have miscounted a hunk.
    """
    words = ("apply", "--whitespace=nowarn", *(() if folder else ("--cached",)))
    if (encoding := json.detect_encoding(patch)) != "utf-8":
        with suppress(UnicodeDecodeError):
            patch = patch.decode(encoding).encode()
    # Git never ends a header so. It would apply such a patch, and give each new line the editor's ending.
    if _SAVED_WITH_CRLF.search(patch):
        patch = patch.replace(b"\r\n", b"\n")
    patch = patch.removesuffix(b"\n") + b"\n"
    patch = _COLOUR.sub(b"", patch) if _COLOUR.match(patch) else patch
    words += ("-p0",) if _NO_PREFIX.search(patch) else ()
    words += () if _CONTEXT.search(patch) else ("--unidiff-zero",)
    try:
        git(*words, given=patch, tree=folder)
    except GitError:
        with suppress(GitError):
            git(*words, "--recount", given=patch, tree=folder)
            return
        raise


def patched(git: Git, tree: str, patch: bytes) -> str:
    if not patch.strip():
        return tree
    git("read-tree", tree)
    apply(git, patch)
    return git.text("write-tree")


def patched_source(git: Git, facts: Facts, patch: bytes) -> str:
    """A set-up may rewrite a file that the patch changes too. The file is then taken whole, as the patch makes it."""
    try:
        return patched(git, facts.tree, patch)
    except GitError:
        return git.changed(facts.tree, git.changes(facts.pinned, patched(git, facts.pinned, patch)))


def diff(git: Git, old: str, new: str) -> str:
    """If any of it is not UTF-8, it is all written as binary, so that it can be kept as text."""
    with suppress(UnicodeDecodeError):
        return git(*_DIFF, old, new).decode()
    rules = (attributes := git.folder / "info/attributes").read_text()
    attributes.write_text(f"{rules}* -diff\n")
    try:
        return git(*_DIFF, old, new).decode()
    finally:
        attributes.write_text(rules)


def frozen(git: Git, prepared: Prepared, folder: Path, named: set[str]) -> str | None:
    """The tree of a solver's files. Its .git is never read, and what is ignored goes by the rules that it was given.

    What the set-up made is no part of it. It is None if the new files alone are far past a patch's limit.
    """
    subprocess.run(["chmod", "-fR", "u+rwX", str(folder)], check=False)
    repo, tracked, present = prepared.folder / "repo", git.files(prepared.facts.tree), set(paths_in(folder))
    new = [
        path
        for path in present - tracked.keys()
        if not _LITTER.search(path) and not ((repo / path).is_file() or (repo / path).is_symlink())
    ]
    # Git cannot say whether a path beyond a link is ignored.
    asked = [path for path in new if not any((repo / above).is_symlink() for above in Path(path).parents)]
    added = set(new) - (git.ignored(repo, asked) - named)
    if sum((folder / path).lstat().st_size for path in added) > 20 * MAX_PATCH_BYTES:
        return None
    return git.snapshot(folder, [*(present & tracked.keys()), *added])
