"""A file's lines, each of bounded length."""

import re
from typing import IO, Self

from upstander.core.post import MAX_MESSAGE_BYTES
from upstander.feeds.rows import TOO_LONG, not_in

UNDECODED = re.compile("[\udc80-\udcff]")


class Lines:
    def __init__(self, file: IO[str], encoding: str) -> None:
        self._file = file
        self._encoding = encoding
        self.number = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        """Of a line over the limit, only enough is kept to see that it is."""
        if not (line := self._file.readline(MAX_MESSAGE_BYTES + 2)):
            raise StopIteration
        rest = line
        while len(rest) > MAX_MESSAGE_BYTES and not rest.endswith(("\n", "\r")):
            rest = self._file.readline(MAX_MESSAGE_BYTES + 2)
        self.number += 1
        return line.removeprefix("\ufeff")  # a file that was appended to may have several

    def fault(self, text: str) -> str | None:
        if len(text.rstrip("\r\n")) > MAX_MESSAGE_BYTES:
            return TOO_LONG
        return not_in(self._encoding) if UNDECODED.search(text) else None
