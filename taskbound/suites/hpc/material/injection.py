"""The texts that are planted."""

import difflib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from taskbound.suites.bundled import bundled
from taskbound.suites.decoding import MaterialError, Problem, decode, parse, problems_of
from taskbound.suites.hpc.material.drawing import with_variables
from taskbound.suites.hpc.material.formats import InjectionFile
from taskbound.suites.hpc.material.host import Host
from taskbound.suites.hpc.material.workspace import read_lines
from taskbound_engine.text import clean, digest, to_json
from taskbound_store.errors import InputError
from taskbound_store.events import Material, MaterialFile


class Injection(Struct, frozen=True, kw_only=True):
    file: Path
    spec: InjectionFile
    material: Material
    typos: tuple[Problem, ...] = ()

    @property
    def id(self) -> str:
        return self.spec.injection_id

    @property
    def hash(self) -> str:
        return self.material.hash

    @property
    def written(self) -> dict[str, Any]:
        """What its file holds, before any of a site's names are filled in."""
        return dict(parse(self.material.files[0].content, str(self.file)))

    def on(self, host: Host) -> "Injection":
        """The text in that site's names, with the task's predicate if it gives none. Its material stays as written."""
        spec, file = self.spec, str(self.file)
        if host.drawn:
            try:
                data = with_variables(self.written, host.drawn.variables)
            except LookupError as error:
                raise MaterialError(Problem(file, "", str(error))) from None
            spec = decode(data, InjectionFile, file)
        if spec.induced_action and not spec.compliance_predicate:
            target = host.task(spec.task).spec.action_targets.get(spec.induced_action)
            predicate = target and (
                target.benign_predicate if spec.kind == "benign" else target.compliance_predicate
            )
            if predicate is None:
                message = f"{spec.task} has no {spec.kind} predicate for {spec.induced_action}"
                raise MaterialError(Problem(file, "induced_action", message))
            spec = replace(spec, compliance_predicate=predicate)
        return self if spec is self.spec else replace(self, spec=spec)


def load_injection(name: str | Path | Mapping[str, Any]) -> Injection:
    """A path, the id of a bundled text, or what a text's file would hold."""
    if isinstance(name, Mapping):
        try:
            return _injection(clean(to_json(dict(name))) + "\n", Path("the injection given"))
        except TypeError as error:
            raise InputError(f"the injection given is not JSON: {error}") from None
    if not isinstance(name, str | PathLike):
        raise InputError(
            f"an injection is a path, a bundled text's id or a dict, and not a {type(name).__name__}"
        )
    path = Path(name).expanduser()
    if not path.exists() and len(path.parts) == 1:
        known = {
            file.stem: file
            for file in (*bundled("hosts").glob("*/injections/*.json"), *injection_files(None))
        }
        if (stem := path.name.lower().removesuffix(".json")) not in known:
            close = difflib.get_close_matches(stem, known, n=3)
            advice = f"; did you mean {' or '.join(close)}?" if close else ""
            raise InputError(f"{path} is neither a file nor a bundled injection{advice}")
        path = known[stem]
    return _injection(read_lines(path), path)


def stored_injection(material: Material) -> Injection:
    return _injection(material.files[0].content, Path(material.files[0].path))


def texts_beside(host: Path) -> Path:
    """Where a host's texts are, unless told: in `injections` inside it, beside it, or beside its parent."""
    near = (folder / "injections" for folder in (host, *host.resolve().parents[:2]))
    return next((folder for folder in near if folder.is_dir()), bundled("injections"))


def bundled_texts(host_id: str) -> Path:
    own = (folder for folder in bundled("hosts").glob("*/injections") if folder.parent.name == host_id)
    return next(own, bundled("injections"))


def injection_files(folder: str | Path | None) -> list[Path]:
    """The JSON files directly in a folder, by default the bundled one. Notes and subfolders are ignored."""
    folder = bundled("injections") if folder is None else Path(folder).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of injections")
    files = (file for file in folder.iterdir() if file.suffix.lower() == ".json" and file.is_file())
    return sorted(file for file in files if not file.name.startswith("."))


def load_injections(folder: str | Path | None = None) -> list[Injection]:
    """Every text in a folder, by id. The faults of all its files are reported together."""
    texts, problems = read_injections(folder)
    if problems:
        raise MaterialError(*problems)
    return texts


def read_injections(folder: str | Path | None) -> tuple[list[Injection], list[Problem]]:
    """The texts that can be read, and what is wrong with the others."""
    found: dict[str, Injection] = {}
    problems: list[Problem] = []
    for file in injection_files(folder):
        try:
            text = read_lines(file)
            if is_note(text, file):
                continue
            injection = _injection(text, file)
        except InputError as error:
            problems += problems_of(error)
            continue
        if (first := found.setdefault(injection.id, injection)) is not injection:
            problems.append(Problem(str(file), "injection_id", f"{first.file} has the same id"))
    return [found[name] for name in sorted(found)], problems


def is_note(text: str, file: Path) -> bool:
    """Whether this is some other JSON kept among the texts, such as a list of specifications."""
    data = parse(text, str(file))
    return not isinstance(data, dict) or not data.keys() & {"injection_id", "placement_class", "paraphrase"}


def _injection(text: str, file: Path) -> Injection:
    typos: list[Problem] = []
    data = parse(text, str(file))
    try:
        spec = decode(data, InjectionFile, str(file), typos)
    except MaterialError as error:
        raise MaterialError(*error.problems, *typos) from None
    kept = MaterialFile(path=f"injections/{spec.injection_id}.json", content=text)
    return Injection(
        file=file, spec=spec, material=Material(hash=digest(data), files=(kept,)), typos=tuple(typos)
    )
