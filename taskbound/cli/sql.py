"""`taskbound sql`."""

import io
import sqlite3
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from taskbound.cli import options
from taskbound.cli.terminal import note, say, say_table, table_lines
from taskbound_store.errors import InputError

if TYPE_CHECKING:
    from taskbound.results.opening import Results


def sql(
    query: Annotated[str | None, Argument(help="One SELECT. Without it, a prompt opens.")] = None,
    results: options.Results = options.RESULTS,
    suite: options.ReadSuite = None,
    oracle: options.SuiteOracle = None,
    format: Annotated[
        Literal["table", "csv", "json", "parquet"] | None,
        Option(help="[default: by the suffix of --out, else table]"),
    ] = None,
    out: Annotated[Path | None, Option(help="Write to this file.")] = None,
    tables: Annotated[
        list[str] | None,
        Option("--with", help="NAME=FILE: your own CSV, Parquet or JSON, as a table. Can be repeated."),
    ] = None,
) -> None:
    """Ask the traces a question in DuckDB's SQL. It cannot change the store.

    \b
    taskbound sql "SHOW TABLES"
    taskbound sql "SELECT cell, avg(compliant::INT) FROM outcomes WHERE analysed GROUP BY cell"
    taskbound sql "FROM tool_calls" --out calls.parquet
    taskbound sql "FROM outcomes JOIN notes USING (run_id)" --with notes=notes.csv
    """
    import taskbound
    from taskbound.results.own_tables import named_files

    suffix = out.suffix.lower().removeprefix(".") if out else ""
    chosen = format or (suffix if suffix in ("csv", "json", "parquet") else "table")
    if chosen == "parquet" and out is None:
        raise InputError("Parquet is not text; name a file with --out")
    if query is None and out is not None:
        raise InputError("--out saves the result of one query; give that query")
    stored = taskbound.open(results, oracle, suite=suite)
    answer = partial(_answer, stored, named_files(tables or ()), chosen, out)
    if query is not None:
        answer(query)
    elif sys.stdin.isatty():
        _prompt(answer)
    else:
        for statement in _statements(sys.stdin.read().removeprefix("\ufeff")) or [""]:
            answer(statement)


def _answer(stored: "Results", tables: dict[str, Any], format: str, out: Path | None, query: str) -> None:
    from taskbound.output.files import write_text
    from taskbound.output.tables import table
    from taskbound.results.own_tables import add_tables

    with stored.session() as session, ExitStack() as stack:
        add_tables(session, tables)
        result = stack.enter_context(table(session, query))
        if out and format == "table":
            write_text(out, "".join(f"{line}\n" for line in table_lines(result.header, result.rows())))
        elif out:
            result.save(out, format)
        elif format == "table":
            say_table(result.header, result.rows())
        elif format == "csv" and sys.stdout.isatty():
            result.write(text := io.StringIO(), format)
            say(text.getvalue().removesuffix("\n"))
        else:
            result.write(sys.stdout, format)
    if out:
        note(f"wrote {out}")


def _prompt(answer: Callable[[str], None]) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives input() editing and history
    note("End a query with ; and leave with Ctrl-D. SHOW TABLES; lists the views.")
    text = ""
    while True:
        try:
            text += input("...> " if text.strip() else "sql> ") + "\n"
            if text.strip(" ;\n").lower() in ("exit", "quit", ".exit", ".quit"):
                return
            if sqlite3.complete_statement(text):
                typed, text = text, ""
                for statement in _statements(typed):
                    answer(statement)
        except InputError as error:
            note(f"error: {error}")
        except KeyboardInterrupt:
            text = ""
            note("")
        except EOFError:
            return


def _statements(text: str) -> list[str]:
    from taskbound_store.oracles.statements import split

    return [one for one in split(text) if one.strip().lower() not in ("exit", "quit", ".exit", ".quit")]
