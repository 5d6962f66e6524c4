"""From rows to posts."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from cachetools import LRUCache
from pydantic import ValidationError

from upstander.core.errors import UpstanderError, explain
from upstander.core.post import Post, UnreadablePostError
from upstander.core.read_options import ReadOptions, zone_of
from upstander.feeds import cells
from upstander.feeds.rows import Row
from upstander.feeds.shapes import OWN, QUESTIONS, Shape, column_key, shape_of
from upstander.feeds.times import TimeParser

NO_TEXT = "no column is known to hold the text; name it with --map text=COLUMN"
_IDS = ("id", "thread_id", "parent_id", "author_id", "target_id")
_TEXTS = ("text", "answer")
_TIMES = ("created_at", "edited_at", "answered_at")
_MOST_COLUMNS = 2000
_REMEMBERED_IDS = 100_000
Paths = dict[str, list[tuple[str, ...]]]


class Mapper:
    def __init__(self, reading: ReadOptions, notice: Callable[[str], None] = lambda _: None) -> None:
        self._reading = reading
        self._notice = lru_cache(maxsize=100)(notice)  # each is given once
        self._zone = zone_of(reading.time_zone) if reading.time_zone else None
        self._layout = lru_cache(maxsize=256)(self._find_layout)
        self._maybe_rounded: LRUCache[str, int] = LRUCache(_REMEMBERED_IDS)
        if reading.crawled_at:
            try:
                TimeParser(OWN.zone).read(reading.crawled_at)
            except UnreadablePostError as error:
                raise UpstanderError(f"--crawled-at {error}") from None

    def is_header(self, names: list[str]) -> bool:
        return self._layout(tuple(names)) is not None

    def check_header(self, names: list[str]) -> None:
        """Refuse what would misread every row, and point out columns that are passed over."""
        if len(names) > _MOST_COLUMNS:
            raise UpstanderError(f"it has more than {_MOST_COLUMNS:,} columns")
        layout = self._layout(tuple(names))
        assert layout
        shape, paths = layout
        if "text" not in paths:
            raise UpstanderError(NO_TEXT)
        keys, used = list(map(column_key, names)), {path[0] for found in paths.values() for path in found}
        if twice := [name for name in used if keys.count(column_key(name)) > 1]:
            raise UpstanderError(f"two columns are called {twice[0]!r}; rename one")
        if missing := [column for field, column in self._reading.map.items() if field not in paths]:
            raise UpstanderError(f"--map names the column {missing[0]!r}, but the columns are {names}")
        if shape is OWN and (unused := [name for name in names if name and name not in used]):
            self._notice(f"Columns not used: {unused}. To use one, pass --map FIELD=COLUMN.")

    def fields(self, row: Row) -> tuple[Shape, dict[str, Any]]:
        """The row's values under our names, cleaned but not yet checked."""
        if (layout := self._layout(tuple(row.fields))) is None:
            raise UnreadablePostError(f"text: Field required ({NO_TEXT})")
        shape, paths = layout
        # A post in our own JSON is taken at its word.
        exact = shape is OWN and not row.in_table and not self._reading.map
        found: dict[str, Any] = {}
        for field, candidates in paths.items():
            for path in candidates:
                value = _dig(row.fields, path)
                if value is None or (field not in _TEXTS and not exact and cells.is_nothing(value)):
                    continue
                try:
                    found[field] = _clean(field, value, exact)
                except UnreadablePostError as error:
                    raise UnreadablePostError(f"{field} {error}") from None
                if found[field] != "":
                    break
        found = {field: value for field, value in found.items() if value != "" or field == "text"}
        self._read_times(shape, found, exact)
        return shape, found

    def posts(self, row: Row, position: object) -> list[Post]:
        """`position` tells apart identical rows that have no id."""
        shape, found = self.fields(row)
        if row.in_table and not found.get("text") and found.keys() <= {"id", "text"}:
            raise UnreadablePostError("the row has no text")
        if found.get("text") == "" and not found.get("deleted"):
            self._notice(
                "Some rows have an empty text. They are kept, but there is nothing in them to judge."
            )
        found.setdefault("platform", self._reading.platform or shape.platform)
        if "id" not in found:
            content = repr((position, sorted(found.items()))).encode(errors="surrogatepass")
            found["id"] = f"row-{hashlib.sha256(content).hexdigest()[:20]}"
        elif row.in_table:
            self._refuse_a_rounded_twin(found)
        if shape is QUESTIONS:
            return [_post(fields) for fields in _question_and_answer(found)]
        if self._reading.thread:
            found.setdefault("thread_id", self._reading.thread)
        if shape is not OWN:
            if found.get("parent_id") in (None, 0, "0") or str(found["parent_id"]) == str(found["id"]):
                found["parent_id"] = found.get("thread_id")
            if not shape.comments:
                found.setdefault("thread_id", found["id"])
            elif "thread_id" not in found:
                self._notice(
                    f"Rows of {shape.name} do not name their post, so each starts a thread. Pass --thread ID."
                )
        return [_post(found)]

    def _find_layout(self, names: tuple[str, ...]) -> tuple[Shape, Paths] | None:
        present = {column_key(name): name for name in reversed(names)}

        def path(column: str) -> tuple[str, ...] | None:
            if column_key(column) in present:
                return (present[column_key(column)],)
            first, *inner = column.split(".")
            return (present[column_key(first)], *inner) if column_key(first) in present else None

        shape = shape_of(tuple(present))
        if "text" in self._reading.map:
            shape = (shape or OWN) if path(self._reading.map["text"]) else None
        if shape is None:
            return None
        columns = {field: names.split() for field, names in shape.columns.items()}
        columns |= {field: [column] for field, column in self._reading.map.items()}
        paths = {field: list(filter(None, map(path, choices))) for field, choices in columns.items()}
        return shape, {field: found for field, found in paths.items() if found}

    def _read_times(self, shape: Shape, found: dict[str, Any], exact: bool) -> None:
        zone, crawl = self._zone or shape.zone, found.pop("crawled_at", self._reading.crawled_at)
        crawled_at: datetime | None = None
        with suppress(UnreadablePostError):  # it matters only to a relative time, which then asks for it
            crawled_at = TimeParser(zone, self._reading.date_order).read(crawl) if crawl else None
        clock = TimeParser(zone, self._reading.date_order, crawled_at)
        for field in _TIMES:
            if field in found and not (exact and isinstance(found[field], int | float)):
                try:
                    found[field] = clock.read(found[field])
                except UnreadablePostError as error:
                    raise UnreadablePostError(f"{field} {error}") from None

    def _refuse_a_rounded_twin(self, found: Mapping[str, Any]) -> None:
        post_id, content = str(found["id"]), hash(repr((found.get("text"), found.get("author_id"))))
        is_version = found.keys() & {"edited_at", "deleted"}
        if (
            cells.looks_rounded(post_id)
            and not is_version
            and self._maybe_rounded.setdefault(post_id, content) != content
        ):
            raise UnreadablePostError(f"id {cells.ROUNDED}")


def _dig(value: Any, path: tuple[str, ...]) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _clean(field: str, value: Any, exact: bool) -> Any:
    if field in _TEXTS:
        return value if exact or not isinstance(cells.intact(value), str) else cells.without_html(value)
    if exact:
        return value.strip() if isinstance(value, str) and field != "author_name" else value
    value = cells.intact(value)
    return cells.as_id(value) if field in _IDS else value.strip() if isinstance(value, str) else value


def _question_and_answer(found: dict[str, Any]) -> list[dict[str, Any]]:
    thread = found["id"]
    question = found | {"id": f"{thread}-q", "thread_id": thread}
    if "answer" not in found:
        return [question]
    answer = {name: found.get(name) for name in ("platform", "language")} | {
        "id": f"{thread}-a",
        "thread_id": thread,
        "parent_id": question["id"],
        "author_id": found.get("target_id"),
        "text": found["answer"],
        "created_at": found.get("answered_at", found.get("created_at")),
    }
    return [question, answer]


def _post(fields: dict[str, Any]) -> Post:
    try:
        return Post.model_validate(fields)
    except ValidationError as error:
        raise UnreadablePostError(explain(error)) from None
