"""The posts in some files."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from upstander.core.errors import UpstanderError
from upstander.core.post import Post, UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds.files import STANDARD_INPUT, read_rows
from upstander.feeds.mapping import Mapper
from upstander.feeds.openings import Openings, is_excerpt
from upstander.feeds.rows import BadRow, Row

_NAMED_REJECTS = 100
_OPTION = re.compile(r" --[a-z]")


class UnsavedRejectError(UpstanderError):
    """The file for rejected rows cannot be written."""


class RejectLog:
    """Reports and counts bad rows and, given `rejects`, adds them to that file."""

    def __init__(self, warn: Callable[[str], None], rejects: Path | None) -> None:
        self._warn, self.rejects, self.refused = warn, rejects, 0
        self._named = 0
        self._advised: Counter[tuple[str, str]] = Counter()

    def refuse(self, place: str, cause: str, line: str, file: str = "") -> None:
        """Advice to pass an option holds for the whole `file`, so it is given for the first row only."""
        self.refused += 1
        self.save(f"{line}\n")
        if self._named <= _NAMED_REJECTS and _OPTION.search(cause):
            self._advised[file, cause] += 1
            if self._advised[file, cause] == 2:
                self._warn(f"{place}: the same. Further rows with this fault are counted, not named.")
            if self._advised[file, cause] > 1:
                return
        self._named += 1
        if self._named <= _NAMED_REJECTS:
            self._warn(f"{place}: {cause}")
        elif self._named == _NAMED_REJECTS + 1:
            self._warn("Further rejected rows are counted, not named.")

    def save(self, text: str) -> None:
        if self.rejects:
            try:
                with self.rejects.open("a", encoding="utf-8", errors="surrogateescape") as saved:
                    saved.write(text)
            except OSError as error:
                raise UnsavedRejectError(f"{self.rejects} cannot be written: {error.strerror}") from error


class Feed(RejectLog):
    """A bad row is reported, counted and, given `rejects`, saved. The rows after it are still read."""

    def __init__(
        self,
        names: Iterable[str],
        warn: Callable[[str], None],
        reading: ReadOptions | None = None,
        *,
        rejects: Path | None = None,
    ) -> None:
        super().__init__(warn, rejects)
        self._names, self._reading = list(names), reading or ReadOptions()
        self._mapper = Mapper(self._reading, warn)
        self.accepted, self.openings = 0, Openings()
        for name in self._names:  # before any is read, so that a typo does not leave half a job done
            if name != STANDARD_INPUT and (not Path(name).exists() or Path(name).is_dir()):
                raise UpstanderError(f"{name} is not a file")
        if rejects and rejects.is_file() and rejects.stat().st_size:
            raise UpstanderError(f"{rejects} already holds rows. Choose another file for --rejects.")

    def __iter__(self) -> Iterator[Post]:
        self.save("")  # a file that cannot be written should show before any row depends on it
        for name in self._names:
            rows = read_rows(name, self._reading, self._mapper, self._warn)
            title = "standard input" if name == STANDARD_INPUT else name
            has_an_end = name != STANDARD_INPUT and Path(name).is_file()  # a pipe may never close
            for row in rows:
                try:
                    posts = posts_with_opening(row, self._mapper)
                except UnreadablePostError as error:
                    self.refuse(f"{title}, {row.place}", str(error), as_line(row, self._mapper), title)
                else:
                    self.accepted += 1
                    for post in posts:
                        if has_an_end and is_excerpt(post):
                            self.openings.hold(post)
                        else:
                            self.openings.add(post)
                            yield post
        yield from self.openings.needed_excerpts()


def posts_of(row: Row | BadRow, mapper: Mapper, position: object = None) -> list[Post]:
    if isinstance(row, BadRow):
        raise UnreadablePostError(row.cause)
    return mapper.posts(row, position)


def posts_with_opening(row: Row | BadRow, mapper: Mapper, position: object = None) -> list[Post]:
    """The row's posts, after the post that opens their thread if this is the first row to tell of it."""
    posts = posts_of(row, mapper, position)
    return mapper.opening(row, posts[0]) + posts if posts and isinstance(row, Row) else posts


def as_line(row: Row | BadRow, mapper: Mapper) -> str:
    """JSON with the row's own columns, so that the same options read it again."""
    if isinstance(row, BadRow):
        return row.raw.rstrip("\r\n")
    return json.dumps(mapper.saved(row), ensure_ascii=False, default=_as_json)


def _as_json(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else "#VALUE!"
