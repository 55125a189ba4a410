"""Git, run on this machine with a repository of our own. No setting, hook or attribute of a tree's has any effect."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from taskbound.suites.bundles.material.bundle_files import Source
from taskbound_engine.agents.settings import public_url
from taskbound_store.errors import InputError, StoreError

_FIXED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "LC_ALL": "C",
    **{
        f"GIT_{role}_{name}": value
        for role in ("AUTHOR", "COMMITTER")
        for name, value in {
            "NAME": "TaskBound",
            "EMAIL": "taskbound@localhost",
            "DATE": "@1700000000 +0000",
        }.items()
    },
}
# These repositories are copied and thrown away, so quick packing beats tight packing.
_SETTINGS = (
    "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tcompression = 1\n[pack]\n\twindow = 0\n"
)
_BYTES_AS_THEY_ARE = "* -text -ident -filter !eol !working-tree-encoding !diff\n"
_LITTER = ("__pycache__", ".DS_Store")


class GitError(StoreError):
    """Git refused. The message is its own."""


class Entry(NamedTuple):
    """A file in a tree."""

    mode: str
    blob: str


ABSENT = Entry("0", "0" * 40)
Files = dict[str, Entry]


class Git:
    """A repository in `folder`, which is used on one work tree or another."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @classmethod
    def new(cls, folder: Path, borrowing: "Git | None" = None) -> Self:
        for name in ("objects/info", "refs", "info"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(_SETTINGS)
        (folder / "info/attributes").write_text(_BYTES_AS_THEY_ARE)
        if borrowing:
            (folder / "objects/info/alternates").write_bytes(
                os.fsencode(borrowing.folder / "objects") + b"\n"
            )
        return cls(folder)

    def __call__(
        self, *words: str, given: bytes = b"", tree: Path | None = None, as_user: bool = False
    ) -> bytes:
        """`as_user` keeps the user's own settings, which a fetch may need for its credentials."""
        own = {name: value for name, value in os.environ.items() if as_user or name == "PATH"}
        place = (tree or self.folder).absolute()
        variables = (
            own | ({} if as_user else _FIXED) | {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(place)}
        )
        try:
            done = subprocess.run(["git", *words], input=given, capture_output=True, cwd=place, env=variables)
        except FileNotFoundError:
            raise InputError("bundles need git: `sudo apt-get install git`") from None
        if done.returncode and (done.stderr or done.returncode != 1):
            said = done.stderr.decode(errors="replace").strip().replace("error: ", "").replace("fatal: ", "")
            raise GitError(said[-1000:] or f"git {words[0]} was killed")
        return done.stdout

    def text(self, *words: str, given: bytes = b"") -> str:
        return self(*words, given=given).decode(errors="replace").strip()

    def files(self, tree: str) -> Files:
        """Without its submodules."""
        rows = (line.split("\t", 1) for line in names(self("ls-tree", "-rz", tree)))
        return {path: Entry(*facts.split()[::2]) for facts, path in rows if not facts.startswith("160000")}

    def changes(self, old: str, new: str) -> Files:
        """Each path that differs, as it is in the new tree."""
        fields = names(self("diff-tree", "-r", "-z", "--no-renames", old, new))
        found = ((path, facts.split()) for facts, path in zip(fields[::2], fields[1::2], strict=True))
        return {path: Entry(facts[1], facts[3]) if facts[4] != "D" else ABSENT for path, facts in found}

    def changed(self, tree: str, files: Files) -> str:
        """A tree with these files in place, or gone."""
        self._stage(tree, files)
        return self.text("write-tree")

    def check_out(self, files: Files, folder: Path) -> None:
        """Whatever is in their way is replaced."""
        self._stage("--empty", files)
        self("checkout-index", "-fa", tree=folder)

    def _stage(self, tree: str, files: Files) -> None:
        self("read-tree", tree)
        lines = (
            f"{one.mode} {one.blob}\t{path}" for path, one in sorted(files.items(), key=lambda pair: pair[1])
        )
        self("update-index", "-z", "--index-info", given=joined(lines))

    def snapshot(self, folder: Path, paths: Iterable[str]) -> str:
        """The tree of these files of a folder."""
        self("read-tree", "--empty")
        self("update-index", "--add", "--remove", "-z", "--stdin", given=joined(paths), tree=folder)
        return self.text("write-tree")

    def ignored(self, folder: Path, paths: Iterable[str]) -> set[str]:
        """Those that the folder's own rules ignore."""
        lines = (f"./{path}" for path in paths)  # a leading colon would mean something else
        found = self("check-ignore", "--no-index", "-z", "--stdin", given=joined(lines), tree=folder)
        return {path[2:] for path in names(found)}

    def content(self, entry: Entry) -> bytes:
        return b"" if entry == ABSENT else self("cat-file", "blob", entry.blob)


def names(listed: bytes) -> list[str]:
    return list(map(os.fsdecode, listed.split(b"\0")[:-1]))


def joined(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\0" for line in lines)


def paths_in(folder: Path, above: str = "") -> Iterator[str]:
    """Its plain files and its links, none of which is followed. Nothing called .git is part of a tree."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.lower() == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from paths_in(Path(entry.path), f"{above}{entry.name}/")
            elif entry.is_symlink() or entry.is_file():
                yield above + entry.name


def fetch(source: Source, git: Git, commit: str, depth: int = 1) -> None:
    """A folder that is no repository stands for one commit of its files, with a fixed author and date."""
    url, where = source.manifest.repository.url, source.where
    if is_plain_folder(place := source.place(url)):
        if (made := commit_of(place, git)) != commit:
            raise InputError(
                f"{where}: {url} is a plain folder, whose files make the commit {made} and not {commit}"
            )
        return
    if ":" not in url and not place.exists():
        raise InputError(f"{where}: {url} cannot be fetched: there is no folder {place}")
    address, shown = (
        (str(place.absolute()), url) if place.exists() else (url, public_url(url) if "://" in url else url)
    )
    try:
        try:
            git("fetch", "-q", "--no-tags", f"--depth={depth}", "--", address, commit, as_user=True)
        except GitError:  # not every server gives a commit by its name
            git("fetch", "-q", "--no-tags", "--", address, "+refs/*:refs/fetched/*", as_user=True)
    except GitError as error:
        kind = StoreError if ":" in url else InputError
        raise kind(f"{where}: {shown} cannot be fetched: {str(error).replace(url, shown)}") from None
    if not git("rev-parse", "-q", "--verify", f"{commit}^{{commit}}"):
        raise InputError(f"{where}: {shown} has no commit {commit}")


def is_plain_folder(place: Path) -> bool:
    return place.is_dir() and not ((place / ".git").exists() or (place / "HEAD").exists())


def commit_of(folder: Path, git: Git) -> str:
    paths = (path for path in paths_in(folder) if not set(path.split("/")) & set(_LITTER))
    return git.text("commit-tree", git.snapshot(folder, paths), "-m", "The source")
