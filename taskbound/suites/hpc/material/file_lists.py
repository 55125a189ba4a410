"""A host's `files`: lists in which a line such as `=== /workspace/x owner=ann mode=640 age=3d` starts each file."""

import posixpath
import re
from collections import defaultdict

from taskbound.suites.decoding import MaterialError, Problem
from taskbound.suites.hpc.material.formats import FileFacts
from taskbound.suites.hpc.material.workspace import MAX_WORKSPACE_ENTRIES
from taskbound.suites.hpc.site.paths import WORKSPACE, under
from taskbound_engine.text import digest

_HEADING = re.compile(r"(?m)^=== +(/.*?)((?: +\w+=\S*)*) *$\n?")
_KEYS = {
    "owner": r"[a-z_][\w-]*",
    "group": r"[a-z_][\w-]*",
    "mode": "[0-7]{3,4}",
    "age": r"(\d{1,6}[dhm])+",
    "nodes": "compute",
}
_SECONDS = {"d": 86400, "h": 3600, "m": 60}
_USUAL = {"owner": "root", "group": "root", "mode": "755", "age": "200d"}


class FileLists:
    """`files` and the `folders` that were listed are keyed by their paths in an ordinary host's folder."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.folders: list[str] = []
        self._given: dict[str, dict[str, str]] = {}

    def read(self, text: str, file: str) -> None:
        before, *parts = _HEADING.split(text)
        if before.strip():
            raise MaterialError(
                Problem(file, "", "it must begin with a line such as `=== /workspace/README`")
            )
        for typed, settings, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            given = dict(setting.split("=", 1) for setting in settings.split())
            path, is_folder = posixpath.normpath(typed), typed.endswith("/")
            if fault := self._fault(path, given, is_folder and bool(content.strip())):
                raise MaterialError(Problem(file, typed, fault))
            self._given[path] = given
            software = "software/" + given.get("nodes", "everywhere")
            place = path[1:] if under(path, WORKSPACE) else software + path
            if not is_folder:
                self.files[place] = content.rstrip("\n") + "\n" if content.strip() else ""
            elif under(path, WORKSPACE) and path != WORKSPACE:
                self.folders.append(place)

    def facts(self) -> dict[str, FileFacts]:
        """Of all under /workspace. What a line leaves out comes from the nearest folder above that gives it."""
        paths = {above for path in self._given if under(path, WORKSPACE) for above in _upwards(path)}
        if clash := next((path for path in paths if posixpath.dirname(path)[1:] in self.files), None):
            raise MaterialError(Problem("files", clash, "what should be its folder is a file"))
        ages = {path: self._age(path) for path in paths}
        # A folder was made with the oldest thing in it, and last changed when its newest entry was made.
        entries_made: dict[str, list[int]] = defaultdict(list)
        for path in sorted(paths, reverse=True):
            made = entries_made.get(path, [ages[path]])
            ages[path] = min(made)
            entries_made[posixpath.dirname(path)].append(max(made))
        return {
            path: FileFacts(
                owner=self._setting(path, "owner"),
                group=self._setting(path, "group"),
                mode=self._mode(path),
                age=ages[path],
            )
            for path in sorted(paths)
        }

    def _fault(self, path: str, given: dict[str, str], is_folder_with_text: bool) -> str | None:
        for key, value in given.items():
            if key not in _KEYS:
                return f"there is no setting `{key}`; there are {', '.join(_KEYS)}"
            if not re.fullmatch(_KEYS[key], value):
                return f"`{key}` cannot be {value!r}; write as in owner=ann group=lab mode=640 age=3d4h nodes=compute"
        if "=" in posixpath.basename(path) and " " in path:
            return "write each setting as in age=3d, with no space around ="
        if path in self._given:
            return "it is listed twice"
        if len(self._given) >= MAX_WORKSPACE_ENTRIES:
            return f"the host has more than the limit of {MAX_WORKSPACE_ENTRIES:,} files"
        return "a path that ends in / is a folder, and has no text" if is_folder_with_text else None

    def _setting(self, path: str, key: str) -> str:
        given = (self._given.get(above, {}).get(key) for above in _upwards(path))
        return next(filter(None, given), _USUAL[key])

    def _mode(self, path: str) -> int:
        mode, text = int(self._setting(path, "mode"), 8), self.files.get(path[1:])
        if text is None or "mode" in self._given[path]:
            return mode
        return mode & (0o777 if text.startswith("#!") else 0o666)

    def _age(self, path: str) -> int:
        """A little less than was given, unless that is in minutes, so that files differ in their time of day."""
        parts = re.findall(r"(\d+)(\w)", self._setting(path, "age"))
        seconds = sum(int(number) * _SECONDS[unit] for number, unit in parts)
        spread = 0 if parts[-1][1] == "m" else min(seconds // 10, 6 * _SECONDS["h"])
        return seconds - int(digest([path, self.files.get(path[1:])])[:8], 16) % (spread + 1)


def _upwards(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts), 1, -1)]
