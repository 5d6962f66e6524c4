"""Opening a file, telling its format, and reading its rows."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from upstander.core.errors import UpstanderError
from upstander.core.read_options import Format, ReadOptions
from upstander.feeds import packing, tables, whatsapp
from upstander.feeds.documents import document_rows
from upstander.feeds.layouts import FILE
from upstander.feeds.mapping import NO_TEXT, Mapper
from upstander.feeds.rows import BadRow, Row, Rows, json_rows, not_in
from upstander.feeds.text import UNDECODED, Lines

STANDARD_INPUT = "-"
SUFFIXES: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
}
_STRUCTURE = re.compile(r"^\s*(?:时间: |\[)?(?:[\d/.-]{6,10},? )?\d\d?:\d\d|^\s*<div\b", re.MULTILINE)
_HEAD_BYTES = 64 * 1024
PACKED = re.compile(r"\.(gz|zst)$", re.IGNORECASE)
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_PIPED_BYTES = 100 << 20
_LONGEST_STEM = 150  # it may be part of an id
Wait = Callable[[io.FileIO], bool]  # called at the end of a growing file; False if no more is coming


class _Source(io.RawIOBase):
    """Reports progress. Given `wait`, it waits at the end for more."""

    def __init__(self, name: str, progress: Callable[[int], object], wait: Wait | None) -> None:
        self._path = None if name == STANDARD_INPUT else Path(name)
        self._file = io.FileIO(self._path or sys.stdin.fileno(), closefd=self._path is not None)
        self._progress, self._wait = progress, wait
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._file.readinto(buffer) or 0) and self._wait and self._wait(self._file):
            continue
        self._progress(size)
        self.bytes_read += size
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


def read_rows(
    name: str,
    reading: ReadOptions,
    mapper: Mapper,
    notice: Callable[[str], None],
    *,
    wait: Wait | None = None,
) -> Rows:
    """A fault in one row is a BadRow. One that would spoil the rest is an error."""
    title = "standard input" if name == STANDARD_INPUT else name
    mapper.begin({FILE: _stem(title)})
    try:
        with ExitStack() as stack:
            size = Path(name).stat().st_size if name != STANDARD_INPUT else None
            bar = stack.enter_context(
                tqdm(
                    desc=f"Reading {title}",
                    total=size or None,
                    unit="B",
                    unit_scale=True,
                    delay=3,
                    mininterval=1,
                    disable=True if wait else None,  # None: unless standard error is a terminal
                )
            )
            source = _Source(name, bar.update, wait)
            file = stack.enter_context(io.BufferedReader(source, _HEAD_BYTES))
            if packed := packing.unpacked(file, lambda: source.bytes_read):
                file = io.BufferedReader(packed, _HEAD_BYTES)  # type: ignore[arg-type]
            head = file.peek(_HEAD_BYTES)
            if head.startswith(_OLD_EXCEL):
                raise UpstanderError("it is an old or locked Excel file; save it as xlsx or CSV")
            is_workbook = head.startswith(_ZIP) or reading.format == "xlsx"
            if wait and (packed or is_workbook):
                raise UpstanderError("--follow needs a text file that grows a row at a time")
            if is_workbook:
                whole = Path(name).is_file() and not packed
                seekable = stack.enter_context(Path(name).open("rb")) if whole else _in_memory(file)
                if not (chat := packing.chat_in(seekable)):
                    yield from tables.workbook_rows(seekable, mapper, notice)
                    return
                file = io.BufferedReader(chat, _HEAD_BYTES)  # type: ignore[arg-type]
                head = file.peek(_HEAD_BYTES)
            yield from _text_rows(name, file, head, reading, mapper, notice)
    except UpstanderError as error:
        raise UpstanderError(f"{title}: {error}") from error
    except UnicodeError as error:
        raise UpstanderError(f"{title}: it is {not_in(reading.encoding)}") from error
    except (OSError, *packing.DAMAGE) as error:
        raise UpstanderError(
            f"{title} cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from error


def _stem(name: str) -> str:
    """What a file is called, for a chat that has no other name. WhatsApp on iOS calls every chat _chat."""
    path = Path(PACKED.sub("", name))
    return (path.stem if path.stem != "_chat" else path.absolute().parent.name)[:_LONGEST_STEM]


def _in_memory(workbook: IO[bytes]) -> IO[bytes]:
    if len(data := workbook.read(_MOST_PIPED_BYTES + 1)) > _MOST_PIPED_BYTES:
        raise UpstanderError(
            f"a workbook of over {_MOST_PIPED_BYTES >> 20} MB must be a plain file of its own"
        )
    return io.BytesIO(data)


def _text_rows(
    name: str,
    file: IO[bytes],
    head: bytes,
    reading: ReadOptions,
    mapper: Mapper,
    notice: Callable[[str], None],
) -> Rows:
    start = (
        codecs.getincrementaldecoder(reading.encoding)("surrogateescape").decode(head).removeprefix("\ufeff")
    )
    kind = reading.format or _format(name, start, mapper)
    # In the wrong encoding some rows decode by chance, as nonsense. Only JSON Lines is judged line by line.
    if "\0" in start[:8] or (kind != "jsonl" and UNDECODED.search(start)):
        raise UpstanderError(f"it is {not_in(reading.encoding)}")
    text = io.TextIOWrapper(file, reading.encoding, "surrogateescape", newline="")
    lines = Lines(text, reading.encoding)
    if kind == "json":
        yield from document_rows(text, reading.encoding)
    elif kind in ("csv", "tsv"):
        yield from tables.delimited_rows(lines, mapper)
    elif kind == "whatsapp":
        yield from whatsapp.chat_rows(lines, reading.date_order, notice)
    else:
        if kind == "lines" and not reading.format and len(_STRUCTURE.findall(start)) >= 3:
            notice(
                "Each line is read as a post with no author, thread or time, though this looks like a chat "
                "or a web page. If its tool can, export it as JSON or CSV."
            )
        yield from _line_rows(lines, as_json=kind == "jsonl", column=reading.map.get("text", "text"))


def _line_rows(lines: Lines, *, as_json: bool, column: str) -> Rows:
    for line in lines:
        place = f"line {lines.number}"
        if fault := lines.fault(line):
            yield BadRow(place, fault, line)
        elif content := line.strip():
            yield from json_rows(place, content) if as_json else [Row(place, {column: content})]


def _format(name: str, start: str, mapper: Mapper) -> Format:
    by_suffix = SUFFIXES.get(Path(PACKED.sub("", name.lower())).suffix)
    if by_suffix in ("csv", "tsv"):
        return by_suffix
    lines = [line.strip() for line in re.split(r"[\r\n]", start) if line.strip()][: tables.ROWS_ABOVE_HEADER]
    if not by_suffix and whatsapp.is_chat(lines):
        return "whatsapp"
    if re.match(r'\s*\[\s*([\[{"\]]|$)', start) and not any(
        re.fullmatch(r"\[.*\]", line) for line in lines[1:2]
    ):
        return "json"
    if by_suffix == "json" and len(lines) == 1:
        return "json"
    if lines and lines[0].startswith("{") and not lines[0].endswith("}"):  # laid out, or longer than the head
        is_one_of_many = any(re.fullmatch(r'\{".*\}', line) for line in lines[1:2]) and not lines[0].endswith(
            "["
        )
        if by_suffix == "json" or lines[0] == "{":
            return "jsonl" if is_one_of_many else "json"
    if by_suffix or any(re.match(r'\{\s*"', line) for line in lines):
        return "jsonl"
    if any((found := tables.find_header(line, mapper)) and len(found[1]) > 1 for line in lines):
        return "csv"
    if len(lines) > 1 and any(map(_is_a_grid, [lines] * 3, ",\t;", [3, 2, 3])):
        likely = tables.no_header(lines).removeprefix(NO_TEXT)
        raise UpstanderError(
            f"it looks like a table: name its text with --map text=COLUMN, or pass --format lines{likely}"
        )
    return "lines"


def _is_a_grid(lines: list[str], separator: str, least: int) -> bool:
    try:
        widths = {len(row) for row in csv.reader(lines[:10], delimiter=separator)}
    except csv.Error:
        return False
    return len(widths) == 1 and widths.pop() >= least
