"""COLD and OLID, in a data folder's own layout or as their authors publish them."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from detectors import corpora
from detectors.corpora import Row
from detectors.reproduction.protocols import Splits
from upstander.errors import UpstanderError

_COLD_LABELS, _OLID_LABELS = {"0": 0, "1": 1}, {"NOT": 0, "OFF": 1}
_OLID_TRAIN = "olid-training-v1.0.tsv"


def cold(data: Path) -> Splits:
    splits = ("train", "dev", "test")
    if corpora.exists(data / "zh/cold.train.jsonl"):
        return {split: _own(data / f"zh/cold.{split}.jsonl") for split in splits}
    folder = _holding(data, "train.csv", ("COLDataset", "COLDataset/COLDataset"), "zh/cold.train.jsonl")
    return {
        split: [
            {"text": text, "label": _label(label, _COLD_LABELS, place)}
            for place, (text, label) in _columns(folder / f"{split}.csv", ("text", "label"))
        ]
        for split in splits
    }


def olid(data: Path) -> Splits:
    if corpora.exists(data / "en/olid.train.jsonl"):
        return {split: _own(data / f"en/olid.{split}.jsonl") for split in ("train", "test")}
    folder = _holding(data, _OLID_TRAIN, ("OLIDv1.0", "OLID"), "en/olid.train.jsonl")
    train = [
        {"text": text, "label": _label(label, _OLID_LABELS, place)}
        for place, (text, label) in _columns(folder / _OLID_TRAIN, ("tweet", "subtask_a"))
    ]
    labels = {
        tweet.strip(): _label(label, _OLID_LABELS, place)
        for place, (tweet, label) in _columns(folder / "labels-levela.csv", ("id", "label"), header=False)
    }
    test = []
    for place, (tweet, text) in _columns(folder / "testset-levela.tsv", ("id", "tweet")):
        if tweet.strip() not in labels:
            raise UpstanderError(f"{place}: labels-levela.csv has no label for this id")
        test.append({"text": text, "label": labels[tweet.strip()]})
    return {"train": train, "test": test}


def _own(path: Path) -> list[Row]:
    return [{"text": row["text"], "label": row["label"]} for row in corpora.labelled(corpora.read_rows(path))]


def _holding(data: Path, name: str, folders: Sequence[str], ours: str) -> Path:
    for folder in (*(data / folder for folder in folders), data):
        if (folder / name).is_file():
            return folder
    raise UpstanderError(f"{data} has none of {ours}, {name} and {folders[0]}/{name}. Pass --data.")


def _columns(path: Path, names: Sequence[str], *, header: bool = True) -> Iterator[tuple[str, list[str]]]:
    """Each row's place, and its cells in these columns."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",", strict=True)
            filled = (cells for cells in rows if any(map(str.strip, cells)))
            present = [name.strip().lower() for name in next(filled, [])] if header else list(names)
            if absent := [name for name in names if name not in present]:
                raise UpstanderError(f"{path} has no column named {absent[0]}")
            for cells in filled:
                place = f"{path}, line {rows.line_num}"
                if len(cells) != len(present):
                    raise UpstanderError(f"{place}: {len(cells)} cells, where {len(present)} were expected")
                yield place, [cells[present.index(name)] for name in names]
    except OSError as error:
        raise UpstanderError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError:
        raise UpstanderError(f"{path} is not UTF-8; save it as UTF-8") from None
    except csv.Error as error:
        raise UpstanderError(f"{path}, line {rows.line_num}: {error}") from None


def _label(cell: str, labels: Mapping[str, int], place: str) -> int:
    if (label := labels.get(cell.strip().upper())) is None:
        raise UpstanderError(f"{place}: the label must be {' or '.join(labels)}")
    return label
