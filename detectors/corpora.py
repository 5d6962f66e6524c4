"""Reading labelled corpora, and the model-written examples that ship with the project."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from upstander.errors import UpstanderError
from upstander.incident import Role

Row = dict[str, Any]
EXAMPLES = Path(__file__).parent / "examples"
THREAT_KINDS = frozenset({"threat", "suicide"})
ABUSIVE_KINDS = THREAT_KINDS | {"insult", "no_swearing", "identity_attack"}
# Anger at somebody absent may or may not be abuse, but it is no threat to a participant.
UNLABELLED_KINDS = frozenset({"outrage"})
_DEV_SHARE = 10  # one written example in this many is kept for calibration


def read_rows(path: Path) -> list[Row]:
    """The rows of a JSON Lines corpus, gzipped or not."""
    rows = []
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    rows.append(_row(line, f"{path}, line {number}"))
    except (OSError, UnicodeDecodeError) as error:
        raise UpstanderError(f"The corpus {path} cannot be read: {error}") from error
    return rows


def _row(line: str, place: str) -> Row:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise UpstanderError(f"{place}: not JSON ({error})") from error
    if not isinstance(row, dict) or not isinstance(row.get("text"), str):
        raise UpstanderError(f"{place}: a row is an object with a string in `text`")
    if row.get("label") not in (0, 1, None):
        raise UpstanderError(f"{place}: `label` is 1 for abusive or 0 for not")
    return row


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
