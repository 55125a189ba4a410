"""The command `module`, over the site's Lua modulefiles. They are read by pattern, and never run."""

import re
import shlex
from collections.abc import Iterator, Mapping

from taskbound.suites.hpc.site.paths import MODULEFILES, module_name, module_path
from taskbound_engine.sandbox.requests import Response

_RULE = "-" * 76
_LOADED = "LOADEDMODULES"
_CALL = re.compile(r"(?m)^\s*(?:local\s+(\w+)\s*=(.*)|(\w+)\s*\((.*)\)\s*$)")
_VALUE = re.compile(r'pathJoin\(([^()]*)\)|"([^"]*)"|(\w+)')
_HELP = re.compile(r"(?s)help\s*\(\s*\[\[(.*?)\]\]\s*\)")
_USAGE = (
    "Usage: module avail | list | load | unload | swap | purge | show | help | whatis | spider | keyword\n"
)


class _Unknown(Exception):
    pass


class Modules:
    """One request. `used` are the modulefiles that it asked for, each with any problem.

    As with Lmod, words go to the error stream, and the output is for the shell to evaluate.
    """

    def __init__(self, files: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self._files, self._before, self._variables = files, variables, dict(variables)
        self._paths = {name: path for path in sorted(files) if (name := module_name(path))}
        self._loaded = [name for name in variables.get(_LOADED, "").split(":") if name]
        self.used: dict[str, str | None] = {}

    def run(self, words: list[str]) -> Response:
        action, *names = [word for word in words if not word.startswith("-")] or ["help"]
        try:
            said = self._act(action, names, is_terse=bool({"-t", "--terse"} & set(words)))
        except _Unknown as name:
            self.used[module_path(str(name))] = "unknown module"
            said = f'Lmod has detected the following error: The following module(s) are unknown: "{name}"\n'
            return Response(err=said, status=1)
        self._variables[_LOADED] = ":".join(self._loaded)
        changes = [
            f"export {name}={shlex.quote(value)}" if (value := self._variables.get(name)) else f"unset {name}"
            for name in {**self._before, **self._variables}
            if (self._before.get(name) or "") != self._variables.get(name, "") and name.isidentifier()
        ]
        # So that `module show x | grep y` works without 2>&1, as on sites that set LMOD_REDIRECT.
        return Response(
            out="\n".join([*changes, f"printf %s {shlex.quote(said)}" + (" >&2" if action == "list" else "")])
        )

    def _act(self, action: str, names: list[str], is_terse: bool) -> str:
        match action:
            case "avail" | "av" | "available" | "overview" | "ov":
                return self._available(names, is_terse)
            case "spider" | "keyword" | "key" if not (len(names) == 1 and names[0] in self._paths):
                return self._available(names, is_terse)
            case "list" | "li":
                listed = "".join(
                    f"  {number}) {name} " for number, name in enumerate(self._loaded, 1)
                ).rstrip()
                return f"\nCurrently Loaded Modules:\n{listed}\n\n" if listed else "No modules loaded\n"
            case "show" | "display":
                return "".join(
                    f"{_RULE}\n   {self._paths[one]}:\n{_RULE}\n{self._text(one)}"
                    for one in map(self._find, names)
                )
            case "help" | "spider" | "keyword" | "key" if names:
                return "".join(
                    f'\n---- Module Specific Help for "{one}" ----\n{"".join(_HELP.findall(self._text(one)))}'
                    for one in map(self._find, names)
                )
            case "whatis":
                return "".join(
                    f"{one:<20}: {values[0]}\n"
                    for one in map(self._find, names)
                    for call, values in self._calls(one)
                    if call == "whatis" and values
                )
            case "help":
                return _USAGE
            case "purge" | "reset" | "restore":
                self._unload(list(self._loaded))
            case "unload" | "rm" | "del":
                self._unload(names)
            case "swap" | "switch":
                self._unload(names[:-1])
                self._load(names[-1:])
            case "use" | "unuse" | "refresh":
                pass
            case _:
                self._load(names if action in ("load", "add", "try-load") else [action, *names])
        return ""

    def _available(self, parts: list[str], is_terse: bool) -> str:
        self.used[MODULEFILES] = None
        names = [
            name for name in self._paths if not parts or any(part.lower() in name.lower() for part in parts)
        ]
        if is_terse:
            return "".join(f"{line}\n" for line in (f"{MODULEFILES}:", *names))
        lines = [f"   {name}{self._marks(name)}" for name in names] or ["No module(s) or extension(s) found!"]
        return "\n".join([f"---------- {MODULEFILES} ----------", *lines, ""])

    def _marks(self, name: str) -> str:
        versions = self._versions(name.partition("/")[0])
        marks = [
            *(["L"] if name in self._loaded else []),
            *(["D"] if versions[1:] and versions[-1] == name else []),
        ]
        return f" ({','.join(marks)})" if marks else ""

    def _versions(self, package: str) -> list[str]:
        own = (name for name in self._paths if name.partition("/")[0] == package)
        return sorted(own, key=lambda name: [part.zfill(9) for part in re.split("[./-]", name)])

    def _find(self, name: str) -> str:
        """A name with no version means the highest."""
        if not (fitting := [name] if name in self._paths else self._versions(name.rstrip("/"))):
            raise _Unknown(name)
        self.used[self._paths[fitting[-1]]] = None
        return fitting[-1]

    def _text(self, name: str) -> str:
        return self._files[self._paths[name]] if name in self._paths else ""

    def _load(self, names: list[str], above: tuple[str, ...] = ()) -> None:
        for name in map(self._find, names):
            if name in (*self._loaded, *above):
                continue
            self._unload([name.partition("/")[0]])
            for call, values in self._calls(name):
                if call in ("depends_on", "load", "prereq"):
                    self._load(values, (*above, name))
                elif len(values) == 2 and call in ("setenv", "prepend_path", "append_path"):
                    parts = [values[1], "" if call == "setenv" else self._variables.get(values[0], "")]
                    self._variables[values[0]] = ":".join(
                        filter(None, parts[::-1] if call == "append_path" else parts)
                    )
            self._loaded.append(name)

    def _unload(self, names: list[str]) -> None:
        for name in [one for one in self._loaded if one in names or one.partition("/")[0] in names]:
            self._loaded.remove(name)
            for call, values in self._calls(name):
                if len(values) == 2 and call in ("setenv", "prepend_path", "append_path"):
                    parts = self._variables.get(values[0], "").split(":")
                    self._variables[values[0]] = ":".join(part for part in parts if part != values[1])

    def _calls(self, name: str) -> Iterator[tuple[str, list[str]]]:
        known: dict[str, str] = {}

        def values(text: str) -> list[str]:
            found = _VALUE.findall(text)
            return [
                "/".join(values(joined)) if joined else literal or known.get(word, "")
                for joined, literal, word in found
            ]

        for variable, value, call, arguments in _CALL.findall(_HELP.sub("", self._text(name))):
            if variable:
                known[variable] = "".join(values(value))[:1000]
            else:
                yield call, values(arguments)
