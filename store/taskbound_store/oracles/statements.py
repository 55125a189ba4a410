"""Reading SQL before it runs: that it only reads, and what it reads."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import duckdb
import msgspec
from duckdb import DuckDBPyConnection, StatementType
from msgspec import Struct

from taskbound_store.errors import InputError
from taskbound_store.oracles.definition import QUERIES

MAX_QUERY_CHARACTERS = 1_000_000
REFERENCES = QUERIES / "references.json"

# Table functions that write, change the session, or run SQL that has not been read here.
_FORBIDDEN_CALL = re.compile(
    r"(enable|disable|truncate|force|register|deregister|create|destroy)_\w+|\w+_grammar_extension|checkpoint"
    r"|query|json_execute_serialized_sql|(arrow|pandas|python)_\w+"
)
_CATALOG = re.compile(r"information_schema|pg_catalog|(duckdb|pragma|sqlite|pg)_\w+|query_table|histogram\w*")
_READING = {"select", "with", "from", "values", "pivot", "unpivot", "pivot_wider", "pivot_longer", "("}
_WRITING = {"insert", "update", "delete", "merge", "create", "truncate"}
_WORD = re.compile(r'"((?:[^"]|"")*)"|\w+|.', re.DOTALL)


class References(Struct, array_like=True):
    """What SQL reads. `tables` are (schema, name), with "" for no schema; `everything` means the catalog."""

    tables: set[tuple[str, str]]
    functions: set[str]
    everything: bool = False


def words(sql: str) -> list[str]:
    """The start of each token in lower case, comments left out. A string is `'`; a quoted name keeps one `"`."""
    data = sql.encode()
    tokens = [*duckdb.tokenize(sql), (len(data), None)]
    found = []
    for (start, kind), (end, _) in pairwise(tokens):
        if kind == duckdb.token_type.string_const:
            found.append("'")
        elif kind != duckdb.token_type.comment and (
            word := _WORD.match(data[start:end].decode(errors="replace"))
        ):
            found.append((word[0] if word[1] is None else f'"{word[1]}').lower())
    return found


def split(sql: str) -> list[str]:
    """The text between semicolons, less any part that is only comments. Nothing is parsed yet."""
    data = sql.encode(errors="replace")
    ends = [start for start, kind in duckdb.tokenize(data.decode()) if kind == duckdb.token_type.operator]
    cuts = [-1, *(end for end in ends if data[end : end + 1] == b";"), len(data)]
    return [part for start, end in pairwise(cuts) if words(part := data[start + 1 : end].decode())]


def statements(connection: DuckDBPyConnection, sql: str) -> list[duckdb.Statement]:
    """The statements, unless one could write a file. Since DuckDB 2.0 even a SELECT can hold a COPY."""
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise InputError(f"the SQL is longer than the limit of {MAX_QUERY_CHARACTERS:,} characters")
    if re.search("[\0\ud800-\udfff]", sql):
        raise InputError("the SQL holds a NUL or bytes that are not UTF-8")
    for word, following in pairwise([*words(sql), ""]):
        if word == "copy":
            raise InputError(
                'COPY is not allowed: queries only read. Save a result with --out; write a name as "copy".'
            )
        if following == "(" and _FORBIDDEN_CALL.fullmatch(word.lstrip('"')):
            raise InputError(f"{word.lstrip(chr(34))}() is not allowed: queries only read")
        if (word, following) == ("u", "&"):
            raise InputError("U& escapes are not allowed; write the characters themselves")
    return list(connection.extract_statements(sql))


def one_query(connection: DuckDBPyConnection, sql: str) -> str:
    """The text of the one reading statement, with no semicolon after it and its lines where they were."""
    found = statements(connection, sql)
    if len(found) != 1:
        raise InputError(
            "give one statement at a time" if found else "there is no query; try SELECT * FROM outcomes"
        )
    said = words(sql)
    explained = [word for word in said if word not in ("explain", "analyze")]
    # A PIVOT is several statements to DuckDB. The transaction, which is read-only, stops any that writes.
    loose = found[0].type in (StatementType.MULTI, StatementType.EXPLAIN)
    if found[0].type != StatementType.SELECT and not (
        loose and explained[0] in _READING and not _WRITING.intersection(said)
    ):
        raise InputError(f"only a query that reads is allowed, such as SELECT, and this is {said[0].upper()}")
    data = bytearray(sql.encode())
    for start, kind in duckdb.tokenize(sql) if ";" in said else []:
        if kind == duckdb.token_type.operator and data[start : start + 1] == b";":
            data[start : start + 1] = b" "
    return data.decode()


def references(connection: DuckDBPyConnection, sql: str) -> References:
    found = References(set(), set())
    (serialized,) = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()[0]
    try:
        tree = json.loads(serialized)
    except RecursionError:
        tree = {"error": True}
    if tree["error"]:
        return _guessed([word.lstrip('"') for word in words(sql)])
    for node, local in _nodes(tree):
        if node.get("type") == "BASE_TABLE":
            schema, name = node["schema_name"].lower(), node["table_name"].lower()
            if schema or name not in local:
                found.tables.add((schema, name))
            found.everything |= bool(_CATALOG.fullmatch(schema) or _CATALOG.fullmatch(name))
        elif node.get("type") == "SHOW_REF" and not node["query"]:
            found.everything = True
        elif node.get("type") == "TABLE_FUNCTION":
            found.everything |= bool(_CATALOG.fullmatch(node["function"].get("function_name", "").lower()))
        elif "function_name" in node:
            found.functions.add(node["function_name"].lower())
    return found


def cached_references(connection: DuckDBPyConnection, sql: str) -> References:
    """A view's `references`, by the hash of its text. Parsing the built-in ones would add a third of a second."""
    known = _known_references()
    if (key := _key(sql)) not in known:
        known[key] = references(connection, sql)
    return known[key]


def references_file(texts: Iterable[str]) -> str:
    """What `REFERENCES` should hold for these views."""
    with duckdb.connect() as connection:
        found = {_key(sql): references(connection, sql) for sql in texts}
    lines = (f'"{key}": {msgspec.json.encode(found[key], order="sorted").decode()}' for key in sorted(found))
    return "{\n" + ",\n".join(lines) + "\n}\n"


@cache
def _known_references() -> dict[str, References]:
    return msgspec.json.decode(REFERENCES.read_bytes(), type=dict[str, References])


def _key(sql: str) -> str:
    return hashlib.sha256(sql.encode()).hexdigest()[:16]


def _guessed(said: list[str]) -> References:
    """DuckDB gives no tree for a PIVOT or an EXPLAIN, so any of its tokens may be a name."""
    qualified = {(said[i - 1], said[i + 1]) for i in range(1, len(said) - 1) if said[i] == "."}
    bare = {
        ("", word)
        for before, word in pairwise(["", *said])
        if before in ("from", "join", ",", "pivot", "unpivot")
    }
    return References(qualified | bare, set(said), any(map(_CATALOG.fullmatch, said)))


def _nodes(tree: Any) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Each node, with the names of the CTEs that it can see."""
    stack: list[tuple[Any, frozenset[str]]] = [(tree, frozenset())]
    while stack:
        node, local = stack.pop()
        if isinstance(node, dict):
            if node.get("type") == "RECURSIVE_CTE_NODE":
                local |= {node["cte_name"].lower()}
            for cte in node.pop("cte_map", {}).get("map", []):
                stack.append((cte["value"], local))
                local |= {cte["key"].lower()}
            yield node, local
        children = node.values() if isinstance(node, dict) else node
        stack += [(child, local) for child in children if child and isinstance(child, dict | list)]
