"""COLD and OLID, in a data folder's own layout or as their authors publish them."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.reproduction.protocols import Splits
from upstander.core.errors import UpstanderError
from upstander.core.post import UnreadablePostError
from upstander.core.read_options import Format, ReadOptions
from upstander.feeds import cells, files
from upstander.feeds.mapping import NO_TEXT, Mapper
from upstander.feeds.rows import BadRow
from upstander.feeds.shapes import column_key

log = logging.getLogger(__name__)
_COLD_LABELS, _OLID_LABELS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1}, {"NOT": 0, "OFF": 1}
_OLID_TRAIN, _OLID_ANSWERS = "olid-training-v1.0.tsv", "labels-levela.csv"
_ANSWER = re.compile(r'"?(\d+)(?:\.0)?"?\s*[,;\t]\s*"?(\w+)"?[\s,;]*')


def cold(data: Path, encoding: str = "utf-8") -> Splits:
    splits = ("train", "dev", "test")
    if corpora.exists(data / "zh/cold.train.jsonl"):
        return {split: own(data / f"zh/cold.{split}.jsonl", encoding) for split in splits}
    folder = _holding(data, "train.csv", ("COLDataset", "COLDataset/COLDataset"), "zh/cold.train.jsonl")
    return {
        split: [
            {"text": text, "label": _label(label, _COLD_LABELS, place)}
            for place, (text, label) in _columns(folder / f"{split}.csv", ("TEXT", "label"), encoding)
        ]
        for split in splits
    }


def olid(data: Path, encoding: str = "utf-8") -> Splits:
    if corpora.exists(data / "en/olid.train.jsonl"):
        return {split: own(data / f"en/olid.{split}.jsonl", encoding) for split in ("train", "test")}
    folder = _holding(data, _OLID_TRAIN, ("OLIDv1.0", "OLID"), "en/olid.train.jsonl")
    train = [
        {"text": text, "label": _label(label, _OLID_LABELS, place)}
        for place, (text, label) in _columns(folder / _OLID_TRAIN, ("tweet", "subtask_a"), encoding)
    ]
    answers, test = _answers(folder / _OLID_ANSWERS, encoding), []
    for place, (text, tweet) in _columns(folder / "testset-levela.tsv", ("tweet", "id"), encoding):
        if (label := answers.get(tweet.removesuffix(".0"))) is None:
            raise UpstanderError(f"{place}: {_OLID_ANSWERS} has no label for this id")
        test.append({"text": text, "label": label})
    return {"train": train, "test": test}


def own(path: Path, encoding: str) -> list[Row]:
    if not (rows := corpora.labelled(corpora.read_rows(path, ReadOptions(encoding=encoding)))):
        raise UpstanderError(f"{path} has no rows with a `label`")
    return [{"text": row["text"], "label": row["label"]} for row in rows]


def _holding(data: Path, name: str, folders: Sequence[str], ours: str) -> Path:
    for folder in (*(data / folder for folder in folders), data):
        if (folder / name).is_file():
            return folder
    raise UpstanderError(f"{data} has none of {ours}, {name} and {folders[0]}/{name}. Pass --data.")


def _answers(path: Path, encoding: str) -> dict[str, int]:
    """The test tweets' labels by id. The file has no header."""
    answers: dict[str, int] = {}
    for place, (line,) in _columns(path, ("line",), encoding, "lines"):
        if found := _ANSWER.fullmatch(line):
            label = _label(found[2], _OLID_LABELS, place)
            if answers.setdefault(found[1], label) != label:
                raise UpstanderError(f"{place}: this id already has the other label")
    return answers


def _columns(
    path: Path, names: Sequence[str], encoding: str, kind: Format = "csv"
) -> Iterator[tuple[str, list[str]]]:
    """Each row's place, and its cells in these columns, of which the first holds the text."""
    reading = ReadOptions(format=kind, encoding=encoding, map={"text": names[0]})
    try:
        rows = list(files.read_rows(str(path), reading, Mapper(reading), log.warning))
    except UpstanderError as error:  # the columns are the authors', so there is no --map to suggest
        raise UpstanderError(str(error).replace(NO_TEXT, f"no column is named {names[0]}")) from None
    if not rows:
        raise UpstanderError(f"{path} has no rows")
    for row in rows:
        place = f"{path}, {row.place}"
        if isinstance(row, BadRow):
            raise UpstanderError(f"{place}: {row.cause}")
        found = {column_key(name): value for name, value in row.fields.items()}
        yield place, [_cell(found, name, place) for name in names]


def _cell(found: Mapping[str, object], name: str, place: str) -> str:
    if column_key(name) not in found:
        raise UpstanderError(f"{place}: no column is named {name}")
    try:
        value = str(cells.intact(found[column_key(name)]) or "").strip()
    except UnreadablePostError as error:
        raise UpstanderError(f"{place}: {name} {error}") from None
    if not value:
        raise UpstanderError(f"{place}: {name} is empty")
    return value


def _label(cell: str, labels: Mapping[str, int], place: str) -> int:
    if (label := labels.get(cell.upper())) is None:
        raise UpstanderError(f"{place}: the label must be {' or '.join([*labels][:2])}")
    return label
