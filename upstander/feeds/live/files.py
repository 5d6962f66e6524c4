"""A file, or a folder of files, that another program keeps writing to.

A file is known by its inode, so that renaming it changes nothing. Its place is a count of rows with their
checksum, since a byte offset would lose a table's header and whatever else carries from row to row.
"""

import asyncio
import io
import os
import queue
import re
import threading
import time
import zlib
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from upstander.core.errors import UpstanderError
from upstander.core.post import MAX_MESSAGE_BYTES, UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds.feed import RejectLog, UnsavedRejectError, as_line, posts_with_opening
from upstander.feeds.files import PACKED, SUFFIXES, read_rows
from upstander.feeds.live.source import Cursor, Event, Reject, advance
from upstander.feeds.mapping import Mapper
from upstander.feeds.rows import BadRow, Row

MAX_FILES = 10_000
_MAX_OPEN = 200
_POLL_SECONDS, _SCAN_SECONDS, _SIGN_OF_LIFE_SECONDS = 0.1, 0.5, 10
_QUIET_SECONDS = 60.0
_REREAD_SHARE = 0.01  # of its time that a follower may spend reading a large file again
_WAITING_ROWS = 500


class Place(NamedTuple):
    rows: int = 0
    checksum: int = 0
    stamp: str | None = None  # the file's size and time, once it has been read to its end


@dataclass(frozen=True)
class _File:
    key: str
    path: Path
    stamp: str
    wanted: bool  # False for a file that has been rotated away, which is only read on from its place


class _RewrittenError(Exception):
    """The file no longer begins with what was read from it."""


class _StoppedError(Exception):
    pass


class GrowingFiles:
    """Its cursor has a Place for each file. Each file that is growing has a thread."""

    def __init__(
        self,
        path: Path,
        reading: ReadOptions,
        warn: Callable[[str], None],
        *,
        pattern: str | None = None,
        rejects: Path | None = None,
    ) -> None:
        if not (path.is_file() or path.is_dir()):
            raise UpstanderError(f"{path} is not a file or a folder")
        self.is_folder = path.is_dir()
        if pattern and not self.is_folder:
            raise UpstanderError("--glob chooses among a folder's files, so give a folder")
        self._path, self._pattern = Path(os.path.normpath(path.absolute())), pattern
        self.reading, self.warn = reading, warn
        self.log = RejectLog(warn, rejects)
        self.log.save("")
        self.name = f"file:{self._path}{f'/{pattern}' if pattern else ''}"

    async def events(self, cursor: Cursor) -> AsyncGenerator[Event]:
        cursor, stop = dict(cursor), threading.Event()
        ready: queue.Queue[Event | Exception | str] = queue.Queue(_WAITING_ROWS)
        reading: set[str] = set()
        seen: dict[str, _File] | None = None
        next_scan = next_sign = 0.0
        try:
            while True:
                events: list[Event] = []
                for item in [ready.get() for _ in range(ready.qsize())]:
                    if isinstance(item, Exception):
                        for event in events:
                            yield event
                        raise item
                    if isinstance(item, str):  # the key of a file whose reader has ended
                        reading.remove(item)
                    else:
                        advance(cursor, item.cursor)
                        events.append(item)
                if (now := time.monotonic()) >= next_scan:
                    next_scan, found = now + _SCAN_SECONDS, await asyncio.to_thread(self._scan, set(cursor))
                    for key in cursor.keys() - found.keys() - reading:
                        # A lone file that went while we were away was probably written to first.
                        lost = Place(*cursor.pop(key)).stamp is None or (seen is None and not self.is_folder)
                        events.append(Event(cursor={key: None}, gap=0 if lost else None))
                    for key, file in found.items():
                        place = Place(*cursor.get(key, ()))
                        if key not in reading and place.stamp != file.stamp and len(reading) < _MAX_OPEN:
                            reading.add(key)
                            settled = seen is not None and seen.get(key) == file
                            reader = _Reader(self, file, place, ready, stop)
                            threading.Thread(target=reader.run, args=[settled], daemon=True).start()
                    seen = found
                if now >= next_sign and (self._path.exists() or reading):
                    next_sign = now + _SIGN_OF_LIFE_SECONDS
                    events.append(Event())
                for event in events:
                    yield event
                await asyncio.sleep(0 if events else 0.02)
        finally:
            stop.set()

    def _scan(self, known: set[str]) -> dict[str, _File]:
        found: dict[str, _File] = {}
        for path, wanted in self._listing():
            with suppress(OSError):  # it has just gone, or is a broken link
                status = path.stat()
                key = str(status.st_ino)
                if (wanted or (key in known and key not in found)) and status.st_size and path.is_file():
                    found[key] = _File(key, path, _stamp(status), wanted)
        if len(found) > MAX_FILES:
            raise UpstanderError(
                f"{self._path} has more than {MAX_FILES:,} files to follow. Move some out, or pass --glob."
            )
        return found

    def _listing(self) -> Iterator[tuple[Path, bool]]:
        if not self.is_folder:
            with suppress(OSError):
                yield from ((path, False) for path in self._path.parent.glob("*") if self._is_sibling(path))
            yield self._path, True
            return
        saved = self.log.rejects and self.log.rejects.resolve()
        for folder, folders, names in os.walk(self._path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                known_format = Path(PACKED.sub("", path.name.lower())).suffix in SUFFIXES
                wanted = fnmatch(path.name, self._pattern) if self._pattern else known_format
                yield path, wanted and not (saved and path.name == saved.name and path.resolve() == saved)

    def _is_sibling(self, path: Path) -> bool:
        """Whether the file could have been rotated to this name. In a large folder, that saves many stats."""
        return self._path.stem in path.name or path.suffix == self._path.suffix


class _Reader:
    """Reads one file from its place, until it has been quiet for a while."""

    def __init__(
        self,
        source: GrowingFiles,
        file: _File,
        place: Place,
        ready: queue.Queue[Event | Exception | str],
        stop: threading.Event,
    ) -> None:
        self._source, self._file, self._ready, self._stop = source, file, ready, stop
        self._saved, self._place, self._stamp = place, Place(), file.stamp
        self._grows = True
        self._at_end = False

    def run(self, settled: bool) -> None:
        """A file that is written whole is read only once it has `settled`."""
        with suppress(_StoppedError):
            try:
                with suppress(FileNotFoundError):  # the next scan finds where it went
                    self._grows = _grows(self._file.path)
                    if self._grows or settled:
                        self._read_or_reject()
            except Exception as error:
                self._put(error)
            self._put(self._file.key)

    def _read_or_reject(self) -> None:
        try:
            self._read()
        except _RewrittenError:
            self._put(Event(cursor={self._file.key: None}, gap=0 if self._grows else None))
        except UnsavedRejectError:
            raise
        except UpstanderError as error:
            if not self._file.path.exists():
                return
            if not self._file.wanted:  # another file has been given its inode
                self._put(Event(cursor={self._file.key: None}))
            elif self._grows and not self._source.is_folder:
                raise
            else:  # the other files go on, and this one is tried again when it changes
                self._source.warn(str(error))
                place = max(self._saved, self._place, key=lambda place: place.rows)
                self._put(Event(reject=Reject(str(error), b""), cursor=self._at(place, self._stamp)))

    def _read(self) -> None:
        source, name = self._source, str(self._file.path)
        reading = source.reading
        if self._grows and not reading.format and name.lower().endswith(".json"):
            reading = reading.model_copy(update={"format": "jsonl"})  # one line alone looks like a document
        mapper = Mapper(reading, source.warn)
        rows = read_rows(name, reading, mapper, source.warn, wait=self._wait if self._grows else None)
        for position, row in enumerate(rows):
            is_new = position >= self._saved.rows
            # A row that only the file's end closed may yet grow. It is not counted, so it is read again.
            if not self._at_end:
                self._count(row)
            elif not _looks_whole(row):
                source.warn(f"{name} ends in the middle of {row.place}, which waits for the rest.")
                continue
            cursor = self._at(self._place)
            try:
                event = Event(
                    posts_with_opening(row, mapper), cursor=cursor
                )  # old rows too: ids depend on them
            except UnreadablePostError as error:
                place, line = f"{name}, {row.place}", as_line(row, mapper)
                event = Event(reject=Reject(f"{place}: {error}", _encoded(line)), cursor=cursor)
                if is_new:
                    source.log.refuse(place, str(error), line, name)
            if is_new:
                self._require_the_saved_rows()
                self._put(event)
        self._require_the_saved_rows()
        self._put(Event(cursor=self._at(self._place, self._stamp)))

    def _count(self, row: Row | BadRow) -> None:
        content = repr(row.fields) if isinstance(row, Row) else row.raw
        self._place = Place(self._place.rows + 1, zlib.crc32(_encoded(content), self._place.checksum))
        if self._place.rows == self._saved.rows and self._place.checksum != self._saved.checksum:
            raise _RewrittenError

    def _require_the_saved_rows(self) -> None:
        if self._place.rows < self._saved.rows or not (self._saved.rows or self._file.wanted):
            raise _RewrittenError

    def _wait(self, file: io.FileIO) -> bool:
        """Called at the file's end. Returns True once there is more, or False if it has gone quiet."""
        if self._at_end:
            return False
        self._require_the_saved_rows()
        end, since = file.tell(), time.time()
        last_bytes = os.pread(file.fileno(), min(end, 256), max(0, end - 256))
        patience = max(_QUIET_SECONDS, time.thread_time() / _REREAD_SHARE)
        while not self._stop.wait(_POLL_SECONDS):
            status = os.fstat(file.fileno())
            if os.pread(file.fileno(), len(last_bytes), end - len(last_bytes)) != last_bytes:
                raise _RewrittenError
            if status.st_size > end:
                return True
            if time.time() - min(since, status.st_mtime) > patience:
                self._at_end, self._stamp = True, _stamp(status)
                return False
        raise _StoppedError

    def _at(self, place: Place, stamp: str | None = None) -> Cursor:
        return {self._file.key: place._replace(stamp=stamp)}

    def _put(self, item: Event | Exception | str) -> None:
        while not self._stop.is_set():
            with suppress(queue.Full):
                return self._ready.put(item, timeout=1)
        raise _StoppedError


def _grows(path: Path) -> bool:
    """Whether rows are added at its end. A JSON document, a workbook or an archive is written whole."""
    suffix = path.suffix.lower()
    if suffix != ".json":
        return not (PACKED.match(suffix) or suffix in (".xlsx", ".zip"))
    with suppress(PermissionError), path.open("rb") as file:
        return bool(re.match(rb'(\xef\xbb\xbf)?\{\s*".*\}\s*\n', file.readline(MAX_MESSAGE_BYTES)))
    return False


def _looks_whole(row: Row | BadRow) -> bool:
    return isinstance(row, Row) and not (row.in_table and None in row.fields.values())


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def _encoded(line: str) -> bytes:
    return line.encode(errors="backslashreplace")
