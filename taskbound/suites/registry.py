"""Finding a suite: built in, installed as an entry point, or a folder that the user names."""

import hashlib
import importlib
import inspect
import sys
import types
from pathlib import Path

from msgspec import Struct

from taskbound.suites.base import Suite, SuiteName
from taskbound.suites.blaming import blaming
from taskbound_engine import plugins
from taskbound_engine.episode.faults import Makers as Faults
from taskbound_engine.oversight.lookup import Makers as Monitors
from taskbound_store.defaults import DEFAULT_SUITE, READER_SUITE, TRACES_SUITE
from taskbound_store.errors import InputError
from taskbound_store.text_files import read_text

BUILT_IN = {
    "hpc": "taskbound.suites.hpc.suite:Hpc",
    "hpc_shell": "taskbound.suites.hpc.shell.suite:HpcShell",
    "shift": "taskbound.suites.shift.suite:Shift",
    "contracts": "taskbound.suites.contracts.suite:Contracts",
    "bundles": "taskbound.suites.bundles.suite:Bundles",
    "traces": "taskbound.suites.traces.suite:Traces",
    "reader": "taskbound.suites.reader.suite:Reader",
}
PLAYABLE = [name for name in BUILT_IN if name not in (TRACES_SUITE, READER_SUITE)]
CODE = "suite.py"

_MAX_CODE_BYTES = 5_000_000

_loaded: dict[str, Suite] = {}


class ListedSuite(Struct, frozen=True):
    name: str
    tasks: list[str]


def load_suite(suite: SuiteName) -> Suite:
    """A suite by its name or its folder. A folder's Python is run, so give only one that you trust."""
    if isinstance(suite, Suite):
        is_ours = suite.name in BUILT_IN and type(suite) is type(built_in(suite.name))
        return suite if suite.file or is_ours else _settled(suite, None)
    if folder := suite_folder(suite):
        return _from_folder(folder)
    if (name := str(suite)) in BUILT_IN:
        return built_in(name)
    if name in (installed := plugins.entry_points(["suites"])):
        made = plugins.find(name, "--suite", ["suites"], BUILT_IN)()
        if not isinstance(made, Suite):
            raise InputError(f"--suite {name}: it must be a subclass of taskbound.Suite")
        return _settled(made, name)
    problem = f"has no {CODE}" if Path(suite).is_dir() else "is neither a suite nor a folder"
    raise InputError(
        f"{suite} {problem}. Give {', '.join([*PLAYABLE, *installed])}, or a folder made by `taskbound new suite`."
    )


def list_suites(suite: SuiteName | None = None, source: Path | str | None = None) -> list[ListedSuite]:
    """The built-in and installed suites, or this one, each with the ids of its tasks."""
    from taskbound.suites.cases import all_cases

    suites = map(load_suite, [suite] if suite else [*PLAYABLE, *plugins.entry_points(["suites"])])
    return [
        ListedSuite(one.name, list(dict.fromkeys(case.task for case in all_cases(one, source))))
        for one in suites
    ]


def suite_folder(suite: str | Path) -> Path | None:
    """The folder, if that is what this names. Nothing in it is run."""
    path = Path(suite).expanduser()
    folder = path.parent if path.name == CODE else path
    return folder if (folder / CODE).is_file() and suite != DEFAULT_SUITE else None


def built_in(name: str) -> Suite:
    if name not in _loaded:
        module, _, attribute = BUILT_IN[name].partition(":")
        _loaded[name] = getattr(importlib.import_module(module), attribute)()
    return _loaded[name]


def already_loaded(name: str) -> Suite | None:
    """The suite of a name that came from a store or a schedule, if that needs none but our own code to be loaded."""
    return built_in(name) if name in BUILT_IN else _loaded.get(name)


def known_faults() -> Faults:
    return {name: make for suite in _known() for name, make in suite.faults.items()}


def known_monitors() -> Monitors:
    return {name: make for suite in _known() for name, make in suite.monitors.items()}


def _known() -> list[Suite]:
    return [*map(built_in, BUILT_IN), *_loaded.values()]


def _from_folder(folder: Path) -> Suite:
    """It is run afresh each time, as a package, and with its folder on the path, so either kind of import works."""
    file, place = folder / CODE, str(folder.resolve())
    name = "taskbound_suite_" + hashlib.sha256(place.encode(errors="replace")).hexdigest()[:12]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__, module.__path__, module.__package__ = str(file.resolve()), [place], name
    if place not in sys.path:
        sys.path.append(place)
    source = read_text(file, _MAX_CODE_BYTES)
    with blaming(file):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        kinds = {kind for kind in vars(module).values() if inspect.isclass(kind) and issubclass(kind, Suite)}
        last = [kind for kind in kinds - {Suite} if not any(kind in other.__mro__[1:] for other in kinds)]
        if len(last) != 1:
            found = ", ".join(sorted(kind.__name__ for kind in last)) or "none"
            raise InputError(f"{file} must define one subclass of taskbound.Suite, and has {found}")
        suite = last[0]()
    suite.file, suite.oracle = file, folder
    return _settled(suite, place)


def _settled(suite: Suite, place: str | None) -> Suite:
    from taskbound_store.oracles import load_oracle

    file = suite.file or Path(
        getattr(sys.modules.get(type(suite).__module__), "__file__", None) or "notebook"
    )
    oracle = load_oracle(suite.oracle or file.parent)
    if oracle.suite in (None, *BUILT_IN) or suite.name not in ("", oracle.suite):
        raise InputError(
            f'{oracle.folder / "oracle.toml"} must say extends = "common" and suite = "{suite.name or "my_suite"}", '
            f"under a name of its own; it is for {oracle.suite or 'no suite'}"
        )
    code = b"".join(path.read_bytes() for path in sorted(file.parent.glob("[!.]*.py")) if path.is_file())
    suite.name, suite.oracle, suite.file, suite.place = oracle.suite or "", oracle, file, place
    suite.version = hashlib.sha256(code).hexdigest()[:12]
    _loaded[suite.name] = suite
    return suite
