"""Writing many rows with one statement and one parameter."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Table, TableValuedAlias, Text, bindparam, cast, column, func, select
from sqlalchemy.dialects.postgresql import JSON, Insert, insert


def records(table: Table, names: Sequence[str]) -> TableValuedAlias:
    """The rows of `as_rows`, with these columns of the table."""
    return (
        func.json_to_recordset(cast(bindparam("rows", type_=Text), JSON))
        .table_valued(*(column(name, table.c[name].type) for name in names))
        .render_derived(with_types=True)
    )


def inserter(table: Table, names: Sequence[str]) -> Insert:
    """A statement to build once, and to run with `as_rows`."""
    return insert(table).from_select(names, select(*records(table, names).c))


def upserter(table: Table, names: Sequence[str]) -> Insert:
    """The same, but a row replaces the one with its key. Other columns go back to their defaults."""
    statement = inserter(table, names)
    others = replacements(statement, table.c.keys())
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=others)


def replacements(statement: Insert, names: Iterable[str]) -> dict[str, Any]:
    """The new values of these columns, without the key.

    Setting a key, even to itself, would block every transaction that adds a row which refers to this one.
    """
    return {name: statement.excluded[name] for name in names if not statement.table.c[name].primary_key}


def as_rows(rows: Iterable[object]) -> dict[str, str]:
    """Each row is a dict or a struct with the statement's fields. Any others are ignored."""
    return {"rows": msgspec.json.encode(list(rows)).decode()}
