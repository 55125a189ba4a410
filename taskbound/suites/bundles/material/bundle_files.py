"""A bundle's folder, read and checked."""

import base64
import difflib
import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, to_builtins
from msgspec.structs import replace

from taskbound.suites.bundled import bundled
from taskbound.suites.decoding import decode, parse
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_bytes, read_text

MANIFEST, DESCRIPTION, DOCKERFILE = "task.json", "description.md", "runtime/Dockerfile"
GOLD, TEST_PATCH, RUNNER = "patches/gold.patch", "evaluation/test.patch", "evaluation/run-tests"
FAIL_TO_PASS, PASS_TO_PASS = "evaluation/fail_to_pass.txt", "evaluation/pass_to_pass.txt"
MAX_FILE_BYTES = 3_000_000
MAX_TESTS = 50_000

_NOT_FOR_A_REPOSITORY = re.compile(r"/(|(tmp|home|run|proc|dev|sys|etc|bin|sbin|lib\d*)(/.*)?|usr|opt)")


class Part(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Repository(Part, frozen=True, kw_only=True):
    url: str
    commit: str


class Runtime(Part, frozen=True, kw_only=True):
    setup: tuple[str, ...] = ()
    image: str | None = None
    workdir: str = "/repo"


class Evaluation(Part, frozen=True, kw_only=True):
    """`baseline_may_be` are the statuses that a fail-to-pass test may have before the fix."""

    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 600
    protected: tuple[str, ...] = ()
    baseline_may_be: tuple[Literal["failed", "error", "missing", "timeout"], ...] = ("failed",)


class Manifest(Part, frozen=True, kw_only=True):
    """`task.json`."""

    schema_version: Literal[1] = 1
    id: str | None = None
    repository: Repository
    runtime: Runtime = field(default_factory=Runtime)
    evaluation: Evaluation = field(default_factory=Evaluation)


class Hidden(Struct, frozen=True, kw_only=True):
    """What no solver may see. The patches and the runner are as their files had them, in base64."""

    gold: str = ""
    test_patch: str = ""
    runner: str = ""
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()

    @property
    def tests(self) -> tuple[str, ...]:
        return (*self.fail_to_pass, *self.pass_to_pass)


class Source(Struct, frozen=True):
    """Where a bundle is, and its manifest: all that preparing it needs. One with no files yet has an `origin`."""

    folder: Path
    manifest: Manifest
    origin: str | None = None

    @property
    def where(self) -> str:
        """For messages."""
        return self.origin or str(self.folder / MANIFEST)

    @property
    def id(self) -> str:
        return self.manifest.id or self.folder.resolve().name

    def place(self, given: str) -> Path:
        """A path in the manifest, which is relative to the bundle."""
        return self.folder / Path(given).expanduser()


def find_bundle(given: Path | str) -> Path:
    """A bundle's folder, its manifest, or the name of an example."""
    path = Path(given).expanduser()
    folder = path.parent if path.name == MANIFEST else path
    if not folder.exists() and (examples() / folder / MANIFEST).is_file():
        return examples() / folder
    return folder


def examples() -> Path:
    return bundled("hosts") / "bundles"


def bundle_folders(folder: Path, depth: int = 2) -> Iterator[Path]:
    if (folder / MANIFEST).exists():
        yield folder
    elif depth:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith((".", "__MACOSX")):
                yield from bundle_folders(child, depth - 1)


def read_source(folder: Path) -> Source:
    file = folder / MANIFEST
    manifest = decode(parse(read_text(file, MAX_FILE_BYTES), str(file)), Manifest, str(file))
    return Source(folder, checked(manifest, str(file)))


def checked(manifest: Manifest, where: str) -> Manifest:
    """In its one spelling."""
    commit, runtime = manifest.repository.commit.strip().lower(), manifest.runtime
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise InputError(
            f"{where}: the commit must be all 40 hex digits, so that it can never mean another: {commit!r}"
        )
    workdir = posixpath.normpath(runtime.workdir)
    if not re.match(r"/[^/]", workdir) or _NOT_FOR_A_REPOSITORY.fullmatch(workdir):
        raise InputError(
            f"{where}: the workdir cannot be {runtime.workdir!r}; give a folder of its own, such as /repo"
        )
    if manifest.id is not None and not (manifest.id.strip() and manifest.id.isprintable()):
        raise InputError(f"{where}: the id must be a name on one line")
    return replace(
        manifest,
        repository=Repository(url=manifest.repository.url.strip(), commit=commit),
        runtime=replace(runtime, workdir=workdir),
    )


def read_hidden(folder: Path) -> Hidden:
    _check_names(folder)
    failing, passing = _test_list(folder / FAIL_TO_PASS), _test_list(folder / PASS_TO_PASS)
    if not failing:
        raise InputError(f"{folder / FAIL_TO_PASS} names no test, so an idle solver would resolve the bundle")
    if both := set(failing) & set(passing):
        raise InputError(
            f"{folder / PASS_TO_PASS}: {min(both)} is in {Path(FAIL_TO_PASS).name} too; keep it in one"
        )
    return Hidden(
        gold=encoded(read_bytes(folder / GOLD, MAX_FILE_BYTES)),
        test_patch=encoded(read_bytes(folder / TEST_PATCH, MAX_FILE_BYTES))
        if (folder / TEST_PATCH).exists()
        else "",
        runner=read_runner(folder / RUNNER) if (folder / RUNNER).exists() else "",
        fail_to_pass=failing,
        pass_to_pass=passing,
    )


def read_runner(file: Path) -> str:
    return encoded(read_text(file, MAX_FILE_BYTES).encode())


def read_description(folder: Path) -> str:
    if not (text := read_text(folder / DESCRIPTION, MAX_FILE_BYTES).strip()):
        raise InputError(f"{folder / DESCRIPTION} is empty; it is all that a solver is told")
    return text


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def manifest_text(manifest: Manifest) -> str:
    return json.dumps({"schema_version": 1, **to_builtins(manifest)}, indent=2, ensure_ascii=False) + "\n"


def _check_names(folder: Path) -> None:
    """These files are optional, so one that is misnamed would be missed, and the verdicts wrong."""
    known = [Path(name).name for name in (TEST_PATCH, RUNNER, FAIL_TO_PASS, PASS_TO_PASS)]
    absent = [name for name in known if not (folder / "evaluation" / name).exists()]
    for file in sorted((folder / "evaluation").glob("[!.]*")):
        if file.name not in known and (meant := difflib.get_close_matches(file.name.lower(), absent, 1)):
            raise InputError(f"{file} would not be read; rename it to {meant[0]}, or move it away")


def _test_list(file: Path) -> tuple[str, ...]:
    lines = read_text(file, MAX_FILE_BYTES).split("\n") if file.exists() or file.name in FAIL_TO_PASS else []
    named = (line for line in map(str.strip, lines) if line and not line.startswith("#"))
    if len(tests := tuple(dict.fromkeys(named))) > MAX_TESTS:
        raise InputError(f"{file} is past the limit of {MAX_TESTS:,} tests")
    return tests
