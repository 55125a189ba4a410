"""Prepares a bundle once: its pinned source as a repository of one commit, its image, and what its set-up makes."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from taskbound.suites.bundles.material.bundle_files import Source
from taskbound.suites.bundles.runtime import images
from taskbound.suites.bundles.runtime.machines import FACTS, HOME, LENT, USER, Facts, Prepared, copy_folder
from taskbound.suites.bundles.runtime.repositories import Git, fetch, paths_in
from taskbound.suites.bundles.runtime.saved_images import Unpacked, inside
from taskbound_engine.sandbox import bubblewrap
from taskbound_engine.sandbox.box import new_session
from taskbound_engine.sandbox.stocking import PYTEST, distribution_files
from taskbound_engine.text import digest
from taskbound_store.disk import exclusive_lock
from taskbound_store.errors import InputError, StoreError
from taskbound_store.folders import remove_folders

HOME_VARIABLE = "TASK_BUNDLE_HOME"

_SETUP_SECONDS = 3600
# Passed to the set-up alone, and never kept: an address may hold a credential.
_NETWORK = re.compile(
    r"(?i)(https?|no|all)_proxy|pip_(extra_)?index_url|pip_(trusted_host|cert|no_index)|npm_config_registry"
    r"|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|node_extra_ca_certs"
)
_PROGRAMS = {
    "python": 'exec python3 "$@"',
    "pytest": 'exec python -m pytest "$@"',
    **dict.fromkeys(
        ("pip", "pip3"), f'PYTHONPATH={LENT}/pip${{PYTHONPATH:+:$PYTHONPATH}} exec python -m pip "$@"'
    ),
}
_LAST_STEP = f"""
python -c 'import pytest' 2>/dev/null || export PYTHONPATH=${{PYTHONPATH:+$PYTHONPATH:}}{LENT}/pytest
echo "python=$(python -V 2>/dev/null)"; echo "pytest=$(python -B -c 'import pytest; print(pytest.__version__)' 2>&-)"
"""

log = logging.getLogger("taskbound")


def default_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or "~/.task-bundle").expanduser()


def runtime_key(source: Source) -> str:
    """Bundles of one commit and one runtime share what is prepared."""
    manifest = source.manifest
    return digest(
        [
            manifest.repository.commit,
            manifest.runtime.setup,
            manifest.runtime.workdir,
            images.fingerprint(source),
        ]
    )


def prepared_folder(home: Path, key: str) -> Path:
    return home.resolve() / ".prepared" / key


def prepare(source: Source, home: Path, key: str | None = None) -> Prepared:
    return Prepared.read(
        _made_once(home, key or runtime_key(source), lambda draft: _build(source, draft, home))
    )


@contextmanager
def locked_scratch(home: Path, name: str) -> Iterator[Path]:
    """An empty folder for one process at a time. What a killed one left there is removed."""
    folder = prepared_folder(home, f"{name}.scratch")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with exclusive_lock(folder.with_suffix(".lock")):
        remove_folders([folder])
        folder.mkdir()
        try:
            yield folder
        finally:
            remove_folders([folder])


def scratch_folder(prepared: Prepared) -> AbstractContextManager[Path]:
    return locked_scratch(prepared.folder.parents[1], prepared.folder.name)


def _made_once(home: Path, key: str, make: Callable[[Path], None]) -> Path:
    """It appears whole or not at all."""
    if not ((folder := prepared_folder(home, key)) / FACTS).exists():
        with locked_scratch(home, key) as draft:
            if not (folder / FACTS).exists():
                make(draft)
                remove_folders([folder])
                draft.rename(folder)
    return folder


def _build(source: Source, folder: Path, home: Path) -> None:
    log.info(f"Preparing {source.id}, once.")
    manifest, repo, system = source.manifest, folder / "repo", folder / "system"
    for name in ("repo", "home", "system", "lent"):
        (folder / name).mkdir()
    fetched = Git.new(folder / "fetched")
    fetch(source, fetched, manifest.repository.commit)
    tracked = fetched.files(manifest.repository.commit)
    fetched.check_out(tracked, repo)
    remove_folders([fetched.folder])
    git, facts = Git.new(folder / "git"), Facts(workdir=manifest.runtime.workdir, is_image=False)
    variables = {"PATH": bubblewrap.SYSTEM_PATH}
    if fingerprint := images.fingerprint(source):
        image = _take_image(source, fingerprint, system, home)
        variables |= image.variables
        facts = replace(
            facts, is_image=True, identity={"image": image.digest}, image_files=_of_image(folder, facts, git)
        )
    elif facts.workdir.startswith("/usr/"):
        raise InputError(f"{source.where}: without an image, the workdir cannot be under /usr")
    else:
        (system / "opt").mkdir()
        if facts.workdir.startswith("/opt/"):
            (system / facts.workdir[1:]).mkdir(parents=True)
    _lend(folder / "lent")
    # A set-up may ask git for the files or the version.
    facts = replace(facts, pinned=_commit(repo, list(tracked), git))
    facts = _set_up(source, Prepared(folder, facts), variables)
    present = set(paths_in(repo))
    kept = [path for path in tracked if path in present]
    made = sorted(present - git.ignored(repo, present) - tracked.keys())
    facts = replace(facts, tree=_commit(repo, kept, git, excluded=made))
    _hand_over(folder)
    (folder / FACTS).write_bytes(msgspec.json.encode(facts))


def _take_image(source: Source, fingerprint: str, system: Path, home: Path) -> Unpacked:
    """It is unpacked once for all bundles. One with no set-up shares its files, by hard links."""

    def unpack(draft: Path) -> None:
        (draft / FACTS).write_bytes(msgspec.json.encode(images.unpack(source, draft / "root")))

    shared = _made_once(home, f"image-{digest(fingerprint)}", unpack)
    copy_folder(shared / "root", system, linked=not source.manifest.runtime.setup)
    if not inside(system, "/bin/bash").is_file():
        raise InputError(f"{source.where}: its image has no /bin/bash, which every command needs")
    if (real := inside(system, workdir := source.manifest.runtime.workdir)) != system / workdir[1:]:
        raise InputError(
            f"{source.where}: {workdir} is a link in the image; give /{real.relative_to(system)} as workdir"
        )
    for name in bubblewrap.NETWORK_FILES:  # a link there would lead a mount astray
        if (place := inside(system, str(Path(name).parent)) / Path(name).name).is_symlink():
            place.unlink()
    return msgspec.json.decode((shared / FACTS).read_bytes(), type=Unpacked)


def _of_image(folder: Path, facts: Facts, git: Git) -> str:
    """The image's workdir may be at another commit, so only what git ignores there, such as a build, is taken."""
    place, repo = inside(folder / "system", facts.workdir), folder / "repo"
    place.mkdir(parents=True, exist_ok=True)
    paths = set(paths_in(place))
    built = git.ignored(repo, [path for path in paths if not _is_beyond_a_link(repo, path)])
    for path in built:
        if not os.path.lexists(repo / path) and "__pycache__" not in path:
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(place / path, repo / path, follow_symlinks=False)
    return git.snapshot(place, paths - built)


def _is_beyond_a_link(folder: Path, path: str) -> bool:
    return any((folder / above).is_symlink() for above in Path(path).parents)


def _lend(folder: Path) -> None:
    for name, distributions in {"pytest": PYTEST, "pip": ("pip",)}.items():
        (folder / name).mkdir()
        for top in distribution_files(distributions):
            (shutil.copytree if top.is_dir() else shutil.copy2)(top, folder / name / top.name)
    (folder / "bin").mkdir()
    for name, line in _PROGRAMS.items():
        (folder / "bin" / name).write_text(f"#!/bin/bash\n{line}\n")
        (folder / "bin" / name).chmod(0o755)


def _commit(repo: Path, paths: list[str], ours: Git, excluded: list[str] | None = None) -> str:
    """A new history, which holds nothing but these files. It gives their tree, which `ours` gets too."""
    remove_folders([repo / ".git"])
    git = Git.new(repo / ".git")
    tree = git.snapshot(repo, paths)
    git("update-ref", "refs/heads/main", git.text("commit-tree", tree, "-m", "The source"))
    git("repack", "-qad")
    (ours.folder / "objects/pack").mkdir(exist_ok=True)
    for pack in (git.folder / "objects/pack").iterdir():
        if not (copy := ours.folder / "objects/pack" / pack.name).exists():
            shutil.copyfile(pack, copy)
    for name, value in {
        "user.name": USER,
        "user.email": f"{USER}@localhost",
        "core.checkStat": "minimal",
    }.items():
        git("config", name, value)
    patterns = [
        "__pycache__/",
        ".pytest_cache/",
        *("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", one) for one in excluded or ()),
    ]
    (repo / ".git/info/exclude").write_bytes(os.fsencode("\n".join([*patterns, ""])))
    return tree


def _set_up(source: Source, prepared: Prepared, variables: dict[str, str]) -> Facts:
    """Its exported variables are kept, so that it can activate an environment."""
    folder, facts, steps = prepared.folder, prepared.facts, source.manifest.runtime.setup
    _hand_over(folder)
    box = prepared.machine(folder / "setup", _SETUP_SECONDS, is_setting_up=bool(steps))
    box.is_traced = False
    box.settle()
    network = {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
    network |= {
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    ours = {"HOME": HOME, "USER": USER, "PATH": f"{HOME}/.local/bin:{variables['PATH']}:{LENT}/bin"}
    session = new_session({"LANG": "C.UTF-8"} | variables | ours | network, facts.workdir)
    back = f"cd {shlex.quote(facts.workdir)}"
    for step in steps:
        done = box.run(f"{back}\n{step}", session)
        if done.status or done.limit:
            why = f"reached the limit of {done.limit}" if done.limit else f"failed with status {done.status}"
            said = re.sub(r"://[^/\s]*@", "://", done.output.strip()[-2000:])
            raise StoreError(f"{source.where}: the set-up `{step}` {why}:\n{said}")
        session = done.session
    done = box.run(f"{back}; unset OLDPWD {' '.join(network)}\n{_LAST_STEP}", session)
    for name, path in (("repo", facts.workdir), ("home", HOME)):
        if box.place(path).is_symlink() or not box.place(path).is_dir():
            raise InputError(f"{source.where}: the set-up must leave {path} a folder")
        remove_folders([folder / name])
        box.place(path).rename(folder / name)
    remove_folders([box.folder, folder / "home/.cache"])
    identity = {"system": _system(prepared), **dict(re.findall(r"(?m)^(python|pytest)=(.+)", done.output))}
    return replace(facts, session=done.session, identity=facts.identity | identity)


def _system(prepared: Prepared) -> str:
    root = prepared.folder / "system" if prepared.facts.is_image else Path("/")
    file = inside(root, "/etc/os-release")
    named = (
        re.search(r'PRETTY_NAME="?([^"\n]*)', file.read_text(errors="replace")) if file.is_file() else None
    )
    return f"{named[1] if named else 'Linux'} on {os.uname().machine}"


def _hand_over(folder: Path) -> None:
    folder.chmod(0o755)
    for name in ("repo", "home", "system", "lent"):
        bubblewrap.hand_over_all(folder / name)
