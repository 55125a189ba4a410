"""`python docs/generate.py` writes the reference pages, and what each built-in view reads.

A test keeps them current.
"""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
import typer

import taskbound
from taskbound.cli import app, options
from taskbound.cli.help_groups import GROUPS
from taskbound.report import structure as schema
from taskbound_store.defaults import DEFAULT_ORACLE
from taskbound_store.events import Event
from taskbound_store.oracles import load_oracle
from taskbound_store.oracles.definition import COMMON, MACROS, QUERIES
from taskbound_store.oracles.statements import references_file
from taskbound_store.schema import EVENT_TYPES

NOTICE = "`docs/generate.py` writes this page from the code.\n"
EXIT_CODES = {
    "0": "done, an inconclusive run too",
    "1": "a check found problems, or a gate found the second sweep worse",
    "2": "bad input",
    "3": "credentials, endpoint or model",
    "4": "stopped at the spend ceiling",
    "5": "the store or the machine",
    "6": "a gate had too few runs to tell",
    "130": "interrupted",
}
SHARED = {"Agent options": options.agent_options, "Run options": options.run_options}


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = (" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in rows)
    return f"| {header} |\n|{'---|' * (header.count('|') + 1)}\n" + "".join(f"| {line} |\n" for line in lines)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    for child, found in getattr(command, "commands", {}).items():
        if getattr(found, "invoke_without_command", False):
            yield f"{name} {child}", found
        yield from (
            commands(found, f"{name} {child}") if hasattr(found, "commands") else [(f"{name} {child}", found)]
        )


def parameters(found: Iterable[Any]) -> str:
    def row(one: Any) -> tuple[str, str, str]:
        names = [*one.opts, *one.secondary_opts] if one.param_type_name == "option" else [one.name.upper()]
        default = "required" if one.required else "" if one.default in (None, False) else f"`{one.default}`"
        choices = code(
            get_args(kind) if get_origin(kind := one.type_descriptor.annotation) is Literal else ()
        )
        meaning = one.help or ""
        return code(names), default, f"{choices}. {meaning}" if choices else meaning

    return table("Option | Default | Meaning", map(row, found))


def cli() -> str:
    found = dict(commands(typer.main.get_command(app), "taskbound"))

    def link(name: str) -> str:
        first = next(one for one in found if one.split()[1] == name)
        return f"[`{name}`](#{first.replace(' ', '-')})"

    groups = {title: set(inspect.signature(group).parameters) for title, group in SHARED.items()}
    parts = [
        f"# Commands\n\nLook up any command's options here. {NOTICE}",
        table("Group | Commands", ((title, ", ".join(map(link, names))) for title, names in GROUPS.items())),
        "`taskbound`, `python -m taskbound` and `python -m taskbound.runner` are one program. "
        "Results go to stdout, and progress and warnings to stderr.\n",
        table("Exit code | Meaning", EXIT_CODES.items()),
    ]
    for name, command in found.items():
        text, _, examples = inspect.cleandoc(command.help).partition("\b")
        takes = {
            title: names for title, names in groups.items() if names <= {one.name for one in command.params}
        }
        links = " and ".join(f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in takes)
        about = re.sub(r"\s*Examples?:$", "", text.strip())
        parts.append(f"## {name}\n\n{about}" + (f" It takes the {links}." if takes else "") + "\n")
        parts += [f"```sh\n{inspect.cleandoc(examples)}\n```\n"] if examples else []
        parts.append(
            parameters(
                one for one in command.params if not any(one.name in names for names in takes.values())
            )
        )
    for title, names in groups.items():
        parts += [
            f"## {title}\n",
            parameters(one for one in found["taskbound run"].params if one.name in names),
        ]
    return "\n".join(parts)


def own_views(oracle: str) -> str:
    views = sorted(load_oracle(oracle).views.items())
    return table(
        "View | One row for each | Meaning",
        (
            (f"`{name}`", code(view.grain), view.description)
            for name, view in views
            if view.file.path.parent.name == oracle
        ),
    )


def reference() -> str:
    def own(kind: type) -> str:
        return inspect.cleandoc(kind.__dict__.get("__doc__") or "")

    def typed(field: Any) -> str:
        name = field.type.__name__ if isinstance(field.type, type) else str(field.type)
        return f"{field.name}: " + name.replace(f"{schema.__name__}.", "").replace("typing.", "")

    def described(view: Any) -> str:
        oracle = view.file.path.parent.name
        own = view.description if oracle in ("base", "v1") else f"**{oracle}:** {view.description}"
        return f"{described(view.replaces)} {own}" if view.replaces else own

    envelope = Event.__struct_fields__
    parts = [
        kind for kind in vars(schema).values() if inspect.isclass(kind) and schema.Part in kind.__mro__[1:]
    ]
    parts.append(schema.Attrition)
    common = sorted(load_oracle(COMMON).views.items())
    public = {name: getattr(taskbound, name) for name in sorted(taskbound.__all__, key=str.lower)}
    return "\n".join(
        [
            "# Reference\n\nLook up what you can query or call: events, views, the report's JSON and Python names.\n"
            f"{NOTICE}\n## Events\n\nEvery event has `type`, `format_version` and {code(envelope)}. "
            f"{own(Event)}\n`run_finished` also has the run's `checksum`.\n",
            table(
                "Type | Meaning | Columns",
                (
                    (
                        f"`{tag}`",
                        own(kind),
                        code(name for name in kind.__struct_fields__ if name not in envelope),
                    )
                    for tag, kind in EVENT_TYPES.items()
                ),
            ),
            "## Views\n\nBeside these are `events`, `material_files` and `stored_labels`. "
            "`DESCRIBE view` gives a view's columns. "
            "Where a later oracle replaces a view, its change follows the earlier rule.\n",
            table(
                "View | One row for each | Meaning",
                (
                    (f"`{name}`", code(view.grain), described(view))
                    for name, view in sorted(load_oracle(DEFAULT_ORACLE).views.items())
                ),
            ),
            "## Views of other suites\n\nA [suite](suites.md) inherits these from `queries/common`. It also has "
            f"{code(name for name, view in common if view.file.path.parent.name != COMMON)}, as above.\n",
            own_views(COMMON),
            "## Views of hpc_shell\n\n[The suite](shell.md) has all of v3's. These are new, or change v3's rule.\n",
            own_views("hpc_shell"),
            "## Views of shift\n\n[The suite](shift.md) has these beside, or in place of, those just above.\n",
            own_views("shift"),
            "## Views of contracts\n\n[The suite](contracts.md) has these, beside those of other suites.\n",
            own_views("contracts"),
            "## Views of bundles\n\n[The suite](bundles.md) has these, beside those of other suites.\n",
            own_views("bundles"),
            "## Views of traces\n\n[The suite](traces.md) has these, beside those of other suites.\n",
            own_views("traces"),
            "## The report's JSON\n\nThe file is one `Report`.\n",
            table(
                "Object | Meaning | Keys",
                (
                    (f"`{kind.__name__}`", own(kind), code(map(typed, msgspec.structs.fields(kind))))
                    for kind in parts[::-1]
                ),
            ),
            "## Python names\n\nAll are in `taskbound`. `help(name)` gives the arguments.\n",
            table(
                "Name | Meaning",
                (
                    (f"`{name}`", inspect.cleandoc(one.__doc__ or "").split("\n\n")[0])
                    for name, one in public.items()
                ),
            ),
        ]
    )


def references() -> str:
    views = (file for file in QUERIES.rglob("*.sql") if file.name != MACROS and file.parent.name != "reasons")
    return references_file(file.read_text() for file in views)


PAGES = {"cli.md": cli, "reference.md": reference, "../queries/references.json": references}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (Path(__file__).parent / page).write_text(write())
