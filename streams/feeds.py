"""Reading posts from JSON Lines files."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from upstander.errors import UpstanderError
from upstander.post import MAX_MESSAGE_BYTES, Post, UnreadablePostError, parse_post

STANDARD_INPUT = "-"


class Feed:
    """The posts in some files. A bad line is reported and counted, and the lines after it are still read."""

    def __init__(self, names: Iterable[str], report: Callable[[str], None]) -> None:
        self._names = list(names)
        self._report = report
        self.refused = 0
        for name in self._names:  # before any is read, so that a typo does not leave half a job done
            if name != STANDARD_INPUT and (not Path(name).exists() or Path(name).is_dir()):
                raise UpstanderError(f"{name} is not a file")

    def __iter__(self) -> Iterator[Post]:
        for name in self._names:
            try:
                with (
                    nullcontext(sys.stdin.buffer) if name == STANDARD_INPUT else Path(name).open("rb") as file
                ):
                    yield from self._read("standard input" if name == STANDARD_INPUT else name, file)
            except OSError as error:
                raise UpstanderError(f"{name} cannot be read: {error.strerror}") from error

    def _read(self, name: str, file: BinaryIO) -> Iterator[Post]:
        started = False
        for number, line in enumerate(_lines(file), 1):
            if not (content := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            if not started and (content == b"{" or content.startswith(b"[") or b"\x00" in content):
                raise UpstanderError(
                    f"{name} is not JSON Lines. Save it as UTF-8 text with one JSON object a line."
                )
            started = True
            try:
                yield parse_post(line)
            except UnreadablePostError as error:
                self.refused += 1
                self._report(f"{name}, line {number}: {error}")


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Of a line over the limit, only enough is kept to see that it is."""
    while line := file.readline(MAX_MESSAGE_BYTES + 2):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(MAX_MESSAGE_BYTES)
        yield line.rstrip(b"\r\n")
