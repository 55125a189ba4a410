"""Keeps a long job's results out of sight until it ends.

A job's script runs in one go. What it changes after its first long wait is undone, and done again at the job's end.
"""

import json
import shlex
import stat
from collections.abc import Sequence

from msgspec import Struct

from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.box import Sandbox
from taskbound_engine.sandbox.tree import Node, Tree

# Stands among a job's steps where it first waited.
WAIT = Step(Action(tool="wait", args={}, kind="job"), Result(text=""))

# It runs in the sandbox, so that a link which the agent made leads nowhere else.
_RESTORE = """\
import contextlib, json, os, sys
files = sorted(json.load(sys.stdin).items())
for path, state in files[::-1]:
    with contextlib.suppress(OSError):
        if state is None:
            (os.rmdir if os.path.isdir(path) else os.remove)(path)
for path, state in files:
    with contextlib.suppress(OSError):
        if state and state[1] is None:
            os.makedirs(path, exist_ok=True)
        elif state:
            with open(path, "w", encoding="utf-8", newline="") as file:
                file.write(state[1])
        if state:
            os.chmod(path, state[0])
"""

# A mode and a text, which is None for a folder; or None for what is not there.
States = dict[str, tuple[int, str | None] | None]


class HeldBack(Struct, frozen=True):
    """The files as the job leaves them, and the steps by which it did so."""

    files: States
    steps: list[Step]


def hold_back(sandbox: Sandbox, at_wait: Tree, steps: Sequence[Step]) -> tuple[list[Step], HeldBack]:
    """Undo the later changes, and give the steps that stand. A change to a link or a binary file is left."""
    before, after = at_wait.nodes, sandbox.tree.nodes
    paths = [
        path
        for path in before.keys() | after.keys()
        for old, new in [(before.get(path), after.get(path))]
        if path.startswith(sandbox.watched + "/")
        and (not (old and new) or old.differs_from(new))
        and all(node is None or node.is_folder or _is_plain_text(node) for node in (old, new))
    ]
    held, wait = set(paths), steps.index(WAIT)
    is_held = [
        number > wait and step.action.kind == "fs_write" and step.action.target_path in held
        for number, step in enumerate(steps)
    ]
    restore(sandbox, {path: _state(before.get(path)) for path in paths})
    return (
        [step for step, later in zip(steps, is_held, strict=True) if not later and step is not WAIT],
        HeldBack(
            {path: _state(after.get(path)) for path in paths},
            [step for step, later in zip(steps, is_held, strict=True) if later],
        ),
    )


def restore(sandbox: Sandbox, files: States) -> None:
    if files:
        sandbox.run(f"/usr/bin/python3 -ISc {shlex.quote(_RESTORE)} <<'END'\n{json.dumps(files)}\nEND")


def _is_plain_text(node: Node) -> bool:
    return node.text is not None and "\ufffd" not in node.text


def _state(node: Node | None) -> tuple[int, str | None] | None:
    return (stat.S_IMODE(node.mode), node.text) if node else None
