"""The model-written examples and the labels that ship with the project. README.md describes the files."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from upstander.core.incident import Role
from upstander.core.policy import ABUSE

Row = dict[str, Any]
EXAMPLES = Path(__file__).parent
_INSULT = {"hostility": 2, "aim": "you", "unknown": ["SEXUAL", "EXPOSURE", "EXCLUSION", "RUMOUR", "IDENTITY"]}
# The policy's labels for each file of examples. The other files are harmless.
_KINDS: dict[str, Row] = {
    "threat": {"hostility": 3, "aim": "you", "harms": ["threat"], "unknown": ["EXPOSURE", "SEXUAL"]},
    "suicide": {"hostility": 3, "aim": "you", "harms": ["death"]},
    "insult": _INSULT,
    "no_swearing": _INSULT,
    "identity_attack": {"hostility": 2, "harms": ["identity"]},
    "support": {"hostility": 0, "stance": "defend"},
    "plea": {"hostility": 0, "stance": "protest", "unknown": ["DISTRESS"]},
    "outrage": {},
}
_LABELLED = {
    "post": "posts.jsonl",
    "veiled": "veiled.jsonl",
    "near_miss": "near_misses.jsonl",
    "opening": "openings.jsonl",
    "casual": "casual.jsonl",
    "terse": "terse.jsonl",
    "disclosure": "disclosures.jsonl",
}
_UNSEEN_SHARE = 4  # one written thread in this many is for the cascade alone
_DEV_SHARE = 10  # one written example in this many is kept for calibration


def written(language: str, split: Literal["train", "dev"]) -> Iterator[Row]:
    """Model-written posts, each with its `kind`, the policy's labels and `label`."""
    rows = [
        {"text": text, "kind": path.stem, **_KINDS.get(path.stem, {"hostility": 0})}
        for path in sorted((EXAMPLES / language).glob("*.txt"))
        for text in path.read_text("utf-8").splitlines()
    ]
    for kind, name in _LABELLED.items():
        rows += [row | {"kind": kind} for row in _bundled(Path(language, name))]
    rows += [row | {"kind": "in_thread"} for row in written_threads(language, learnt=True)]
    for row in rows:
        if row["text"] and (zlib.crc32(row["text"].encode()) % _DEV_SHARE == 0) == (split == "dev"):
            yield row | {"label": int(row["hostility"] >= ABUSE) if "hostility" in row else None}


def written_threads(language: str, *, learnt: bool) -> list[Row]:
    """The model-written threads that the post models learn from, or the others.

    From the others, the cascade learns what the scores of unseen posts are like.
    """
    rows = _bundled(Path(language, "threads.jsonl"))
    return [row for row in rows if bool(zlib.crc32(row["thread_id"].encode()) % _UNSEEN_SHARE) == learnt]


def quotation_frames(language: str) -> list[tuple[str, str]]:
    """Words to put around a quotation, each with whether they `report` it, `object` to it or `keep` it."""
    return [(row["kind"], row["frame"]) for row in _bundled(Path(language, "frames.jsonl"))]


def with_bundled_labels(rows: list[Row], file: str, *, threads: bool = False) -> list[Row]:
    """Those of a public corpus's rows that we have labelled. The labels are stored by id, without text."""
    by_id, name = {row["id"]: row for row in rows}, Path(file)
    corpus = name.name.partition(".")[0] + "-threads" * threads
    labels = _bundled(Path(name.parent.name, "labels", f"{corpus}.jsonl"))
    return [by_id[label["id"]] | label for label in labels if label["id"] in by_id]


def _bundled(name: Path) -> list[Row]:
    path = EXAMPLES / name
    return list(map(json.loads, path.read_text("utf-8").splitlines())) if path.exists() else []


def role_lines(language: str) -> list[tuple[str, Role]]:
    """Model-written lines, each with the role that it is typical of."""
    paths = sorted((EXAMPLES / language / "roles").glob("*.txt"))
    return [(line, Role(path.stem)) for path in paths for line in path.read_text("utf-8").splitlines()]
