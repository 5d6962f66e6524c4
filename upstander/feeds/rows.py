"""A row of any format, on its way to becoming posts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from upstander.core.post import MAX_MESSAGE_BYTES
from upstander.feeds.shapes import column_key, shape_of

# Where a page or an export keeps its rows.
LISTS = ("data", "data.data", "weibo", "posts", "comments", "items", "rows", "records", "results")
IN_TABLE = "_from_table"  # marks a rejected row that was saved as JSON, so that it is read as before
TOO_LONG = f"the message is over the limit of {MAX_MESSAGE_BYTES:,} bytes"


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    fields: dict[str, Any]
    in_table: bool = False  # everything is text, and may have been through a spreadsheet


@dataclass(frozen=True, slots=True)
class BadRow:
    place: str
    cause: str
    raw: str


Rows = Iterator[Row | BadRow]


def not_in(encoding: str) -> str:
    return (
        f"not {encoding.upper()} text; name its encoding with --encoding, such as gb18030, utf-16 or cp1252"
    )


def json_rows(place: str, text: str | bytes) -> Rows:
    try:
        value = from_json(text)
    except ValueError as error:
        yield BadRow(place, f"Invalid JSON: {error}", text if isinstance(text, str) else "")
    else:
        yield from rows_in(place, value)


def rows_in(place: str, value: Any) -> Rows:
    """One object, a list of them, or a page that holds such a list. Nested replies follow their comment."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from rows_in(f"{place}, item {number}", item)
    elif not isinstance(value, dict):
        yield BadRow(place, "a post is a JSON object", to_json(value).decode())
    elif (inner := _inner(value)) is not None:
        yield from rows_in(place, inner)
    elif "rootid" in value and isinstance(replies := value.get("comments"), list):
        yield Row(place, value | {"comments": None})
        yield from rows_in(place, replies)
    else:
        yield Row(place, value, value.get(IN_TABLE) is True)


def _inner(value: dict[str, Any]) -> Any:
    names = [
        name
        for name in LISTS
        if isinstance(value.get(name), list)
        or (name == "data" and isinstance(value.get(name), dict) and "data" in value[name])
    ]
    return (
        value[names[0]]
        if names and "id" not in value and shape_of(tuple(map(column_key, value))) is None
        else None
    )
