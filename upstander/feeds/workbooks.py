"""Refusing a workbook that would cost far more to read than its size suggests."""

import posixpath
import re
from contextlib import suppress
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from upstander.core.errors import UpstanderError

_MOST_UNPACKED_BYTES, _MOST_COMPRESSION, _SMALL_BYTES = 2 * 1024**3, 200, 10**7
_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384  # Excel's own limits
_MOST_AT_ONCE = 200_000  # elements that openpyxl holds together: a row, a string, or any other part whole
_MOST_TOKEN_BYTES, _CHUNK = 1 << 20, 1 << 16
# openpyxl makes up each row and cell that is skipped. So many are allowed, and so many more for each element.
_FREE_PLACES, _PLACES_EACH = 3_000_000, 30
_STREAMED = ("row", "si")
_COLUMN = re.compile("[A-Z]*")


def check_size(workbook: ZipFile) -> None:
    parts = workbook.infolist()
    # Each part by itself, or a picture could lend its bytes to a sheet.
    excess = sum(max(0, part.file_size - _MOST_COMPRESSION * part.compress_size) for part in parts)
    if excess > _SMALL_BYTES or sum(part.file_size for part in parts) > _MOST_UNPACKED_BYTES:
        raise _refusal("unpacks to more than the limit")
    census = _Census()
    for part in parts:
        with workbook.open(part) as file, suppress(expat.ExpatError):  # a picture, or openpyxl's to refuse
            census.read(file)


class _Census:
    def __init__(self) -> None:
        self._allowed = _FREE_PLACES
        self._sheets: set[str | None] = set()
        self._held = self._in_item = self._depth = self._unparsed = self._row = self._column = 0

    def read(self, file: IO[bytes]) -> None:
        self._depth = self._unparsed = self._row = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._doctype
        while chunk := file.read(_CHUNK):
            self._unparsed += len(chunk)
            if self._unparsed > _MOST_TOKEN_BYTES:
                raise _refusal("has a value that is too long")
            parser.Parse(chunk)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, self._unparsed = name.rpartition(":")[2], 0
        if self._depth or name in _STREAMED:
            self._in_item = self._in_item + 1 if self._depth else 0
            self._depth += 1
        elif name not in ("c", "hyperlink"):  # the chain of calculations and links come one for each cell
            self._held += 1
        if max(self._in_item, self._held) > _MOST_AT_ONCE:
            raise _refusal("has more cells in a row, or more styles, than Excel allows")
        self._allowed += _PLACES_EACH
        if name == "sheet":
            self._once(next((value for key, value in attributes.items() if key.endswith(":id")), None))
        elif name == "Relationship" and attributes.get("Type", "").endswith("/worksheet"):
            self._once(posixpath.basename(attributes.get("Target", "")))
        if name == "row":
            row = int(float(attributes.get("r", self._row + 1)))
            self._allowed -= max(0, row - self._row)
            self._row, self._column = row, 0
        elif name == "c" and self._depth:
            column = _number(attributes["r"]) if "r" in attributes else self._column + 1
            self._allowed -= max(0, column - self._column)
            self._column = max(column, self._column)
        if self._row > _MOST_ROWS or self._column > _MOST_COLUMNS:
            raise _refusal("has more rows or columns than Excel allows")
        if self._allowed < 0:
            raise _refusal("has its cells spread over too large an area")

    def _once(self, sheet: str | None) -> None:
        """A part would be read again for each sheet that names it."""
        if sheet in self._sheets:
            raise _refusal("lists one sheet twice")
        self._sheets.add(sheet)

    def _end(self, name: str) -> None:
        self._depth = max(0, self._depth - 1)

    def _doctype(self, *_: object) -> None:
        raise _refusal("declares XML entities, which Excel never does")


def _number(cell: str) -> int:
    number = 0
    for letter in _COLUMN.findall(cell.upper().lstrip("$")[:8])[0]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _refusal(cause: str) -> UpstanderError:
    return UpstanderError(f"the workbook {cause}; save it as CSV")
