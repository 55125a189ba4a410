"""Describes what a program can rely on, as plain data, using public names alone."""

import hashlib
import inspect
import typing
from importlib import import_module
from pathlib import Path

import msgspec
import typer

import taskbound
from taskbound.cli import app


def parameters(function):
    """Each parameter's name, kind and default. Structs are slow to compare as text, so only plain defaults are kept."""
    plain = (str, int, float, bool, type(None))
    return [
        {"name": one.name, "kind": one.kind.name, "required": one.default is one.empty}
        | ({"default": one.default} if isinstance(one.default, plain) else {})
        for one in inspect.signature(function).parameters.values()
        if one.name not in ("self", "cls")
    ]


def members(kind):
    """A class's public attributes, with the parameters of those that are methods."""
    found = {}
    for name in dir(kind):
        if not name.startswith("_") and not hasattr(Exception, name):
            member = getattr(kind, name)
            found[name] = parameters(member) if inspect.isroutine(member) else None
    return found


def keys(kind, trail=()):
    """Every path of attributes that a value of this type has, through lists and dicts."""
    if not (inspect.isclass(kind) and issubclass(kind, msgspec.Struct)):
        return sorted({key for inner in typing.get_args(kind) for key in keys(inner, trail)})
    if kind in trail:
        return []
    found = [name for name in dir(kind) if isinstance(getattr(kind, name), property)]
    for field in msgspec.structs.fields(kind):
        found += [field.name, *(f"{field.name}.{key}" for key in keys(field.type, (*trail, kind)))]
    return sorted(found)


def describe(thing):
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing), "gives": keys(thing.__annotations__.get("return"))}
    if issubclass(thing, Exception):
        return {"members": members(thing), "bases": [base.__name__ for base in thing.__mro__]}
    protocol = typing.Protocol in thing.__bases__
    return {"parameters": [] if protocol else parameters(thing), "members": members(thing)}


def python_name(dotted):
    module, _, name = dotted.rpartition(".")
    return getattr(import_module(module), name)


def commands(command=None, name=""):
    """Each command's options by every spelling, and its arguments by position."""
    command = command or typer.main.get_command(app)
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    own = {}
    for one in command.params:
        default = one.default if isinstance(one.default, int | float | None) else str(one.default)
        about = {"required": one.required, "default": default, "is_flag": getattr(one, "is_flag", False)}
        spellings = [f"#{arguments.index(one)}"] if one in arguments else [*one.opts, *one.secondary_opts]
        own |= dict.fromkeys(spellings, about)
    found = {name: own}
    for child, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {child}".strip())
    return found


def views(results, oracle):
    """Each view's columns and their types, in order."""
    with taskbound.open(results, oracle).session() as session:
        names = [row["name"] for row in session.rows("SHOW TABLES")]
        return {name: session.columns(name) for name in names}


def paths(document, prefix=""):
    """Every path of keys in some JSON."""
    if isinstance(document, list):
        return {path for item in document for path in paths(item, prefix)}
    if not isinstance(document, dict):
        return set()
    return {found for key in document for found in (prefix + key, *paths(document[key], f"{prefix}{key}."))}


def digests(root, *folders):
    files = sorted(file for folder in folders for file in (Path(root) / folder).rglob("*") if file.is_file())
    return {
        file.relative_to(root).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    }
