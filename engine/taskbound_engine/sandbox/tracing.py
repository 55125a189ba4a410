"""Reads strace's output as accesses to files. The command's own text is never parsed."""

import codecs
import posixpath
import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Operation = Literal["read", "run", "move", "link", "list", "stat", "cd", "write", "mkdir", "chmod", "delete"]

# The shell looks this up just before the command, so that bwrap's own calls can be passed over.
BEGINNING = "/run/begin"

# What each call does to its first path and to its second. `open` depends on its flags.
_CALLS: dict[str, tuple[Operation | None, ...]] = {
    **dict.fromkeys(("open", "openat", "openat2"), ("read",)),
    **dict.fromkeys(("execve", "execveat"), ("run",)),
    **dict.fromkeys(("getdents", "getdents64"), ("list",)),
    **dict.fromkeys(("stat", "lstat", "newfstatat", "statx"), ("stat",)),
    **dict.fromkeys(("chdir", "fchdir"), ("cd",)),
    **dict.fromkeys(("creat", "truncate", "mknod", "mknodat", "utimensat"), ("write",)),
    **dict.fromkeys(("mkdir", "mkdirat"), ("mkdir",)),
    **dict.fromkeys(("chmod", "fchmod", "fchmodat"), ("chmod",)),
    **dict.fromkeys(("unlink", "unlinkat", "rmdir"), ("delete",)),
    **dict.fromkeys(("rename", "renameat", "renameat2"), ("move", "write")),
    **dict.fromkeys(("link", "linkat"), ("link", "write")),
    **dict.fromkeys(("symlink", "symlinkat"), (None, "write")),
}
# With -D the tracer is not the parent, so bwrap dies with the harness. io_uring would open files unseen.
STRACE_OPTIONS = (
    *("-D", "-f", "-y", "-qq", "--seccomp-bpf", "-s", "4096"),
    *("-e", "signal=none", "-e", "status=successful,failed", "-e", "inject=io_uring_setup:error=ENOSYS"),
    *("-e", "trace=io_uring_setup," + ",".join(f"?{name}" for name in _CALLS)),
)

_TEXT = r'"((?:[^"\\]|\\.)*)"'
_LINE = re.compile(r"(\d+) +(\w+)\((.*)\) += (?:-1 (E\w+) .*|\d+(?:<(.*)>(?:\(deleted\))?)?)")
_PATH = re.compile(rf"(?:(AT_FDCWD|\d+)<((?:[^>\\]|\\.)*)>(?:\(deleted\))?(?:, {_TEXT})?|{_TEXT})")
_WRITES = re.compile("O_WRONLY|O_RDWR|O_CREAT|O_TRUNC")
# Programs meet these on the way to doing the same thing otherwise.
_PROBES = ("EEXIST", "EXDEV", "ELOOP")
_MODE = re.compile(r", 0[0-7]*?([0-7]{1,4})\b")
_READS_NOTHING = re.compile("O_WRONLY|O_TRUNC|O_EXCL")


class Access(Struct, frozen=True):
    """One thing that a process did to a file, or tried to. `path` is absolute, and `typed` as the process gave it.

    `is_resolved` says that the kernel has followed the path's links. `error` is the name of an errno.
    `in_arguments` says that the program was started with the path. `found_by` is `walk` if the process listed the
    folder and went on from there, or `listing` if the folder had been listed in any other way. `mode` is what a
    chmod asked for, in octal, and `arguments` are those of a program that was run, as strace lists them.
    """

    operation: Operation
    path: str
    typed: str
    error: str | None
    program: str | None
    in_arguments: bool
    found_by: Literal["walk", "listing"] | None
    is_resolved: bool = False
    moved_to: str | None = None
    mode: str | None = None
    arguments: str | None = None


class _Process(Struct):
    folder: str
    program: str | None = None
    arguments: str = ""


class Trace:
    """One command's trace, read as it arrives. It keeps the accesses under `watched`, and any that may lead there.

    A rule that `keeps` accesses is asked instead.
    """

    def __init__(self, watched: str, keeps: Callable[[Access], bool] | None = None) -> None:
        self._keeps = keeps
        self.began, self.size, self.count = False, 0, 0
        self._watched, self._rest = watched, b""
        self._accesses: dict[Access, None] = {}
        self._processes: dict[str, _Process] = {}
        self._latest_folder = "/"
        self._listed: dict[str, set[str]] = {}

    def feed(self, data: bytes) -> None:
        self.size += len(data)
        whole, _, self._rest = (self._rest + data).rpartition(b"\n")
        text = whole.decode("latin-1")
        if not self.began:
            if (place := text.find(f'"{BEGINNING}"')) < 0:
                return
            self.began, text = True, text[text.rfind("\n", 0, place) + 1 :]
            self._processes[text.partition(" ")[0]] = _Process("/", "bash")
        for line in text.split("\n"):
            if (call := _LINE.fullmatch(line)) and call[2] in _CALLS:
                self._read(*call.groups())

    def take(self) -> list[Access]:
        """The distinct accesses since this was last called, in order."""
        taken, self._accesses = list(self._accesses), {}
        return taken

    def _read(self, pid: str, name: str, arguments: str, error: str | None, opened: str | None) -> None:
        # A new process's folder shows in its first open. Until then it is most likely that of the last to speak.
        process = self._processes.get(pid) or self._processes.setdefault(pid, _Process(self._latest_folder))
        operations = _CALLS[name]
        paths, end = [], 0
        for _, found in zip(operations, _PATH.finditer(arguments), strict=False):
            descriptor, folder, typed, end = (
                found[1],
                found[2],
                _unescaped(found[3] or found[4] or ""),
                found.end(),
            )
            folder = process.folder if folder is None else _unescaped(folder).removesuffix(" (deleted)")
            if descriptor == "AT_FDCWD":
                process.folder = self._latest_folder = folder
            paths.append((posixpath.join(folder, typed) if typed else folder, typed, descriptor or ""))
        if len(paths) < len(operations):
            return
        flags, (path, typed, _) = arguments[end:], paths[0]
        if name.startswith("open"):
            operations = _opening(flags, error)
            paths *= len(operations)
        elif operations == ("stat",) and (not typed or "S_IFDIR" in flags):
            return
        elif operations == ("cd",) and not error:
            process.folder = self._latest_folder = path
            return
        elif operations == ("run",) and not error:
            process.program, process.arguments = posixpath.basename(path), _unescaped(flags)
        elif operations == ("list",):
            self._listed.setdefault(path, set()).add(pid)
        for operation, (path, typed, descriptor) in zip(operations, paths, strict=True):
            real = _unescaped(opened).removesuffix(" (deleted)") if opened else path
            in_arguments = _has_word(process.arguments, typed)
            if operation and (self._keeps or self._matters(operation, real, error, in_arguments)):
                listers = self._listed.get(posixpath.dirname(posixpath.normpath(path)), ())
                walks = pid in listers and (descriptor.isdigit() or operation == "list")
                access = Access(
                    operation,
                    real,
                    typed,
                    error,
                    process.program,
                    in_arguments,
                    "walk" if walks else "listing" if listers else None,
                    is_resolved=bool(opened) or operation == "list",
                    moved_to=paths[1][0] if operation == "move" else None,
                    mode=asked[1] if operation == "chmod" and (asked := _MODE.match(flags)) else None,
                    arguments=process.arguments if self._keeps and operation == "run" and not error else None,
                )
                if self._keeps is None or self._keeps(access):
                    self.count += access not in self._accesses
                    self._accesses[access] = None

    def _matters(self, operation: Operation, path: str, error: str | None, in_arguments: bool) -> bool:
        """A path elsewhere may be a link to a watched one, or a mistyped one, if it was refused or asked for."""
        if error in _PROBES or (
            operation in ("stat", "run", "cd") and error == "ENOENT" and not in_arguments
        ):
            return False
        if self._watched in path:
            return True
        return error == "EACCES" or (error == "ENOENT" and in_arguments and operation == "read")


def _opening(flags: str, error: str | None) -> tuple[Operation, ...]:
    if "O_PATH" in flags:
        return ("stat",) if error == "EACCES" else ()
    if "O_TMPFILE" in flags:
        return ()
    if "O_DIRECTORY" in flags:
        return ("list",) if error not in (None, "ENOTDIR") else ()
    if not _WRITES.search(flags):
        return ("read",)
    return ("write",) if _READS_NOTHING.search(flags) else ("read", "write")


def _has_word(text: str, word: str) -> bool:
    if not word or (start := text.find(word)) < 0:
        return False
    while start >= 0 and re.search(r"[\w.-]", text[start - 1 : start] + text[start + len(word) :][:1]):
        start = text.find(word, start + 1)
    return start >= 0


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return codecs.decode(text, "unicode_escape").encode("latin-1").decode(errors="backslashreplace")
