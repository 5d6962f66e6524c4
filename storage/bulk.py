"""Writing many rows with one statement and one parameter."""

from collections.abc import Iterable, Sequence

from pydantic_core import to_json
from sqlalchemy import Table, Text, cast, column, func, literal, select
from sqlalchemy.dialects.postgresql import JSON, Insert, insert


def insert_all(table: Table, names: Sequence[str], rows: Iterable[object]) -> Insert:
    """Each row is a mapping or a dataclass with these fields. Any others are ignored."""
    given = (
        func.json_to_recordset(cast(literal(to_json(list(rows)).decode(), Text), JSON))
        .table_valued(*(column(name, table.c[name].type) for name in names))
        .render_derived(with_types=True)
    )
    return insert(table).from_select(names, select(*given.c))
