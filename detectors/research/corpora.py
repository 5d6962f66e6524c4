"""Reading labelled corpora."""

import logging
from pathlib import Path
from typing import Any

from detectors.research.amica import read_amica
from upstander.core.errors import UpstanderError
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
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}


def read_rows(path: Path, reading: ReadOptions | None = None) -> list[Row]:
    """The rows of a corpus: any file that a feed can be, or AMiCA's folder. Here a bad row is an error."""
    if path.is_dir():
        return read_amica(path)
    path, reading = _saved_as(path), reading or ReadOptions()
    mapper, rows = Mapper(reading), []
    for position, row in enumerate(files.read_rows(str(path), reading, mapper, log.warning)):
        try:
            rows.append(_row(row, position, mapper, reading))
        except UnreadablePostError as error:
            raise UpstanderError(f"{path}, {row.place}: {error}") from None
    return rows


def read_matching(data: Path, name: str, reading: ReadOptions | None = None) -> list[Row]:
    """The rows of a file in the data folder, or of every file that a name with `*` in it matches."""
    if "*" not in name:
        return read_rows(data / name, reading)
    if not (paths := [path for path in sorted(data.glob(name)) if ".test." not in path.name]):
        raise UpstanderError(f"No file in {data} matches {name}")
    return [row for path in paths for row in read_rows(path, reading)]


def exists(path: Path) -> bool:
    return _saved_as(path).exists()


def _saved_as(path: Path) -> Path:
    """`sccd.test.csv` will do for `sccd.test.jsonl`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    others = (path.with_name(stem + suffix + packed) for suffix in files.SUFFIXES for packed in ("", ".gz"))
    return next((candidate for candidate in (path, *others) if candidate.exists()), path)


def _row(row: FeedRow | BadRow, position: int, mapper: Mapper, reading: ReadOptions) -> Row:
    """The post's fields, and the corpus's own columns."""
    post = posts_of(row, mapper, position)[0]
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


def labelled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.get("label") is not None]


def in_language(rows: list[Row], language: str) -> list[Row]:
    """Rows that name no language are taken to be in this one."""
    return [row for row in rows if row.get("language") in (None, language)]
