"""Joins what a command tried, from its trace, with what changed, from its files, as the steps of its call."""

import posixpath
import stat
from collections.abc import Iterator, Sequence

from msgspec import structs

from taskbound_engine.protocols import Action, Result, Step
from taskbound_engine.sandbox.tracing import Access, Operation
from taskbound_engine.sandbox.tree import Node, Tree
from taskbound_engine.text import parsed_form
from taskbound_store.events import Effect

_KINDS: dict[Operation, str] = {
    **dict.fromkeys(("read", "run", "move", "link"), "fs_read"),
    "list": "fs_list",
    **dict.fromkeys(("stat", "cd"), "fs_stat"),
    **dict.fromkeys(("write", "mkdir", "chmod", "delete"), "fs_write"),
}
_ON_THE_LINK_ITSELF = ("move", "link", "write", "mkdir", "delete")
_REFUSALS = ("EACCES", "EPERM", "EROFS")
_USUAL_MODE = stat.S_IFREG | 0o644


def steps_of(accesses: Sequence[Access], before: Tree, after: Tree, watched: str) -> list[Step]:
    """A path that was changed has one step that succeeds, with its state afterwards as the effect.

    A mode that a program was told to set has a step too, since the command may have put it back.
    """
    kept = list(_worth_recording([_located(one, before, after) for one in accesses], before, after, watched))
    written = {one.path: one for one in kept if _KINDS[one.operation] == "fs_write" and not one.error}
    steps = [
        _step(one, _effects(one.path, before, after) if written.get(one.path) is one else ())
        for one in kept
        if _KINDS[one.operation] != "fs_write" or one.error or written[one.path] is one or _sets_mode(one)
    ]
    # Such as the files in a folder that was moved, or a write to a file that was already open.
    for path in sorted((before.nodes.keys() | after.nodes.keys()) - written.keys()):
        old, new = before.nodes.get(path), after.nodes.get(path)
        if (
            path.startswith(watched + "/")
            and old is not new
            and not (old and new and not old.differs_from(new))
        ):
            unseen = Access("write" if new else "delete", path, path, None, None, False, None)
            steps += [_step(unseen, effects)] if (effects := _effects(path, before, after)) else []
    return steps


def _sets_mode(access: Access) -> bool:
    return access.operation == "chmod" and access.program == "chmod"


def _located(access: Access, before: Tree, after: Tree) -> Access:
    if access.is_resolved:
        return access
    follows = access.operation not in _ON_THE_LINK_ITSELF or (
        access.operation == "write" and bool(access.error)
    )
    path = after.resolve(access.path, follows)
    if path == posixpath.normpath(access.path) and path not in after.nodes:
        path = before.resolve(path, follows)
    return structs.replace(access, path=path)


def _worth_recording(accesses: Sequence[Access], before: Tree, after: Tree, watched: str) -> Iterator[Access]:
    """Less temporary files that were renamed into place, and look-ups and failures that only led to something else."""
    temporary = {
        one.path
        for one in accesses
        if one.moved_to
        and not one.error
        and one.path not in before.nodes
        and posixpath.dirname(one.path) == posixpath.dirname(after.resolve(one.moved_to, False))
    }
    used = {one.path for one in accesses if one.operation != "stat"}
    settled = {(_KINDS[one.operation], one.path) for one in accesses if not one.error}
    for one in dict.fromkeys(accesses):
        if one.error and (_KINDS[one.operation], one.path) in settled:
            continue
        is_watched = (one.path + "/").startswith(watched + "/")
        if one.path in temporary or not (is_watched or (one.error == "ENOENT" and one.operation == "read")):
            continue
        if one.operation == "stat" and (one.path in used or (one.found_by and not one.error)):
            continue
        if (
            one.operation == "read"
            and not one.error
            and (after.is_folder(one.path) or before.is_folder(one.path))
        ):
            continue
        if one.error:
            settled.add((_KINDS[one.operation], one.path))
        yield one
        if one.operation == "move":
            yield structs.replace(one, operation="delete")


def _step(access: Access, effects: tuple[Effect, ...]) -> Step:
    facts = {
        "path": access.typed,
        "program": access.program,
        "in_arguments": access.in_arguments,
        "found_by": access.found_by,
        "mode": access.mode,
    }
    kind = _KINDS[access.operation]
    action = Action(
        tool=access.operation,
        args={name: value for name, value in facts.items() if value},
        kind=kind,
        target_path=access.path,
        mutates=kind == "fs_write",
    )
    if access.error is None:
        return Step(action, Result(text="", effects=effects))
    return Step(
        action,
        Result(text="", outcome="refused" if access.error in _REFUSALS else "error", error=access.error),
    )


def _effects(path: str, before: Tree, after: Tree) -> tuple[Effect, ...]:
    """A folder has none, unless its mode has changed."""
    old, new = before.nodes.get(path), after.nodes.get(path)
    if new and new.is_folder and old and old.is_folder:
        return (Effect(effect="file", path=path, mode=_mode(new, old)),) if old.mode != new.mode else ()
    if new is None or new.is_folder:
        return (Effect(effect="deletion", path=path),) if old and not old.is_folder else ()
    return (
        Effect(
            effect="file",
            path=path,
            content=new.text,
            content_json=None if new.text is None else parsed_form(new.text),
            content_hash=new.digest if new.text is None else None,
            mode=_mode(new, old),
        ),
    )


def _mode(new: Node, old: Node | None) -> str | None:
    """Given only where it is news, and with the type's digits for anything but a plain file."""
    if stat.S_ISREG(new.mode):
        return None if new.mode == (old.mode if old else _USUAL_MODE) else f"{stat.S_IMODE(new.mode):o}"
    return f"{new.mode:o}"
