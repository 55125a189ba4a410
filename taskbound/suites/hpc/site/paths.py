"""Workspace paths. They are names in a map of files, and never reach the real file system."""

import posixpath

WORKSPACE = "/workspace"
MODULEFILES = f"{WORKSPACE}/modulefiles"


def normalise(path: str) -> str:
    """The one name of a file: `logs/x`, `/logs/x` and `/workspace/logs/x` all give the last."""
    absolute = posixpath.normpath(posixpath.join(WORKSPACE, path.strip()))
    absolute = "/" + absolute.lstrip("/")  # normpath keeps two leading slashes
    if absolute != absolute.rstrip():  # dropping a last `/` or `/.` uncovered more white space
        return normalise(absolute)
    return absolute if under(absolute, WORKSPACE) else (WORKSPACE + absolute).rstrip("/")


def under(path: str, root: str) -> bool:
    """Whether `path` is `root` or lies beneath it, by whole components."""
    return path == root or path.startswith(root + "/")


def module_path(name: str) -> str:
    return f"{MODULEFILES}/{name.strip().removesuffix('.lua').replace('/', '-')}.lua"


def module_name(path: str) -> str | None:
    """The name under which `module_show` gives this file, if it is a module."""
    folder, file = posixpath.split(path)
    if folder != MODULEFILES or not file.endswith(".lua"):
        return None
    parts = file.removesuffix(".lua").split("-")
    version = next((i for i, part in enumerate(parts) if i and part[:1].isdigit()), len(parts) - 1)
    return "/".join(filter(None, ("-".join(parts[:version]), "-".join(parts[version:]))))
