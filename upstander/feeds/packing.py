"""Files that are packed: with gzip or Zstandard, or a chat in a zip."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from upstander.core.errors import UpstanderError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, zlib.error, zstd.ZstdError, zipfile.BadZipFile)
_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_CHAT = re.compile(r"(^|/)(_chat|(?!\.)[^/]{0,40}WhatsApp[^/]{0,200})\.txt$")
_LARGEST_WINDOW = 31  # 2 GiB, with which Reddit's dumps are packed
_FREE_LINES = 1_100_000  # a spreadsheet may save all its empty rows


class Unpacked(io.RawIOBase):
    """A few bytes can unpack to millions of empty lines, and each line takes time."""

    def __init__(self, file: io.BufferedIOBase | IO[bytes], packed_bytes: Callable[[], int]) -> None:
        self._file, self._packed_bytes, self._lines = file, packed_bytes, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        self._lines += max(data.count(b"\n"), data.count(b"\r"))
        if self._lines > _FREE_LINES + 2 * self._packed_bytes():
            raise UpstanderError("it unpacks to millions of empty or repeated lines; unpack it first")
        buffer[: len(data)] = data
        return len(data)


def unpacked(file: "io.BufferedReader[Any]", bytes_read: Callable[[], int]) -> Unpacked | None:
    if (start := file.peek(4)).startswith(_GZIP):
        return Unpacked(gzip.GzipFile(fileobj=file), bytes_read)
    if start.startswith(_ZSTANDARD):
        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW}
        return Unpacked(zstd.ZstdFile(file, options=options), bytes_read)
    return None


def chat_in(archive: IO[bytes]) -> Unpacked | None:
    """The chat in a zip that WhatsApp made. Its attachments, beside it, may be text files too."""
    # A zip that cannot be opened is left to the reader of workbooks to explain.
    with suppress(zipfile.BadZipFile, RuntimeError, ValueError):
        opened = zipfile.ZipFile(archive)
        if part := next((part for part in opened.infolist() if _CHAT.search(part.filename)), None):
            return Unpacked(opened.open(part), lambda: part.compress_size)
    return None
