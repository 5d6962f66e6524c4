"""A JSON document, read a row at a time however large it is."""

from collections.abc import Generator, Iterator
from decimal import Decimal
from itertools import takewhile
from typing import IO, Any

import ijson

from upstander.core.errors import UpstanderError
from upstander.core.post import MAX_MESSAGE_BYTES
from upstander.feeds.rows import (
    ABOVE_LISTS,
    LIST_PATHS,
    LISTS,
    BadRow,
    Row,
    Rows,
    about,
    is_known,
    not_in,
    rows_in,
)
from upstander.feeds.text import UNDECODED

MOST_DEPTH = 200
_MOST_IN_A_ROW = 16 * MAX_MESSAGE_BYTES  # a comment may hold its replies
_MOST_HELD = 4 * MAX_MESSAGE_BYTES
_TOO_LARGE = (
    f"an item is nested over {MOST_DEPTH} deep or is too large. "
    f"Rows belong in the outermost list, or in one called {', '.join(LISTS)}"
)
_VALUE_SIZE = 4  # what the least value counts for
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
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
    document = _Document(iter(_Events(file, encoding)))
    try:
        yield from document.rows()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        yield from document.release()
        # Only the first line: the others quote the file.
        cause = str(error).partition("\n")[0].partition("\\n")[0][:80]
        raise UpstanderError(f"it is not valid JSON after item {document.items} ({cause})") from None


class _Document:
    def __init__(self, events: Iterator[Event]) -> None:
        self._events = events
        self.items = self._lists = 0
        self._room = _MOST_IN_A_ROW  # for what is beside the lists, or for the one row if there are none
        self._overflowed = False
        self._held: list[tuple[int, Any, dict[str, Any]]] = []

    def rows(self) -> Rows:
        for event, value in self._events:
            self._lists, self._room, self._overflowed = 0, _MOST_IN_A_ROW, False
            if event == "start_array":
                yield from self._list({})
                yield from self.release()
                continue
            whole = yield from self._walk(event, value, ())
            if not self._lists:
                if self._overflowed:
                    raise UpstanderError(_TOO_LARGE)
                self.items += 1
                yield from rows_in(f"item {self.items}", whole)

    def _list(self, page: dict[str, Any]) -> Rows:
        """An export's rows wait for what their page says after them, such as its id, while they are few."""
        self._lists += 1
        waiting = 0
        for event, value in self._until("end_array"):
            item, size = self._gather(event, value, _MOST_IN_A_ROW)
            if size > _MOST_IN_A_ROW:
                raise UpstanderError(_TOO_LARGE)
            self.items += 1
            self._held.append((self.items, item, page))
            waiting += size
            if waiting > _MOST_HELD or not is_known(self._held[0][1]):
                yield from self.release()

    def release(self) -> Rows:
        held, self._held = self._held, []
        for number, item, page in held:
            yield from rows_in(f"item {number}", item, about(page))

    def _walk(self, event: str, value: Any, path: tuple[str, ...]) -> Generator[Row | BadRow, None, Any]:
        """Yield the rows of the lists in a value, and return the rest of it."""
        if event != "start_map":
            return self._aside(event, value)
        found: dict[str, Any] = {}
        for _, name in self._until("end_map"):
            (event, value), inner = next(self._events), (*path, name)
            is_row = "id" in found and "text" in found
            if not is_row and event == "start_array" and inner in LIST_PATHS:
                yield from self.release()
                yield from self._list(found)
            elif not is_row and event == "start_array" and inner in ABOVE_LISTS:
                for event, value in self._until("end_array"):
                    room = self._room
                    yield from self._walk(event, value, inner)
                    self._room = room
            else:
                leads_on = not is_row and inner in ABOVE_LISTS
                kept = (yield from self._walk(event, value, inner)) if leads_on else self._aside(event, value)
                self._room -= _VALUE_SIZE + len(name)
                if self._room < 0:
                    self._overflowed = True
                else:
                    found[name] = kept
        if self._held and self._held[0][2] is found:
            yield from self.release()
        return found

    def _aside(self, event: str, value: Any) -> Any:
        """A page may have megabytes beside its rows, such as a video's formats. They are passed over."""
        whole, size = self._gather(event, value, self._room, to_the_end=True)
        if size > self._room:
            self._overflowed = True
            return None
        self._room -= size
        return whole

    def _gather(self, event: str, value: Any, most: int, *, to_the_end: bool = False) -> tuple[Any, int]:
        """The value that starts with this event, and its size. Past `most`, no more of it is kept."""
        builder, depth, size = ijson.ObjectBuilder(), 0, 0
        while True:
            depth += _DEPTHS.get(event, 0)
            size += _VALUE_SIZE + (len(value) if isinstance(value, str) else 0)
            if depth > MOST_DEPTH:
                raise UpstanderError(_TOO_LARGE)
            if size <= most:
                builder.event(event, float(value) if isinstance(value, Decimal) else value)
            if not depth or (size > most and not to_the_end):
                return getattr(builder, "value", None), size
            event, value = next(self._events)

    def _until(self, end: str) -> Iterator[Event]:
        return takewhile(lambda event: event[0] != end, self._events)
