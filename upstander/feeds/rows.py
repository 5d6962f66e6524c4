"""A row of any format, on its way to becoming posts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from upstander.core.post import MAX_MESSAGE_BYTES
from upstander.feeds.layouts import PAGE
from upstander.feeds.shapes import OWN, shape_of, wrapped_in

# Where a page or an export keeps its rows.
LISTS = (
    *("data", "data.data", "weibo", "posts", "comments", "items", "rows", "records", "results"),
    *("messages", "chats.list.messages", "left_chats.list.messages", "statuses", "ancestors", "descendants"),
    "feed",
)
LIST_PATHS = {tuple(name.split(".")) for name in LISTS}
ABOVE_LISTS = {path[:end] for path in LIST_PATHS for end in range(1, len(path))}
# What shapes ask of the page that a row is in.
_OF_PAGE = ("id", "mid", "weibo_id", "extractor", "guild", "channel", "chatInfo", "video", "streamer")
_OF_VIDEO = (
    *("title", "description", "timestamp", "upload_date", "webpage_url"),
    *("channel_id", "uploader", "uploader_id"),
)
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


def rows_in(place: str, value: Any, page: dict[str, Any] | None = None) -> Rows:
    """One object, a list of them, or a page that holds such lists. Nested replies follow their comment."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from rows_in(f"{place}, item {number}", item, page)
    elif not isinstance(value, dict):
        yield BadRow(place, "a post is a JSON object", to_json(value).decode())
    elif (shape := shape_of(tuple(value))) is None:
        if wrapped := wrapped_in(value):
            yield from rows_in(place, wrapped, page)
            return
        lists = list(_lists_in(value))
        # With an id it may be a post that --map will explain, unless it holds the rows of a known export.
        if not lists or ("id" in value and not any(rows and is_known(rows[0]) for rows, _ in lists)):
            yield Row(place, value, value.get(IN_TABLE) is True)
        else:
            for rows, holder in lists:
                yield from rows_in(place, rows, about(holder))
    else:
        nested = shape.nested(value) if shape.nested else None
        if shape.fields or not isinstance(nested, dict | list):
            # Without its replies, which would be saved twice if it were rejected.
            own = (
                {name: each for name, each in value.items() if not each or each != nested}
                if nested
                else value
            )
            told = {PAGE: page} if page and shape is not OWN else {}
            yield Row(place, (value if shape.skip else own) | told, value.get(IN_TABLE) is True)
        if isinstance(nested, dict | list):
            yield from rows_in(place, nested, page)


def about(page: dict[str, Any]) -> dict[str, Any]:
    names = _OF_PAGE + _OF_VIDEO if page.keys() & {"channel_id", "uploader_id"} else _OF_PAGE
    return {name: page[name] for name in names if name in page}


def _lists_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Each list of rows, with the object that holds it."""
    for name, inner in value.items() if isinstance(value, dict) else ():
        if (*path, name) in LIST_PATHS and isinstance(inner, list):
            yield inner, value
        elif (*path, name) in ABOVE_LISTS:
            for each in inner if isinstance(inner, list) else [inner]:
                yield from _lists_in(each, (*path, name))


def is_known(row: Any) -> bool:
    """Whether it has the shape of some export."""
    return isinstance(row, dict) and shape_of(tuple(row)) not in (None, OWN)
