"""Tables: CSV and its relatives, and Excel workbooks."""

import csv
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import islice, tee
from typing import IO, Any

from upstander.core.errors import UpstanderError
from upstander.feeds.cells import SPREADSHEET_DIGITS, Damaged
from upstander.feeds.columns import column_key
from upstander.feeds.mapping import NO_TEXT, Mapper, no_text
from upstander.feeds.rows import BadRow, Row, Rows
from upstander.feeds.text import Lines
from upstander.feeds.workbooks import check_size

SEPARATORS = ",\t;|，"
ROWS_ABOVE_HEADER = 30
_RULE = re.compile(r"[-=_: ]{3,}")


def find_header(line: str, mapper: Mapper) -> tuple[str, list[str]] | None:
    """The separator that makes this line a header, and the header."""
    try:
        readings = [(s, next(csv.reader([line], delimiter=s, skipinitialspace=True), [])) for s in SEPARATORS]
    except csv.Error:
        return None
    return max((r for r in readings if mapper.is_header(r[1])), key=lambda r: len(r[1]), default=None)


def no_header(lines: Iterable[str]) -> str:
    """What to say of a table's first lines when none is a header that is known."""
    return _no_header(
        [name.strip(' "') for name in re.split(f"[{SEPARATORS}]", line.strip())] for line in lines
    )


def _no_header(rows: Iterable[list[str]]) -> str:
    return next((said for names in rows if (said := no_text(names)) != NO_TEXT), NO_TEXT)


def delimited_rows(lines: Lines, mapper: Mapper) -> Rows:
    top = []
    for line in islice(lines, ROWS_ABOVE_HEADER):
        if found := find_header(line, mapper):
            break
        top.append(line)
    else:
        if any(line.strip() for line in top):
            raise UpstanderError(no_header(top))
        return
    separator, header = found
    mapper.check_header(header)
    consumed: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            consumed.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        consumed.clear()
        first = lines.number + 1
        try:
            values, fault = next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            values, fault = [], f"a quotation mark is out of place, or a cell is too long ({error})"
        place, raw = f"row {first}", "".join(consumed)
        if fault := lines.fault(raw) or fault:
            yield BadRow(place if lines.number == first else f"rows {first} to {lines.number}", fault, raw)
        elif _is_header_again(values, header, mapper):
            mapper.check_header(header := values)
        elif any(map(str.strip, values[len(header) :])):
            yield BadRow(
                place,
                f"it has more cells than the header ({len(values)}, not {len(header)}); add any name that "
                f"the header lacks, or put text that holds {separator!r} in quotes",
                raw,
            )
        elif not _is_blank(values):
            yield Row(place, dict(zip(header, values + [None] * len(header), strict=False)), in_table=True)


def workbook_rows(file: IO[bytes], mapper: Mapper, notice: Callable[[str], None]) -> Rows:
    """Every sheet that has a header."""
    passed_over, any_read, refusal = [], False, NO_TEXT
    for title, sheet in _sheets(file):
        numbered = enumerate(sheet, 1)
        tops, above = tee(
            [str(value or "") for value in values] for _, values in islice(numbered, ROWS_ABOVE_HEADER)
        )
        if (header := next(filter(mapper.is_header, tops), None)) is None:
            refusal = _no_header(above) if refusal == NO_TEXT else refusal
            passed_over.append(title)
            continue
        any_read = True
        while not header[-1]:  # formatting alone can make a sheet as wide as Excel allows
            header.pop()
        mapper.check_header(header)
        for number, values in numbered:
            if _is_header_again(names := [str(value or "") for value in values], header, mapper):
                mapper.check_header(header := names)
            elif not _is_blank(values):
                cells = ["" if value is None else value for value in values] + [""] * len(header)
                yield Row(
                    f"sheet {title!r}, row {number}", dict(zip(header, cells, strict=False)), in_table=True
                )
    if not any_read:
        raise UpstanderError(refusal)
    if passed_over:
        notice(f"Sheets passed over, as no column in them is known to hold text: {passed_over}")


def _sheets(file: IO[bytes]) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    import openpyxl  # slow to import

    with _damage_explained(), warnings.catch_warnings(action="ignore"):  # they are about styles
        check_size(zipfile.ZipFile(file))
        sheets = openpyxl.load_workbook(file, read_only=True).worksheets
    for sheet in sheets:
        yield sheet.title, _values(sheet)


def _values(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs record too small a size
    with _damage_explained():
        for row in sheet.iter_rows():
            yield list(map(_value, row))


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        SyntaxError,
        LookupError,
        ValueError,
        OverflowError,
        TypeError,
        NotImplementedError,
        RuntimeError,
    ) as error:
        raise UpstanderError(
            f"it is not a whole xlsx workbook ({type(error).__name__}); save it again as xlsx or CSV"
        ) from error


def _value(cell: Any) -> Any:
    """Text, as in CSV, unless that would hide what has happened to it."""
    value = cell.value
    if cell.data_type == "f" and not re.fullmatch(r'="\d+"', str(value)):
        return Damaged("is a formula; paste the column as values")
    if cell.data_type == "e":
        return Damaged("holds a spreadsheet's error in place of its value")
    if value is None or isinstance(value, datetime):
        return value
    if isinstance(value, int | float) and not abs(value) < 10**SPREADSHEET_DIGITS:
        return float(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else re.sub("_x000D_", "\r", str(value))


def _is_header_again(values: list[str], header: list[str], mapper: Mapper) -> bool:
    """As when a crawler appends a second run, perhaps with its columns in another order."""
    known = set(map(column_key, header))
    names = [value for value in values if 0 < len(value) < 60 and column_key(value) in known]
    return len(names) >= min(2, len(known - {""})) and mapper.is_header(values)


def _is_blank(values: Iterable[Any]) -> bool:
    filled = [text for value in values if value is not None and (text := str(value).strip())]
    return not filled or (len(filled) > 1 and all(map(_RULE.fullmatch, filled)))
