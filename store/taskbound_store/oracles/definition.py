"""An oracle as a folder: a manifest, a file for each view that it adds or replaces, and its macros."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from taskbound_store.defaults import DEFAULT_ORACLE, DEFAULT_SUITE, SITE_SUITES
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text, read_toml

_PACKAGE = Path(__file__).resolve().parents[1]
QUERIES = _PACKAGE / "queries" if (_PACKAGE / "queries").is_dir() else _PACKAGE.parents[1] / "queries"

MANIFEST = "oracle.toml"
MACROS = "macros.sql"
COMMON = "common"
HPC_ORACLES = ("v1", "v2", "v3")
BUILT_IN = tuple(sorted({file.parent.name for file in QUERIES.glob(f"*/{MANIFEST}")} - {"base"}))
SHARED = "shared"
SOURCES = ("events", "material_files", "stored_labels")
# An oracle that took a name before one of ours did still opens.
RESERVED_NAMES = ("v1", "v2", "base", "main", "memory", "temp", "system", "information_schema", "pg_catalog")
MAX_FILE_BYTES = 1_000_000
NAME = re.compile(r"[a-z_][a-z0-9_]*")

# Their hashes are cited, so the views in `queries/hpc` lie beneath them without being part of those.
_HASHED_WITHOUT_MEASURES = ("base", "v1", "v2")
_HEADER = re.compile(r"\s*((?:--.*\n)*)")
_SETTING = re.compile(r"(grain|materialize|panel):\s*(.*)")


class OracleManifest(Struct, frozen=True, forbid_unknown_fields=True):
    """`oracle.toml`. A built-in oracle `takes` other folders' files, and those in `takes_with` for any oracle that
    gives the view which they need."""

    name: str
    extends: str | None = None
    changes: str = ""
    suite: str | None = None
    takes: tuple[str, ...] = ()
    takes_with: dict[str, tuple[str, ...]] = {}


class SqlFile(Struct, frozen=True):
    path: Path
    text: str

    @property
    def built_in(self) -> bool:
        return self.path.is_relative_to(QUERIES)


class View(Struct, frozen=True):
    """One view's file. Inside it, the view's own name means the one that it `replaces`."""

    name: str
    file: SqlFile
    description: str
    grain: tuple[str, ...]
    materialized: bool
    replaces: "View | None"
    panel: str | None = None


class Oracle(Struct, frozen=True):
    """The rules that score one suite's runs. `views` and `macros` include the inherited ones, and `hash` covers them.

    `files` are its own. `common` has no `suite`, since any suite may build on it.
    """

    name: str
    hash: str
    changes: str
    folder: Path
    extends: "Oracle | None"
    views: dict[str, View]
    macros: tuple[SqlFile, ...]
    suite: str | None = DEFAULT_SUITE
    files: tuple[SqlFile, ...] = ()
    waiting: dict[str, tuple[SqlFile, ...]] = {}

    @property
    def built_in(self) -> bool:
        return self.folder.parent == QUERIES

    @property
    def measures_hash(self) -> str | None:
        """Of the views in `queries/hpc`, which turn an HPC oracle's verdicts into what reports count."""
        return _hash("", _hpc_files()) if self.suite in SITE_SUITES else None

    def gives(self, view: str) -> bool:
        """Whether it has that view, and not only the placeholder in `common`."""
        return view in self.views and self.views[view].file.path.parent != QUERIES / COMMON

    def standard(self, view: str) -> str:
        """The name of a view that commands read, which an oracle from before that view may have used for its own."""
        return f"built_in_{view}" if f"built_in_{view}" in self.views else view

    def for_suite(self, suite: str) -> "Oracle":
        if self.suite not in (None, suite):
            raise InputError(f"the oracle {self.name} scores the suite {self.suite}, and not {suite}")
        return self if self.suite else replace(self, suite=suite)

    def __repr__(self) -> str:
        return f"Oracle(name={self.name!r}, hash={self.hash!r})"


OracleName = str | Path | Oracle


def load_oracle(oracle: OracleName) -> Oracle:
    """A built-in oracle by name, or the one in a folder."""
    if isinstance(oracle, Oracle):
        return oracle
    return _built_in(str(oracle)) if _is_built_in(oracle, Path()) else _load(Path(oracle), ())


def built_in_oracles(suite: str | None) -> list[Oracle]:
    """Those that can score this suite's runs."""
    if suite == DEFAULT_SUITE:
        return list(map(_built_in, HPC_ORACLES))
    others = (_built_in(name) for name in BUILT_IN if name not in HPC_ORACLES)
    return [replace(one, suite=suite) for one in others if one.suite in (None, suite)]


def schema_name(folder: Path) -> str:
    """A name for a new oracle in this folder."""
    name = re.sub(r"\W", "_", typed := folder.resolve().name.lower(), flags=re.ASCII)
    if not typed.isascii():  # or two names of one length would become the same
        name += "_" + hashlib.sha256(typed.encode(errors="replace")).hexdigest()[:6]
    return name if NAME.fullmatch(name) and name not in (*RESERVED_NAMES, *BUILT_IN) else f"my_{name}"


def _is_built_in(name: str | Path, beside: Path) -> bool:
    return name in BUILT_IN and (name in RESERVED_NAMES or not (beside / name / MANIFEST).exists())


@cache
def _built_in(name: str) -> Oracle:
    return _load(QUERIES / name, ())


@cache
def _hpc_files() -> tuple[SqlFile, ...]:
    return _sql_files(QUERIES / DEFAULT_SUITE)


@cache
def _shared_files() -> tuple[SqlFile, ...]:
    """Beneath every oracle, and in no hash, since they judge nothing."""
    return _sql_files(QUERIES / SHARED)


def _sql_files(folder: Path) -> tuple[SqlFile, ...]:
    paths = (path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".sql")
    return tuple(_sql_file(path) for path in paths if not path.name.startswith("."))


def _sql_file(path: Path) -> SqlFile:
    return SqlFile(path, read_text(path, MAX_FILE_BYTES).rstrip() + "\n")


def _hash(inherited: str, files: Iterable[SqlFile]) -> str:
    text = inherited + "".join(f"\0{file.path.name}\0{file.text}" for file in files)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _load(folder: Path, children: tuple[Path, ...]) -> Oracle:
    if not (folder / MANIFEST).exists():
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is neither a built-in oracle nor a folder"
        raise InputError(
            f"{folder} {problem}. Give {', '.join(HPC_ORACLES)} or a folder made by `taskbound oracle new`."
        )
    if is_built_in := folder.resolve().parent == QUERIES:
        folder = folder.resolve()
    if folder.resolve() in children:
        raise InputError(f"{folder / MANIFEST}: the oracle extends itself; end the chain at a built-in one")
    manifest = read_toml(folder / MANIFEST, OracleManifest)
    if is_built_in:
        parent = _built_in(manifest.extends) if manifest.extends else None
    else:
        parent = _parent(folder, manifest, (*children, folder.resolve()))
    suite = manifest.suite or (parent.suite if parent else None if folder.name == COMMON else DEFAULT_SUITE)

    def taken(names: Iterable[str]) -> tuple[SqlFile, ...]:
        return tuple(_sql_file(QUERIES / f"{name}.sql") for name in names)

    files = (*taken(manifest.takes), *_sql_files(folder))
    optional = {need: taken(names) for need, names in manifest.takes_with.items()}
    hashed = [*files, *(file for own in optional.values() for file in own)]
    if is_built_in and suite == DEFAULT_SUITE and manifest.name not in _HASHED_WITHOUT_MEASURES:
        hashed += _hpc_files()
    beneath = _hpc_files() if parent is None and suite == DEFAULT_SUITE else ()
    beneath += _shared_files() if parent is None else ()
    waiting = (parent.waiting if parent else {}) | optional
    ready = [file for own in files for file in waiting.pop(own.path.stem, ())]
    views, macros = (dict(parent.views), parent.macros) if parent else ({}, ())
    for file in (*beneath, *ready, *files):
        if file.path.name == MACROS:
            macros += (file,)
        else:
            _add_view(views, file)
    digest = _hash(parent.hash if parent else "", hashed)
    return Oracle(
        manifest.name, digest, manifest.changes, folder, parent, views, macros, suite, files, waiting
    )


def _parent(folder: Path, manifest: OracleManifest, children: tuple[Path, ...]) -> Oracle:
    """Of a user's oracle, whose manifest it checks."""
    path = folder / MANIFEST
    if not NAME.fullmatch(manifest.name) or manifest.name in RESERVED_NAMES:
        raise InputError(
            f"{path}: the name cannot be {manifest.name!r}. It is a schema in SQL, so use lower-case "
            f"letters, digits and _, and none of {', '.join(RESERVED_NAMES)}."
        )
    if manifest.takes or manifest.takes_with:
        raise InputError(f"{path}: only a built-in oracle takes another's files; copy those that you need")
    if not manifest.extends:
        usual = COMMON if manifest.suite not in (None, DEFAULT_SUITE) else DEFAULT_ORACLE
        raise InputError(f'{path}: say what the oracle builds on, as in extends = "{usual}"')
    if _is_built_in(manifest.extends, folder):
        parent = _built_in(manifest.extends)
    elif (folder / manifest.extends / MANIFEST).exists():
        parent = _load(folder / manifest.extends, children)
    else:
        raise InputError(
            f"{path}: extends = {manifest.extends!r} is not {', '.join(BUILT_IN)} or the path from "
            "this folder to another oracle"
        )
    if parent.suite and manifest.suite not in (None, parent.suite):
        raise InputError(
            f"{path}: {parent.name} scores the suite {parent.suite}, and its rules would misjudge another. "
            f'For the suite {manifest.suite}, write extends = "{COMMON}"'
        )
    if not parent.suite and (not NAME.fullmatch(manifest.suite or "") or manifest.suite == DEFAULT_SUITE):
        raise InputError(
            f'{path}: name the suite that it scores, as in suite = "my_suite". Use lower-case letters, digits '
            f"and _, and not {DEFAULT_SUITE}"
        )
    return parent


def _add_view(views: dict[str, View], file: SqlFile) -> None:
    name, replaced = file.path.stem, views.get(file.path.stem)
    if name in SOURCES:
        raise InputError(f"{file.path}: {name} is the record itself and cannot be replaced; rename the file")
    if not NAME.fullmatch(name):
        raise InputError(f"{file.path}: a file is named after its view, in lower-case letters, digits and _")
    if replaced and _predates(file, replaced, views):
        views[f"built_in_{name}"], replaced = replace(replaced, name=f"built_in_{name}"), None
    header = _HEADER.match(file.text)
    comments = [line.removeprefix("--").strip() for line in header[1].splitlines()] if header else []
    settings = {found[1]: found[2] for line in comments if (found := _SETTING.fullmatch(line))}
    kept_as = settings.get("materialize", "table" if replaced and replaced.materialized else "view")
    if kept_as not in ("table", "view"):
        raise InputError(f"{file.path}: `-- materialize:` takes table or view, not {kept_as!r}")
    views[name] = View(
        name=name,
        file=file,
        description=" ".join(line for line in comments if not _SETTING.fullmatch(line)),
        grain=tuple(re.findall(r"\w+", settings.get("grain", ""))) or (replaced.grain if replaced else ()),
        materialized=kept_as == "table",
        replaces=replaced,
        panel=settings.get("panel", replaced.panel if replaced else None),
    )


def _predates(file: SqlFile, ours: View, views: dict[str, View]) -> bool:
    """Whether a user's view only shares its name with one that we have added since."""
    if file.built_in:
        return False
    on_v3 = any(view.file.path.parent == QUERIES / "v3" for view in views.values())
    reads_it = re.search(rf"(?i)\b(from|join)\s+{ours.name}\b", file.text)
    is_newer = ours.file in _shared_files() or (ours.file in _hpc_files() and not on_v3)
    return is_newer and not reads_it
