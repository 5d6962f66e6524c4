"""Reading labelled corpora."""

from pathlib import Path

from detectors.learning.labelled import Row as Row
from detectors.learning.labelled import read_labelled
from detectors.research.amica import read_amica
from upstander.core.errors import UpstanderError
from upstander.core.read_options import ReadOptions
from upstander.feeds import files


def read_rows(path: Path, reading: ReadOptions | None = None) -> list[Row]:
    """The rows of a corpus: any file that a feed can be, or AMiCA's folder. Here a bad row is an error."""
    if path.is_dir():
        return read_amica(path)
    return read_labelled(_saved_as(path), reading or ReadOptions())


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


def labelled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.get("label") is not None]


def in_language(rows: list[Row], language: str) -> list[Row]:
    """Rows that name no language are taken to be in this one."""
    return [row for row in rows if row.get("language") in (None, language)]
