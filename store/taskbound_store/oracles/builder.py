"""Makes an oracle's views in a DuckDB schema: only those that are asked for, each after those that it reads."""

import difflib
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

import duckdb
from duckdb import DuckDBPyConnection

from taskbound_store.errors import InputError, StoreError, TaskBoundError
from taskbound_store.oracles.definition import SOURCES, Oracle, SqlFile, View, built_in_oracles
from taskbound_store.oracles.statements import (
    References,
    cached_references,
    one_query,
    statements,
    words,
)

log = logging.getLogger("taskbound")

# Beyond this many, a CASE is no quicker than compiling a pattern for each row.
_MAX_CONSTANT_PATTERNS = 500
_LINE = re.compile(r"\n+LINE (\d+):.*", re.DOTALL)
_NO_TABLE = re.compile(r'Table with name "?([^\s"]+)"? does not exist')
_MACHINE_ERRORS = (
    duckdb.IOException,
    duckdb.OutOfMemoryException,
    duckdb.FatalException,
    duckdb.InternalException,
)

_parsed: dict[str, tuple[str, References]] = {}


def _macros_in_use(oracle: Oracle, functions: set[str]) -> tuple[SqlFile, ...]:
    """The files up to the last that could change what these functions mean. A user's own always could."""
    files = list(oracle.macros)
    while files and files[-1].built_in and functions.isdisjoint(_macro_names(files[-1].text)):
        files.pop()
    return tuple(files)


@cache
def _macro_names(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"CREATE (?:OR REPLACE )?MACRO (\w+)", text))


class Builder:
    """Oracles whose files agree on a view and on all that it reads share one copy of it."""

    def __init__(self, connection: DuckDBPyConnection, suite: str | None, memory_budget: int | None) -> None:
        self._suite, self._memory_budget = suite, memory_budget
        self.oracles = {oracle.name: oracle for oracle in built_in_oracles(suite)}
        self.bad_patterns: dict[str, str] = {}
        self._connection = connection
        self._current: str | None = None
        self._joins_pinned = False
        self._opened: set[str] = set()
        self._compiled: set[str] = set()
        self._homes: dict[tuple[str, str], str] = {}
        self._by_meaning: dict[object, str] = {}

    def add(self, oracle: Oracle) -> str:
        """The schema that holds its views: its name, unless a different oracle has taken that."""
        schema, oracle = oracle.name, oracle.for_suite(self._suite) if self._suite else oracle
        while self.oracles.setdefault(schema, oracle).hash != oracle.hash:
            schema += "_"
        return schema

    def enter(self, schema: str) -> None:
        """Make unqualified names mean this oracle's views and macros."""
        if schema == self._current:
            return
        fresh, self._current = schema not in self._opened, schema
        self._connection.execute(
            (f'CREATE SCHEMA IF NOT EXISTS "{schema}"; ' if fresh else "")
            + f"SET search_path = '\"{schema}\",main'"
        )
        try:
            for file in self.oracles[schema].macros if fresh else ():
                self._define_macros(schema, file)
        except TaskBoundError:
            self._current = None
            raise
        self._opened.add(schema)

    def provide(self, schema: str, needs: References) -> None:
        """Build what SQL in this schema names."""
        try:
            self._provide(schema, needs, ())
        finally:
            self._pin_joins(False)

    def _provide(self, schema: str, needs: References, trail: tuple[tuple[str, str], ...]) -> list[str]:
        """It gives where each of those views lives."""
        wanted = {(home or schema, name) for home, name in needs.tables if home or name not in SOURCES}
        if needs.everything and not trail:
            wanted |= {(schema, name) for name in (*SOURCES, *self.oracles[schema].views)}
        homes = [self._build(home, name, trail) for home, name in sorted(wanted) if self._has(home, name)]
        if (
            "matches" in needs.functions
            and schema not in self._compiled
            and (schema, "patterns") not in trail
        ):
            self._build(schema, "patterns", trail)
            self._compile_patterns(schema)
        return homes

    def frugally(self, work: Callable[[], object]) -> None:
        """Within the memory budget, so that earlier views spill to disk. Work that fails so is done again with all."""
        if self._memory_budget:
            try:
                # By the time that a stream has passed it on, running out of memory is one of our errors.
                with suppress(duckdb.OutOfMemoryException, TaskBoundError):
                    self._connection.execute(f"SET memory_limit = '{self._memory_budget}B'")
                    work()
                    return
            finally:
                self._connection.execute("RESET memory_limit")
        work()

    def reading_order(self, schema: str, name: str) -> list[View]:
        views, seen, order = self.oracles[schema].views, set(), []

        def visit(name: str) -> None:
            if name in views and name not in seen:
                seen.add(name)
                for _, read in sorted(self._assemble(schema, views[name])[1].tables):
                    visit(read)
                order.append(views[name])

        visit(name)
        return order

    def explain(self, schema: str, error: duckdb.Error) -> TaskBoundError:
        """DuckDB's complaint as one that a user can act on."""
        message = str(error).strip()
        if isinstance(error, duckdb.InterruptException) or isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        if isinstance(error, duckdb.PermissionException):
            return InputError("a query can read only the store's views, not other files")
        if "read-only mode" in message:
            return InputError("only a query that reads is allowed, and this one would change a view")
        if missing := _NO_TABLE.search(message):
            names = [*SOURCES, *self.oracles[schema].views]
            close = difflib.get_close_matches(missing[1].rpartition(".")[2].lower(), names, 1)
            advice = f"Did you mean {close[0]}?" if close else "SHOW TABLES lists the views."
            if "because schema" in message:
                advice = f"The oracles here are {', '.join(self.oracles)}; --oracle adds a folder."
            where = _LINE.search(message)
            message = f"there is no view {missing[1]}. {advice}{where[0] if where else ''}"
        return (StoreError if isinstance(error, _MACHINE_ERRORS) else InputError)(message)

    def _has(self, schema: str, name: str) -> bool:
        return schema in self.oracles and (name in SOURCES or name in self.oracles[schema].views)

    def _build(self, schema: str, name: str, trail: tuple[tuple[str, str], ...]) -> str:
        if (schema, name) in self._homes:
            return self._homes[schema, name]
        target = f'"{schema}"."{name}"'
        if name in SOURCES:
            self.enter(schema)
            self._connection.execute(f"CREATE VIEW {target} AS FROM main.{name}")
            return self._homes.setdefault((schema, name), f"main.{name}")
        oracle = self.oracles[schema]
        if (schema, name) in trail:
            circle = [step for _, step in trail[trail.index((schema, name)) :]]
            blamed = min((oracle.views[step].file for step in circle), key=lambda file: file.built_in)
            raise InputError(
                f"{blamed.path}: views read each other in a circle: {' -> '.join([*circle, name])}"
            )
        sql, needs, layers = self._assemble(schema, oracle.views[name])
        reads = self._provide(schema, needs, (*trail, (schema, name)))
        meaning = (sql, _macros_in_use(oracle, needs.functions), tuple(reads))
        self.enter(schema)
        if meaning in self._by_meaning:
            self._connection.execute(f"CREATE VIEW {target} AS FROM {self._by_meaning[meaning]}")
        else:
            with self._blaming(schema, layers):
                self._create(target, sql, oracle.views[name].materialized)
        return self._homes.setdefault((schema, name), self._by_meaning.setdefault(meaning, target))

    def _create(self, target: str, sql: str, materialized: bool) -> None:
        if not materialized:
            self._connection.execute(f"CREATE VIEW {target} AS {sql}")
            return
        self._pin_joins(True)
        self.frugally(partial(self._connection.execute, f"CREATE TABLE {target} AS {sql}"))

    def _pin_joins(self, pinned: bool) -> None:
        """Joins then run as written, the right side in memory. Left alone, DuckDB may put gigabytes of text there."""
        if pinned != self._joins_pinned:
            optimizers = "join_order,build_side_probe_side" if pinned else ""
            self._connection.execute(f"SET disabled_optimizers = '{optimizers}'")
            self._joins_pinned = pinned

    def _assemble(self, schema: str, view: View) -> tuple[str, References, list[SqlFile]]:
        """The view's SQL, led by that of the view it replaces if it reads that, and the files in that order."""
        if view.file.text not in _parsed:
            with self._blaming(schema, [view.file]):
                text = view.file.text if view.file.built_in else one_query(self._connection, view.file.text)
                _parsed[view.file.text] = text, cached_references(self._connection, text)
        sql, needs = _parsed[view.file.text]
        if view.replaces is None or ("", view.name) not in needs.tables:
            return sql, needs, [view.file]
        inner, more, layers = self._assemble(schema, view.replaces)
        both = References((needs.tables - {("", view.name)}) | more.tables, needs.functions | more.functions)
        return f'WITH "{view.name}" AS ({inner}) SELECT * FROM ({sql})', both, [*layers, view.file]

    def _define_macros(self, schema: str, file: SqlFile) -> None:
        with self._blaming(schema, [file]):
            for statement in [] if file.built_in else statements(self._connection, file.text):
                if not re.match("create (or replace )?(macro|function) ", " ".join(words(statement.query))):
                    raise InputError("this file may hold only CREATE MACRO and CREATE OR REPLACE MACRO")
            self._connection.execute(file.text)

    def _compile_patterns(self, schema: str) -> None:
        """A regex that varies by row is compiled for each row, which is 30 times as slow as a constant."""
        self._compiled.add(schema)
        self.enter(schema)
        with self._blaming(schema, [self.oracles[schema].views["patterns"].file]):
            tried = self._connection.execute(
                "SELECT pattern, matches_slowly('', pattern) IS NOT NULL FROM patterns WHERE pattern IS NOT NULL"
            ).fetchall()
        for pattern in sorted(
            pattern for pattern, runs in tried if not runs and pattern not in self.bad_patterns
        ):
            self.bad_patterns[pattern] = schema
            log.warning("RE2 cannot run the pattern %r, so a verdict that turns on it is null", pattern)
        constants = [
            "'" + pattern.replace("'", "''") + "'" for pattern, runs in tried if runs and "\0" not in pattern
        ]
        if branches := " ".join(
            f"WHEN pattern = {constant} THEN regexp_matches(words, '(?is)' || plain_spaces({constant}))"
            for constant in sorted(constants)[:_MAX_CONSTANT_PATTERNS]
        ):
            self._connection.execute(
                f"CREATE OR REPLACE MACRO matches(words, pattern) AS CASE {branches} "
                "ELSE matches_slowly(words, pattern) END"
            )

    @contextmanager
    def _blaming(self, schema: str, files: list[SqlFile]) -> Iterator[None]:
        """An error gets the file and line that it came from, given the files in the order of the statement."""
        try:
            yield
        except (duckdb.Error, InputError) as cause:
            error = cause if isinstance(cause, InputError) else self.explain(schema, cause)
            message, place = str(error), str(files[-1].path)
            blamed = files[-1]
            if where := _LINE.search(message):
                line, message = int(where[1]), message[: where.start()]
                for blamed in files:
                    if line <= len(lines := blamed.text.split("\n")[:-1]):
                        place = f"{blamed.path}, line {line}"
                        message += f"\n    {lines[line - 1].strip()}"
                        break
                    line -= len(lines)
            oracle = self.oracles[schema]
            own = [str(view.file.path) for view in oracle.views.values() if not view.file.built_in]
            if blamed.built_in and own:
                message += (
                    f"\nThat file is built in, so look for the cause in what it reads: {', '.join(own)}"
                )
            raise type(error)(f"{place}: {message}") from None
