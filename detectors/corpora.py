"""Reading labelled corpora, and the model-written examples that ship with the project."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from detectors.amica import read_amica
from upstander.errors import UpstanderError
from upstander.feeds import files
from upstander.feeds.feed import posts_of
from upstander.feeds.mapping import Mapper
from upstander.feeds.options import Reading
from upstander.feeds.rows import BadRow
from upstander.feeds.rows import Row as FeedRow
from upstander.incident import Role
from upstander.post import Post, UnreadablePostError

log = logging.getLogger(__name__)
Row = dict[str, Any]
_LABELS = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}
EXAMPLES = Path(__file__).parent / "examples"
THREAT_KINDS = frozenset({"threat", "suicide"})
ABUSIVE_KINDS = THREAT_KINDS | {"insult", "no_swearing", "identity_attack"}
# Anger at somebody absent may or may not be abuse, but it is no threat to a participant.
UNLABELLED_KINDS = frozenset({"outrage"})
_DEV_SHARE = 10  # one written example in this many is kept for calibration


def read_rows(path: Path, reading: Reading | None = None) -> list[Row]:
    """The rows of a corpus: any file that a feed can be, or AMiCA's folder. Here a bad row is an error."""
    if path.is_dir():
        return read_amica(path)
    path, reading = _saved_as(path), reading or Reading()
    mapper, rows = Mapper(reading), []
    for position, row in enumerate(files.read_rows(str(path), reading, mapper, log.warning)):
        try:
            rows.append(_row(row, position, mapper, reading))
        except UnreadablePostError as error:
            raise UpstanderError(f"{path}, {row.place}: {error}") from None
    return rows


def exists(path: Path) -> bool:
    return _saved_as(path).exists()


def _saved_as(path: Path) -> Path:
    """`sccd.test.csv` will do for `sccd.test.jsonl`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    others = (path.with_name(stem + suffix + packed) for suffix in files.SUFFIXES for packed in ("", ".gz"))
    return next((candidate for candidate in (path, *others) if candidate.exists()), path)


def _row(row: FeedRow | BadRow, position: int, mapper: Mapper, reading: Reading) -> Row:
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
    own = {name: value for name, value in found.items() if name not in Post.model_fields}
    return own | post.model_dump(mode="json", exclude_defaults=True)


def labelled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.get("label") is not None]


def in_language(rows: list[Row], language: str) -> list[Row]:
    """Rows that name no language are taken to be in this one."""
    return [row for row in rows if row.get("language") in (None, language)]


def corrected_role_lines(path: Path, language: str) -> list[tuple[str, Role]]:
    """Posts exported from the console, each with the role that a moderator gave its author."""
    rows = in_language(read_rows(path), language)
    if lines := [(row["text"], Role(row["role"])) for row in rows if row.get("role") in list(Role)]:
        return lines
    raise UpstanderError(f"{path} has no corrected roles in {language}")


def written(language: str, split: Literal["train", "dev"]) -> Iterator[Row]:
    """Model-written examples, each with its `kind` and `label`."""
    for path in sorted((EXAMPLES / language).glob("*.txt")):
        label = None if path.stem in UNLABELLED_KINDS else int(path.stem in ABUSIVE_KINDS)
        for text in path.read_text("utf-8").splitlines():
            if text and (zlib.crc32(text.encode()) % _DEV_SHARE == 0) == (split == "dev"):
                yield {"text": text, "kind": path.stem, "label": label}


def role_lines(language: str) -> list[tuple[str, Role]]:
    """Model-written lines, each with the role that it is typical of."""
    paths = sorted((EXAMPLES / language / "roles").glob("*.txt"))
    return [(line, Role(path.stem)) for path in paths for line in path.read_text("utf-8").splitlines()]
