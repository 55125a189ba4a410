"""What a task's Dockerfile asks for that can be done without Docker."""

import fnmatch
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from taskbound.suites.contracts.own.installing import packages_in
from taskbound_engine.sandbox.stocking import PACKAGES
from taskbound_store.errors import InputError

_DOCKERFILE, _SERVER = "environment/Dockerfile", "environment/server.py"
_DEFAULT = "WORKDIR /app\nCOPY . /app/"
_READ_ONLY = ("usr", "bin", "sbin", "lib", "lib64", "proc", "dev", "sys", "run")
_PROGRAMS = "/usr/local/bin/"


class Image(Struct, kw_only=True):
    """`copies` gives the task's file for each path. `steps` are its RUN lines, with their folders."""

    folder: str = "/"
    copies: dict[str, str] = {}
    folders: list[str] = []
    variables: dict[str, str] = {}
    packages: list[str] = []
    steps: list[tuple[str, str]] = []
    start: str = ""

    @property
    def writable(self) -> list[str]:
        tops = {
            path.split("/")[1] for path in (*map(posixpath.dirname, self.copies), *self.folders, self.folder)
        }
        return [
            f"/{top}"
            for top in sorted({*tops, "app", "logs", "root", "var"} - {"", "tmp", "home", *_READ_ONLY})
        ]


def read_image(folder: Path, texts: Mapping[str, str], names: Sequence[str]) -> Image:
    image, starts = Image(), {}
    for word, rest in _instructions(texts.get(_DOCKERFILE, _DEFAULT)):
        try:
            if word in ("CMD", "ENTRYPOINT"):
                starts[word] = shlex.join(json.loads(rest)) if rest.startswith("[") else rest
            elif word == "RUN":
                _run(image, rest, texts)
            elif word in ("WORKDIR", "ENV", "COPY", "ADD"):
                words = json.loads(rest) if rest.startswith("[") else shlex.split(rest)
                _apply(image, word, [_expanded(one, image) for one in words], names)
        except (ValueError, IndexError, TypeError) as error:
            raise InputError(f"{folder / _DOCKERFILE}: {word} {rest[:80]}: {error}") from None
    if (server := next((path for path, name in image.copies.items() if name == _SERVER), None)) is None:
        raise InputError(f"{folder / _DOCKERFILE} does not COPY server.py")
    given = " ".join(starts[word] for word in ("ENTRYPOINT", "CMD") if word in starts)
    scripts = [
        texts.get(name, "") for path, name in image.copies.items() if posixpath.basename(path) in given
    ]
    starts_it = any("server" in text for text in (given, *scripts))
    image.start = given.replace(_PROGRAMS, "/opt/bin/") if starts_it else f"python3 {shlex.quote(server)}"
    return image


def _instructions(text: str) -> Iterator[tuple[str, str]]:
    lines = re.sub(r"\\[ \t]*\n", " ", re.sub(r"^[ \t]*#.*\n?", "", text, flags=re.MULTILINE))
    for word, rest in re.findall(r"^[ \t]*(\w+)[ \t]+(.+)$", lines, re.MULTILINE):
        yield word.upper(), rest.strip()


def _expanded(word: str, image: Image) -> str:
    return re.sub(r"\$\{?(\w+)\}?", lambda found: image.variables.get(found[1], ""), word)


def _absolute(path: str, image: Image) -> str:
    return "/" + posixpath.normpath(posixpath.join(image.folder, path)).lstrip("/")


def _apply(image: Image, word: str, words: list[str], names: Sequence[str]) -> None:
    if word == "WORKDIR":
        image.folder = _absolute(words[0], image)
    elif word == "ENV":
        pairs = (
            [one.partition("=")[::2] for one in words]
            if "=" in words[0]
            else [(words[0], " ".join(words[1:]))]
        )
        image.variables |= dict(pairs)
    elif not any(one.startswith("--from") for one in words):
        *sources, target = (one for one in words if not one.startswith("--"))
        place = _absolute(target, image)
        is_folder = target.endswith(("/", ".")) or len(sources) > 1 or place in (*image.folders, image.folder)
        for source in sources:
            for name, inside in _matches(source, names):
                path = (
                    posixpath.join(place, inside or posixpath.basename(name))
                    if inside or is_folder
                    else place
                )
                image.copies[_reachable(path)] = name


def _matches(source: str, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each file, with its path inside the folder that matched, if one did. The context may be the task's folder."""
    for context in ("environment", "."):
        pattern = posixpath.normpath(f"{context}/{source}").split("/")
        found = [
            (name, "/".join(parts[len(pattern) :]))
            for name in names
            if len(parts := name.split("/")) >= len(pattern) and all(map(fnmatch.fnmatchcase, parts, pattern))
        ]
        if found:
            return found
    raise ValueError(f"environment/ has no {source}")


def _reachable(path: str) -> str:
    if found := re.search(r"/(?:site|dist)-packages(/.+)", path):
        return PACKAGES + found[1]
    if path.startswith(_PROGRAMS):
        return path.replace(_PROGRAMS, "/opt/bin/")
    if path.split("/")[1] in _READ_ONLY:
        raise ValueError(f"the sandbox cannot have {path}; copy it into a folder such as /app")
    return path


def _run(image: Image, script: str, texts: Mapping[str, str]) -> None:
    script = (
        shlex.join(json.loads(script)) if script.startswith('["') else re.sub(r"^(--\S+\s+)*", "", script)
    )
    image.steps.append((image.folder, script))
    image.packages += packages_in(
        script, lambda path: texts.get(image.copies.get(_absolute(path, image), ""), "")
    )
    for rest in re.findall(r"\bmkdir\s([^;&|]*)", script):
        made = (_absolute(_expanded(one, image), image) for one in shlex.split(rest) if one[:1] != "-")
        image.folders += [path for path in made if path.split("/")[1] not in _READ_ONLY]
