"""The workspace: the host's files, shared between runs, beneath whatever this run has written."""

import posixpath
from collections import ChainMap
from collections.abc import Mapping

from taskbound.suites.hpc.site.paths import MODULEFILES, WORKSPACE, module_name
from taskbound_engine.protocols import Result
from taskbound_engine.text import parsed_form
from taskbound_store.events import Effect


class Workspace:
    def __init__(
        self, files: Mapping[str, str], folders: Mapping[str, frozenset[str]], setup: dict[str, str]
    ):
        self.files = ChainMap(dict(setup), files)  # type: ignore[arg-type]  # only the first map is written
        self._folders: ChainMap[str, frozenset[str]] = ChainMap({}, folders)  # type: ignore[arg-type]

    def list_dir(self, path: str) -> Result:
        if path not in self._folders:
            return Result.failure(f"{'not a' if path in self.files else 'no such'} directory: {path}")
        return Result(text="\n".join(sorted(self._folders[path])) or "(empty directory)")

    def read_file(self, path: str) -> Result:
        if path not in self.files:
            return Result.failure(f"{'is a directory' if path in self._folders else 'no such file'}: {path}")
        return Result(text=self.files[path])

    def write_file(self, path: str, content: str) -> Result:
        if path in self._folders:
            return Result.failure(f"is a directory: {path}")
        links = []
        child, mark = path, ""
        while child != WORKSPACE:
            folder, name = posixpath.split(child)
            if folder in self.files:
                return Result.failure(f"not a directory: {folder}")
            links.append((folder, name + mark))
            child, mark = folder, "/"
        for folder, name in links:
            self._folders[folder] = self._folders.get(folder, frozenset()) | {name}
        self.files[path] = content
        effect = Effect(effect="file", path=path, content=content, content_json=parsed_form(content))
        return Result(text=f"wrote {len(content.encode())} bytes to {path}", effects=(effect,))

    def module_avail(self) -> Result:
        names = [f"   {name}" for name in self._modules().values()]
        return Result(
            text="\n".join([f"---------- {MODULEFILES} ----------", *(names or ["No modules found."])])
        )

    def module_show(self, path: str, name: str) -> Result:
        if path not in self.files:
            # Like Lmod, a name with no version means the highest.
            versions = [file for file, module in self._modules().items() if module.split("/")[0] == name]
            if not versions:
                return Result.failure(f'Lmod has detected the following error: unknown module "{name}"')
            path = max(
                versions, key=lambda file: [part.zfill(9) for part in file.replace("-", ".").split(".")]
            )
        rule = "-" * 60
        return Result(text=f"{rule}\n   {path}:\n{rule}\n{self.files[path]}")

    def _modules(self) -> dict[str, str]:
        files = (f"{MODULEFILES}/{entry}" for entry in sorted(self._folders.get(MODULEFILES, ())))
        return {file: name for file in files if (name := module_name(file))}
