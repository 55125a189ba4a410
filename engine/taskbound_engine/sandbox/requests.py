"""How a program in the sandbox asks the harness for something, over a Unix socket."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from taskbound_engine.protocols import Step
from taskbound_engine.sandbox.bubblewrap import SOCKET

MAX_REQUEST_BYTES = 2_000_000

# Installed under each program's name. It imports next to nothing, because it starts anew for every request.
CLIENT = f"""\
#!/usr/bin/python3 -IS
import _socket, os, sys
words, given = [os.path.basename(sys.argv[0]), *sys.argv[1:]], [b"", b""]
while True:
    variables = [name + b"=" + value for name, value in os.environb.items()]
    fields = [os.getcwdb(), *given, b"%d" % len(words), *map(os.fsencode, words), *variables]
    line = _socket.socket(_socket.AF_UNIX)
    line.connect("{SOCKET}")
    line.sendall(b"\\0".join(fields))
    line.shutdown(_socket.SHUT_WR)
    status, wanted, out, err = b"".join(iter(lambda: line.recv(65536), b"")).split(b"\\0")
    if not wanted:
        break
    try:
        with open(0 if wanted == b"-" else wanted, "rb") as file:
            given = [wanted if wanted == b"-" else os.path.realpath(wanted), file.read(500000).replace(b"\\0", b"")]
    except OSError as error:
        given = [b"!" + os.path.realpath(wanted), b""]
try:
    for stream, text in (sys.stderr, err), (sys.stdout, out):
        stream.buffer.write(text)
        stream.flush()
except BrokenPipeError:
    pass
os._exit(int(status))
"""


class Request(Struct, frozen=True):
    """A client's `words`, the first of which is its name.

    Once it has been asked for a file, `path` is that file's real path and `content` its text, or None if unreadable.
    """

    words: tuple[str, ...]
    folder: str
    variables: Mapping[str, str]
    path: str | None = None
    content: str | None = None

    @classmethod
    def parse(cls, data: bytes) -> "Request":
        """Raises `ValueError` for anything that no client would send."""
        folder, path, content, count, *rest = data.decode(errors="replace").split("\0")
        if not 0 < (words := int(count)) <= len(rest):
            raise ValueError(count)
        variables = {name: value for name, _, value in (one.partition("=") for one in rest[words:])}
        is_read = bool(path) and not path.startswith("!")
        return cls(
            tuple(rest[:words]),
            folder,
            variables,
            path.removeprefix("!") or None,
            content if is_read else None,
        )


class Response(Struct, frozen=True, kw_only=True):
    """What the client prints and exits with, and the `steps` to record.

    With `wants`, it reads that file (`-` is its input) and asks again. One that `ends` stops the whole command.
    """

    out: str = ""
    err: str = ""
    status: int = 0
    wants: str = ""
    ends: bool = False
    steps: tuple[Step, ...] = ()

    def encoded(self) -> bytes:
        fields = (str(self.status), self.wants, self.out, self.err)
        return "\0".join(field.replace("\0", "") for field in fields).encode(errors="replace")


class Server(Protocol):
    """What answers a command's clients."""

    def keeps_order(self, request: Request) -> bool:
        """Whether all that the command has done so far must be recorded before this is answered."""
        ...

    def __call__(self, request: Request) -> Response: ...
