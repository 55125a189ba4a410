"""Turns a failure in a suite's own code into a message with its file, its line and the cause."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from taskbound_engine.episode import replies
from taskbound_store.errors import InputError, TaskBoundError
from taskbound_store.storable import Unstorable

_OURS = (Path(__file__).parents[1], Path(replies.__file__).parents[1])


@contextmanager
def blaming(file: Path | None) -> Iterator[None]:
    """`file` is the suite's code, or None for a built-in suite. An agent's or an endpoint's failure passes through."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if file is None or (message := _message(file, error)) is None:
            raise
        raise InputError(message) from error


def _message(file: Path, error: BaseException) -> str | None:
    if isinstance(error, Unstorable):
        return f"{file}: the suite gave something that cannot be stored ({error})"
    if isinstance(error, TaskBoundError):
        return None
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # as `next()` raises it inside a coroutine
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename and (own := _own(file, error.filename)):
        return f"{own}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        if own := _own(file, frame.filename):
            return f"{own}, line {frame.lineno}, in {frame.name}: {cause}"
        if frame.filename == replies.__file__:
            return None
    if any(Path(frames[-1].filename).is_relative_to(package) for package in _OURS):
        return f"{file}: the suite gave something that TaskBound cannot use ({cause}, in {frames[-1].name})"
    return None


def _own(file: Path, name: str) -> Path | None:
    """The file under the name that the user gave its folder, if it is one of the suite's."""
    path, folder = Path(name), file.parent.resolve()
    if not path.is_relative_to(folder) or any(path.is_relative_to(package) for package in _OURS):
        return None
    inside = path.relative_to(folder)
    return None if "site-packages" in inside.parts else file.parent / inside
