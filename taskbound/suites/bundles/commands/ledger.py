"""The home's record of each command, and the store that holds its runs."""

import secrets
import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from taskbound_store import layout
from taskbound_store.claims import is_owned
from taskbound_store.disk import make_folder, write_atomically
from taskbound_store.errors import InputError, StoreError

Kind = Literal["validate", "run", "grade"]


class Command(Struct, frozen=True, kw_only=True):
    """`key` is a digest of all that was asked for, by which a command that is repeated goes on with this one.

    `expected` is the number of runs that it is to have.
    """

    id: str
    kind: Kind
    bundle: str
    solver: str
    expected: int
    key: str
    started_at: str
    exit_code: int | None = None
    result: str | None = None


class Home:
    """A folder that only its owner may read, since runs hold hidden tests."""

    def __init__(self, path: Path) -> None:
        self.path, self.results = path, path / "results"

    def store(self, command: Command) -> Path:
        return self.results / command.id

    def state(self, command: Command) -> str:
        if command.exit_code is not None:
            return "finished"
        return "running" if is_owned(self.store(command) / layout.SWEEP_LOCK) else "interrupted"

    def commands(self) -> list[Command]:
        """Oldest first."""
        found = []
        for file in layout.visible(self.path / "commands", "*.json"):
            try:
                found.append(msgspec.json.decode(file.read_bytes(), type=Command))
            except msgspec.DecodeError as error:
                raise StoreError(
                    f"{file} is damaged ({error}). Delete it: its runs are in {self.results}"
                ) from None
        return sorted(found, key=lambda one: (one.started_at, one.id))

    def find(self, prefix: str) -> Command:
        if len(found := [one for one in self.commands() if one.id.startswith(prefix)]) != 1:
            problem = "several commands that start" if found else "no command that starts"
            raise InputError(
                f"{self.path} has {problem} with {prefix}; `taskbound bundle show` lists them. "
                f"For a run, use `taskbound show {prefix} --results {self.results}`"
            )
        return found[0]

    def begin(self, kind: Kind, bundle: str, solver: str, expected: int, key: str) -> Command:
        """The latest such command that was interrupted, or else a new one."""
        for command in reversed(self.commands()):
            if command.key == key and self.state(command) == "interrupted":
                return command
        now = time.time()
        started_at = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f"{now % 1:.3f}"[1:] + "Z"
        command = Command(
            id=secrets.token_hex(6),
            kind=kind,
            bundle=bundle,
            solver=solver,
            expected=expected,
            key=key,
            started_at=started_at,
        )
        self.save(command)
        return command

    def save(self, command: Command) -> None:
        self.make()
        make_folder(self.path / "commands")
        write_atomically(self._file(command), msgspec.json.encode(command))

    def forget(self, command: Command) -> None:
        self._file(command).unlink()

    def make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_folder(self.results)

    def _file(self, command: Command) -> Path:
        return self.path / "commands" / f"{command.id}.json"
