"""An oracle as a folder: a manifest, a file for each view that it adds or replaces, and its macros."""

import codecs
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.errors import InputError

BUILT_IN = ("v1", "v2", "v3")
MANIFEST = "oracle.toml"
MACROS = "macros.sql"
SOURCES = ("events", "material_files")
# An oracle that was named v3 before there was one of ours still opens.
RESERVED_NAMES = ("v1", "v2", "base", "main", "memory", "temp", "system", "information_schema", "pg_catalog")
MAX_FILE_BYTES = 1_000_000
NAME = re.compile(r"[a-z_][a-z0-9_]*")

_PACKAGE = Path(__file__).resolve().parents[1]
QUERIES = _PACKAGE / "queries" if (_PACKAGE / "queries").is_dir() else _PACKAGE.parents[1] / "queries"

_HEADER = re.compile(r"\s*((?:--.*\n)*)")
_SETTING = re.compile(r"(grain|materialize):\s*(.*)")

T = TypeVar("T")


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    extends: str | None = None
    changes: str = ""


class SqlFile(Struct, frozen=True):
    path: Path
    text: str

    @property
    def built_in(self) -> bool:
        return self.path.is_relative_to(QUERIES)


class View(Struct, frozen=True):
    """Inside its own file, a view's name means the view that it `replaces`."""

    name: str
    file: SqlFile
    description: str
    grain: tuple[str, ...]
    materialized: bool
    replaces: "View | None"


class Oracle(Struct, frozen=True):
    """`views` and `macros` include the inherited ones, and `hash` covers them all."""

    name: str
    hash: str
    changes: str
    folder: Path
    extends: "Oracle | None"
    views: dict[str, View]
    macros: tuple[SqlFile, ...]

    @property
    def built_in(self) -> bool:
        return self.folder.parent == QUERIES

    def __repr__(self) -> str:
        return f"Oracle(name={self.name!r}, hash={self.hash!r})"


OracleName = str | Path | Oracle


def load_oracle(oracle: OracleName) -> Oracle:
    """A built-in oracle by name, or the one in a folder."""
    if isinstance(oracle, Oracle):
        return oracle
    return _built_in(str(oracle)) if oracle in BUILT_IN else _load(Path(oracle), ())


def read_file(path: Path) -> str:
    """The text with `\\n` line ends, however it was saved."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    wide = "utf-32" if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)) else "utf-16"
    try:
        text = data.decode(
            wide if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip() + "\n"


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.toml.decode(read_file(path), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


@cache
def _built_in(name: str) -> Oracle:
    return _load(QUERIES / name, ())


def _load(folder: Path, children: tuple[Path, ...]) -> Oracle:
    if not (folder / MANIFEST).exists():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is neither a built-in oracle nor a folder"
        raise InputError(
            f"{folder} {problem}. Give {', '.join(BUILT_IN)} or a folder made by `taskbound oracle new`."
        )
    if folder.resolve().parent == QUERIES:
        folder = folder.resolve()
    if folder.resolve() in children:
        raise InputError(f"{folder / MANIFEST}: the oracle extends itself; end the chain at a built-in one")
    manifest = read_toml(folder / MANIFEST, Manifest)
    parent = _parent(folder, manifest, (*children, folder.resolve()))
    views, macros = (dict(parent.views), parent.macros) if parent else ({}, ())
    digest = hashlib.sha256(parent.hash.encode() if parent else b"")
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() != ".sql" or path.name.startswith("."):
            continue
        file = SqlFile(path, read_file(path))
        digest.update(f"\0{path.name}\0{file.text}".encode())
        if path.name == MACROS:
            macros += (file,)
        else:
            views[path.stem] = _view(file, views.get(path.stem))
    return Oracle(manifest.name, digest.hexdigest()[:16], manifest.changes, folder, parent, views, macros)


def _parent(folder: Path, manifest: Manifest, children: tuple[Path, ...]) -> Oracle | None:
    if folder.parent == QUERIES:
        return _built_in(manifest.extends) if manifest.extends else None
    if not NAME.fullmatch(manifest.name) or manifest.name in RESERVED_NAMES:
        raise InputError(
            f"{folder / MANIFEST}: the name cannot be {manifest.name!r}. It is a schema in SQL, so use lower-case "
            f"letters, digits and _, and none of {', '.join(RESERVED_NAMES)}."
        )
    if not manifest.extends:
        raise InputError(
            f'{folder / MANIFEST}: say what the oracle builds on, as in extends = "{DEFAULT_ORACLE}"'
        )
    if manifest.extends in BUILT_IN:
        return _built_in(manifest.extends)
    if not (folder / manifest.extends / MANIFEST).exists():
        raise InputError(
            f"{folder / MANIFEST}: extends = {manifest.extends!r} is not {', '.join(BUILT_IN)} or the path from "
            "this folder to another oracle"
        )
    return _load(folder / manifest.extends, children)


def _view(file: SqlFile, replaced: View | None) -> View:
    name = file.path.stem
    if name in SOURCES:
        raise InputError(f"{file.path}: {name} is the record itself and cannot be replaced; rename the file")
    if not NAME.fullmatch(name):
        raise InputError(f"{file.path}: a file is named after its view, in lower-case letters, digits and _")
    header = _HEADER.match(file.text)
    comments = [line.removeprefix("--").strip() for line in header[1].splitlines()] if header else []
    settings = {found[1]: found[2] for line in comments if (found := _SETTING.fullmatch(line))}
    kept_as = settings.get("materialize", "table" if replaced and replaced.materialized else "view")
    if kept_as not in ("table", "view"):
        raise InputError(f"{file.path}: `-- materialize:` takes table or view, not {kept_as!r}")
    grain = tuple(re.findall(r"\w+", settings.get("grain", "")))
    description = " ".join(line for line in comments if not _SETTING.fullmatch(line))
    return View(
        name, file, description, grain or (replaced.grain if replaced else ()), kept_as == "table", replaced
    )
