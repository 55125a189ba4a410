"""The list of commands in `taskbound --help`, in titled groups."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Start here": ("demo", "suites", "preflight"),
    "Run agents": ("run", "sweep", "study", "bundle", "mcp", "play"),
    "Read runs": ("view", "show", "search", "sql"),
    "Report and plan": ("aggregate", "compare", "power", "coverage"),
    "Score and review": ("rescore", "oracle", "label", "audit", "scope-review"),
    "Write a benchmark": ("new", "validate", "calibrate", "texts"),
    "Move and check results": ("import", "export", "verify", "compact", "replay"),
}

# Long enough for any first sentence, which then wraps and is not cut.
_SUMMARY_LENGTH = 200


class GroupedCommands(TyperGroup):
    """A command group whose plain help follows `GROUPS`. Typer itself groups commands only when it draws with rich."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(_SUMMARY_LENGTH))
                        for name in names
                    ]
                )
