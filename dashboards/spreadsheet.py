"""CSV that a spreadsheet opens as text: it runs no cell, and rounds no id."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from datetime import date

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel reads Chinese as a legacy encoding
MOST_ITEMS = 75  # ids of the greatest length, escaped, must fit Excel's 32,767 characters a cell
# Where the list separator is a semicolon or tab, a cell also starts after each of those.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"[\d\s.,:/eE%-]+")
Cell = str | int | date | Sequence[str | None] | None


def line(cells: Iterable[Cell]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(_inert, cells))
    return buffer.getvalue()


def _inert(cell: Cell) -> str | int | date | None:
    if isinstance(cell, str):
        return f"'{cell}" if _NUMBER.fullmatch(cell) else _FORMULA.sub("'", cell)
    if isinstance(cell, Sequence):
        # A JSON array is neither a formula nor a number, and a program gets each id back exactly.
        cut = [f"(cut: {len(cell) - MOST_ITEMS} more, in the JSON export)"] * (len(cell) > MOST_ITEMS)
        return json.dumps([*cell[:MOST_ITEMS], *cut], ensure_ascii=False).replace(";", "\\u003b")
    return cell
