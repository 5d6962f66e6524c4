"""From rows to posts."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache, partial
from typing import Any
from weakref import WeakSet

from cachetools import LRUCache
from pydantic import ValidationError

from upstander.core.errors import UpstanderError, explain
from upstander.core.post import MAX_TEXT_CHARACTERS, Post, UnreadablePostError
from upstander.core.read_options import ReadOptions, zone_of
from upstander.feeds import cells, mending
from upstander.feeds.columns import column_key
from upstander.feeds.hints import as_options, likely_columns, names_in
from upstander.feeds.layouts import FILE, Layout, layout_of
from upstander.feeds.openings import excerpt_id
from upstander.feeds.repeats import Repeats
from upstander.feeds.rows import IN_TABLE, Row
from upstander.feeds.shapes import OWN, QUESTIONS, Shape
from upstander.feeds.times import TimeParser

NO_TEXT = "no column is known to hold the text; name it with --map text=COLUMN"
IN_PARTS = f"a text of over {MAX_TEXT_CHARACTERS:,} characters is read in parts, and only the gravest is kept"
_REPLIES = ("comments", "replies", "children")
_IDS = ("id", "thread_id", "parent_id", "author_id", "target_id")
_TEXTS = ("text", "answer")
_TIMES = ("created_at", "edited_at", "answered_at")
_MOST_COLUMNS = 2000
_REMEMBERED_IDS = 100_000


def no_text(names: Iterable[str]) -> str:
    """What to say of columns that have no known shape."""
    likely = likely_columns(names, ())
    return f"{NO_TEXT}. These columns look right: {as_options(likely)}" if "text" in likely else NO_TEXT


class Mapper:
    def __init__(self, reading: ReadOptions, notice: Callable[[str], None] = lambda _: None) -> None:
        self._reading = reading
        self._notice = lru_cache(maxsize=100)(notice)  # each is given once
        self._zone = zone_of(reading.time_zone) if reading.time_zone else None
        self._layout = lru_cache(maxsize=256)(partial(layout_of, mapped=reading.map))
        self._reviewed: WeakSet[Layout] = WeakSet()
        self._context: Mapping[str, Any] = {}
        self._repeats: Repeats | None = None
        self._maybe_rounded: LRUCache[str, int] = LRUCache(_REMEMBERED_IDS)
        self._openings: LRUCache[tuple[str, str], bool] = LRUCache(_REMEMBERED_IDS)  # whether it had a text
        if reading.crawled_at:
            try:
                TimeParser(OWN.zone).read(reading.crawled_at)
            except UnreadablePostError as error:
                raise UpstanderError(f"--crawled-at {error}") from None

    def begin(self, context: Mapping[str, Any]) -> None:
        """Start on a file or a message. `context` is what shapes may ask about it."""
        self._context, self._repeats = context, None
        self._openings = LRUCache(_REMEMBERED_IDS)

    def is_header(self, names: list[str]) -> bool:
        return self._layout(tuple(names)) is not None

    def check_header(self, names: list[str]) -> None:
        """Refuse what would misread every row, and point out columns that are passed over."""
        if len(names) > _MOST_COLUMNS:
            raise UpstanderError(f"it has more than {_MOST_COLUMNS:,} columns")
        layout = self._layout(tuple(names))
        assert layout
        if "text" not in layout.getters:
            raise UpstanderError(no_text(names))
        keys = list(map(column_key, names))
        if twice := [name for name in layout.used if keys.count(column_key(name)) > 1]:
            raise UpstanderError(f"two columns are called {twice[0]!r}; rename one")
        if missing := [column for field, column in self._reading.map.items() if field not in layout.getters]:
            raise UpstanderError(f"--map names the column {missing[0]!r}, but the columns are {names}")
        if layout.shape is OWN and (unused := [name for name in names if name and name not in layout.used]):
            self._notice(f"Columns not used: {unused}. To use one, pass --map FIELD=COLUMN.")

    def posts(self, row: Row, position: object = None) -> list[Post]:
        """A row's posts: none for a like or a system message.

        Identical rows that have no id are told apart by `position`, or else counted since `begin`.
        """
        if (layout := self._layout(tuple(row.fields))) is None or not layout.getters:
            raise UnreadablePostError(f"text: Field required ({no_text(names_in(row.fields))})")
        shape, view = layout.shape, layout.view(row.fields, self._context)
        for notice, applies in shape.notices.items():
            if applies(view):
                self._notice(notice)
        if shape.skip and shape.skip(view):
            self._notice(f"Rows of {shape.name} that are not somebody's post are passed over.")
            return []
        self._review(layout, row)
        if not shape.nested and (inner := _list_of_replies(row)):
            self._notice(
                f"The list {inner!r} inside a row is not read. Give each of its posts a row of its own."
            )
        found = self._fields(layout, view, row.in_table)
        default_thread = found.pop("default_thread", None)
        if attachments := found.pop("attachments", None):
            found.setdefault("media", attachments)
        if row.in_table and not found.get("text") and found.keys() <= {"id", "text"}:
            raise UnreadablePostError("the row has no text")
        if found.get("text") == "" and not found.get("deleted") and not found.get("media"):
            self._notice(
                "Some rows have an empty text. They are kept, but there is nothing in them to judge."
            )
        found.setdefault("platform", self._reading.platform or shape.platform)
        if "id" not in found:
            found["id"] = self._made_id(found, position)
        elif row.in_table:
            self._refuse_a_rounded_twin(found)
        if shape is QUESTIONS:
            return [_post(fields) for fields in _question_and_answer(found)]
        if thread := self._reading.thread or default_thread:
            found.setdefault("thread_id", thread)
        if shape is not OWN:
            self._place(shape, found, view.get(FILE))
        return self._in_parts(found) if shape.lenient else [_post(found)]

    def opening(self, row: Row, post: Post) -> list[Post]:
        """The post that opens the thread of this row's `post`, if the row names its author. Once a file.

        It has no text unless the row gives all of it. An excerpt, such as a title, is a post of its own:
        under the opening post's id it could replace the whole text. A fault in either never costs the row.
        """
        layout = self._layout(tuple(row.fields))
        if post.thread_id == post.id and layout and layout.shape is not OWN:
            self._openings[post.platform, post.id] = True
        if not (layout and layout.opening and post.thread_id) or post.thread_id == post.id:
            return []
        if self._reading.map.keys() & {"id", "thread_id", "author_id"}:  # its ids would be of another sort
            return []
        if had_text := self._openings.get(key := (post.platform, post.thread_id)):
            return []
        with suppress(UnreadablePostError):
            view = layout.opening.view(row.fields, self._context)
            found = self._fields(layout.opening, view, row.in_table)
            text = str(found.pop("text", ""))
            if "author_id" in found and (text or had_text is None):
                placed = {"id": post.thread_id, "thread_id": post.thread_id, "platform": post.platform}
                fields = {"created_at": post.created_at} | found | placed | {"text": text}
                posts = []
                if fields.pop("is_excerpt", False) and text:
                    posts.append(_post(fields | {"text": ""}))
                    fields["id"] = excerpt_id(post.thread_id)
                posts += self._in_parts(fields)
                self._openings[key] = bool(text)
                return posts
        return []

    def saved(self, row: Row) -> dict[str, Any]:
        """The row with what it takes to read it in the same way from another file."""
        layout = self._layout(tuple(row.fields))
        by_name = layout and (layout.shape.kind == "chat" or FILE in layout.shape.names)
        marks = {IN_TABLE: row.in_table, FILE: by_name and self._context.get(FILE)}
        return row.fields | {name: mark for name, mark in marks.items() if mark and name not in row.fields}

    def _in_parts(self, fields: dict[str, Any]) -> list[Post]:
        """The post, with a version for each part of a text that is too long. The gravest version stands."""
        if not isinstance(text := fields.get("text"), str) or len(text) <= MAX_TEXT_CHARACTERS:
            return [_post(fields)]
        self._notice(f"In some rows, {IN_PARTS}.")
        return [_post(fields | {"text": part}) for part in mending.fitting_parts(text)]

    def _review(self, layout: Layout, row: Row) -> None:
        """Point out, once, the columns that look like a field that no column gives."""
        if layout in self._reviewed:
            return
        self._reviewed.add(layout)
        known = {"text", *layout.getters, *["thread_id"] * bool(self._reading.thread)}
        if layout.shape is not OWN:  # it is already known what else its columns mean
            known |= {"id", "parent_id", "target_id", *["thread_id"] * (layout.shape.kind != "comment")}
        taken = {*self._reading.map.values(), *layout.used} - {
            name for name in layout.used if column_key(name) == "authorname"
        }
        if likely := likely_columns((name for name in names_in(row.fields) if name not in taken), known):
            self._notice(
                f"No column is known to hold {' or '.join(likely)}, though some look as if they do. "
                f"If so, pass {as_options(likely)}"
            )
        elif "author_id" in self._reading.map and not known & {"thread_id", "parent_id", "target_id"}:
            self._notice(
                "No column is known to hold thread_id, so each row starts a thread. "
                "If the rows are one conversation, pass --thread ID."
            )

    def _fields(self, layout: Layout, view: Mapping[str, Any], in_table: bool) -> dict[str, Any]:
        """The row's values under our names, cleaned but not yet checked."""
        shape = layout.shape
        # A post in our own JSON is taken at its word.
        exact = shape is OWN and not in_table and not self._reading.map
        found: dict[str, Any] = {}
        for field, getters in layout.getters.items():
            for getter in getters:
                try:
                    value = getter(view)
                    if value is None or (value is False and shape is not OWN):
                        continue
                    if field in _TEXTS:
                        found[field] = value if exact else _text(value, shape, in_table)
                    elif exact:
                        found[field] = (
                            value.strip() if isinstance(value, str) and field != "author_name" else value
                        )
                    elif not cells.is_nothing(value):
                        found[field] = _clean(field, value, shape, self._zone or shape.zone)
                except UnreadablePostError as error:
                    if shape.lenient and field not in _TEXTS:
                        continue
                    raise UnreadablePostError(f"{field} {error}") from None
                if found.get(field, "") != "":
                    break
        found = {field: value for field, value in found.items() if value != "" or field == "text"}
        self._read_times(shape, found, exact)
        return found

    def _made_id(self, found: Mapping[str, Any], position: object) -> str:
        if position is None:
            self._repeats = self._repeats or Repeats()
            # A link may be signed anew in each export, and a time written in another zone.
            found = {
                field: value.timestamp() if isinstance(value, datetime) else str(value)
                for field, value in {"thread_id": self._reading.thread, **found}.items()
                if field not in ("url", "media")
            }
            position = self._repeats.count(_digest(None, found)[:16])
        return f"row-{_digest(position, found).hex()[:20]}"

    def _place(self, shape: Shape, found: dict[str, Any], file: str | None) -> None:
        """Fill in the parent and the thread that an export leaves unsaid."""
        if found.get("parent_id") in (None, 0, "0") or str(found["parent_id"]) == str(found["id"]):
            found["parent_id"] = None if shape.kind == "chat" else found.get("thread_id")
        if found.get("target_id") == found.get("author_id"):
            found.pop("target_id", None)
        if shape.kind == "post":
            if not found["parent_id"] and not found.get("deleted"):
                found.setdefault("thread_id", found["id"])
        elif "thread_id" not in found and shape.kind == "chat" and file:
            found["thread_id"] = file
            if "thread_id" in shape.fields:
                self._notice(f"Rows of {shape.name} do not name their chat, so the file is one thread.")
        elif "thread_id" not in found:
            self._notice(
                f"Rows of {shape.name} do not name their {'post' if shape.kind == 'comment' else 'chat'}, "
                "so each starts a thread. Pass --thread ID."
            )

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


def _list_of_replies(row: Row) -> str | None:
    for name in _REPLIES:
        if isinstance(items := row.fields.get(name), list) and items and isinstance(items[0], dict):
            return name
    return None


def _digest(position: object, found: Mapping[str, Any]) -> bytes:
    return hashlib.sha256(repr((position, sorted(found.items()))).encode(errors="surrogatepass")).digest()


def _text(value: Any, shape: Shape, in_table: bool) -> Any:
    value = cells.intact(value) if in_table else value
    if not isinstance(value, str):
        return value
    return mending.without_nul(cells.without_html(value) if shape.html else value)


def _clean(field: str, value: Any, shape: Shape, zone: tzinfo) -> Any:
    value = cells.intact(value)
    # An export may have a path or a remark in place of a link.
    if field == "media":
        return cells.links(value) or (value if shape is OWN else "")
    if field == "url" and shape is not OWN:
        return next(iter(cells.links(value)), "")
    if field == "attachments":  # files that have no link
        return [name for name in (value if isinstance(value, list) else [value]) if name] or ""
    if field == "author_name" and isinstance(value, str):
        return mending.fitting_name(value.strip())
    value = cells.as_id(value) if field in _IDS else value.strip() if isinstance(value, str) else value
    if shape.lenient and field in (*_IDS, "language"):
        return mending.fitting_id(value) or ""
    if shape.lenient and field in _TIMES:
        return mending.fitting_time(value, zone) or ""
    return value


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
