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
_ROW_PREFIXES = {"item", *(f"{name}.item" for name in LISTS)}
_MOST_IN_A_ROW = 16 * MAX_MESSAGE_BYTES  # a comment may hold its replies
Event = tuple[str, str, Any]


class _Utf8:
    def __init__(self, file: IO[str], encoding: str) -> None:
        self._file, self._encoding = file, encoding

    def read(self, size: int) -> bytes:
        if UNDECODED.search(text := self._file.read(size)):
            raise UpstanderError(f"it is {not_in(self._encoding)}")
        return text.replace("\ufeff", "").encode()


def document_rows(file: IO[str], encoding: str) -> Rows:
    """Rows are the items of the outermost list, or of a page's list; an object with neither is one row."""
    events = ijson.parse(_Utf8(file, encoding), multiple_values=True)
    number, rest, had_rows = 0, _Value(), False
    try:
        for prefix, event, value in events:
            if prefix in _ROW_PREFIXES and not rest.is_a_row():
                number, had_rows = number + 1, True
                yield from rows_in(f"item {number}", _whole(event, value, events))
            elif rest.add(event, value):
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
        self._size += len(value) if isinstance(value, str) else 1
        if self._depth > MOST_DEPTH or self._size > _MOST_IN_A_ROW:
            raise UpstanderError(
                f"an item is nested over {MOST_DEPTH} deep or is too large. "
                f"Rows belong in the outermost list, or in one called {', '.join(LISTS)}"
            )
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
        _, event, value = next(events)
    return item.builder.value
