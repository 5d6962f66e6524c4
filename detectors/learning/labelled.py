"""Reading a file of labelled posts, in any format that a feed can have."""

import logging
from pathlib import Path
from typing import Any

from upstander.core.errors import UpstanderError
from upstander.core.example import Example
from upstander.core.policy import ABUSE
from upstander.core.post import Post, UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds import files
from upstander.feeds.feed import posts_of
from upstander.feeds.mapping import Mapper
from upstander.feeds.rows import BadRow
from upstander.feeds.rows import Row as FeedRow

log = logging.getLogger(__name__)
Row = dict[str, Any]
_LABELS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "abusive", "是"), 1) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n", "harmless", "否"), 0
)


def read_examples(path: Path, reading: ReadOptions) -> list[Example]:
    """Rows with no label are left out, and counted in a warning."""
    rows = read_labelled(path, reading)
    usable = [row for row in rows if row.get("label") is not None and row["text"].strip()]
    if not usable:
        raise UpstanderError(
            f"{path} has no row with both `text` and `label` (1 for abusive, 0 for not). "
            "If its columns have other names, pass --map text=COLUMN --map label=COLUMN."
        )
    if len(usable) < len(rows):
        log.warning(
            "%d of the %d rows have no label or no text, and are left out", len(rows) - len(usable), len(rows)
        )
    return [
        Example(
            row["text"],
            bool(row["label"]),
            row.get("language"),
            row.get("thread_id"),
            author_name=row.get("author_name"),
        )
        for row in usable
    ]


def read_labelled(path: Path, reading: ReadOptions) -> list[Row]:
    """Each post's fields, and the file's own columns. Here a bad row is an error."""
    mapper, rows = Mapper(reading), []
    for position, row in enumerate(files.read_rows(str(path), reading, mapper, log.warning)):
        try:
            rows += [_row(row, post, reading) for post in posts_of(row, mapper, position)[:1]]
        except UnreadablePostError as error:
            raise UpstanderError(f"{path}, {row.place}: {error}") from None
    return rows


def _row(row: FeedRow | BadRow, post: Post, reading: ReadOptions) -> Row:
    assert isinstance(row, FeedRow)
    found = {name.strip().lower(): None if value == "" else value for name, value in row.fields.items()}
    for field in reading.map.keys() & {"label", "role"}:
        found[field] = found.get(reading.map[field].strip().lower())
    for field in ("label", "thread_label"):
        if found.get(field) is not None:
            found[field] = _LABELS.get(str(found[field]).strip().lower())
            if found[field] is None:
                raise UnreadablePostError(f"`{field}` is 1 for abusive or 0 for not")
    if found.get("hostility") is not None:
        if (level := str(found["hostility"]).strip()) not in ("0", "1", "2", "3"):
            raise UnreadablePostError("`hostility` is 0, 1, 2 or 3")
        found |= {"hostility": int(level), "label": int(int(level) >= ABUSE)}
    own = {name: value for name, value in found.items() if name not in Post.model_fields}
    return own | post.model_dump(mode="json", exclude_defaults=True)
