"""A JSON document, read a row at a time however large it is."""

from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson

from upstander.core.errors import UpstanderError
from upstander.core.post import MAX_MESSAGE_BYTES
from upstander.feeds.rows import LISTS, Rows, not_in, rows_in
from upstander.feeds.text import UNDECODED

MOST_DEPTH = 200
_ROW_PATHS = {("item",), *((*name.split("."), "item") for name in LISTS)}
_MOST_IN_A_ROW = 16 * MAX_MESSAGE_BYTES  # a comment may hold its replies
_TOO_LARGE = (
    f"an item is nested over {MOST_DEPTH} deep or is too large. "
    f"Rows belong in the outermost list, or in one called {', '.join(LISTS)}"
)
_VALUE_SIZE = 4  # what the least value counts for
Event = tuple[str, Any]


class _Events:
    """ijson's events, with the size of what it is still gathering bounded."""

    def __init__(self, file: IO[str], encoding: str) -> None:
        self._file, self._encoding, self._gathered = file, encoding, 0

    def __iter__(self) -> Iterator[Event]:
        # Not `parse`, which spells out the whole path of each event.
        for event in ijson.basic_parse(self, multiple_values=True):
            self._gathered = 0
            yield event

    def read(self, size: int) -> bytes:
        if UNDECODED.search(text := self._file.read(size)):
            raise UpstanderError(f"it is {not_in(self._encoding)}")
        self._gathered += len(text)
        if self._gathered > _MOST_IN_A_ROW:
            raise UpstanderError(_TOO_LARGE)
        return text.replace("\ufeff", "").encode()


def document_rows(file: IO[str], encoding: str) -> Rows:
    """Rows are the items of the outermost list, or of a page's list; an object with neither is one row."""
    events = iter(_Events(file, encoding))
    number, rest, had_rows, path = 0, _Value(), False, list[str]()
    try:
        for event, value in events:
            if event == "map_key":
                path[-1] = value
            elif event.startswith("end_"):
                path.pop()
            elif tuple(path) in _ROW_PATHS and not rest.is_a_row():
                number, had_rows = number + 1, True
                yield from rows_in(f"item {number}", _whole(event, value, events))
                continue
            elif event.startswith("start_"):
                path.append("item")
            if rest.add(event, value):
                if not had_rows:
                    number += 1
                    yield from rows_in(f"item {number}", rest.builder.value)
                rest, had_rows = _Value(), False
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        # Only the first line: the others quote the file.
        cause = str(error).partition("\n")[0].partition("\\n")[0][:80]
        raise UpstanderError(f"it is not valid JSON after item {number} ({cause})") from None


class _Value:
    def __init__(self) -> None:
        self.builder = ijson.ObjectBuilder()
        self._depth = self._size = 0

    def add(self, event: str, value: Any) -> bool:
        """Says whether the value is now whole."""
        self._depth += event.startswith("start_") - event.startswith("end_")
        self._size += _VALUE_SIZE + (len(value) if isinstance(value, str) else 0)
        if self._depth > MOST_DEPTH or self._size > _MOST_IN_A_ROW:
            raise UpstanderError(_TOO_LARGE)
        self.builder.event(event, float(value) if isinstance(value, Decimal) else value)
        return self._depth == 0

    def is_a_row(self) -> bool:
        return (
            isinstance(found := getattr(self.builder, "value", None), dict)
            and "id" in found
            and "text" in found
        )


def _whole(event: str, value: Any, events: Iterator[Event]) -> Any:
    item = _Value()
    while not item.add(event, value):
        event, value = next(events)
    return item.builder.value
