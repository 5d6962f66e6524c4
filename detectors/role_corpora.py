"""Threads whose participants' roles are known: acted English chats, and model-labelled SCCD threads."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from detectors import corpora
from detectors.corpora import Row
from detectors.detector import Detector
from upstander.incident import Role
from upstander.post import Post, ScoredPost


@dataclass(frozen=True)
class LabelledThread:
    id: str
    split: str
    scenario: str
    posts: list[ScoredPost]
    roles: dict[str, Role]  # by author; those left out have no label


def labelled_threads(
    data: Path, language: str, splits: Iterable[str], detector: Detector
) -> list[LabelledThread]:
    threads = []
    for split in splits:
        rows = (
            list(_sccd(data, split))
            if language == "zh"
            else corpora.read_rows(data / f"en/roleplay.{split}.jsonl")
        )
        scored = detector.score(
            [*map(Post.model_validate, rows)], f"Scoring {language} {split} roles", explain=False
        )
        grouped = defaultdict(list)
        for row, post in zip(rows, scored, strict=True):
            grouped[post.thread_id].append((row, post))
        for name, pairs in grouped.items():
            roles = {row["author_id"]: Role(row["role"]) for row, _ in pairs if row.get("role")}
            posts = sorted((post for _, post in pairs), key=lambda post: post.created_at)
            threads.append(LabelledThread(name, split, pairs[0][0].get("scenario", name), posts, roles))
    return threads


def _sccd(data: Path, split: str) -> Iterator[Row]:
    lines = (corpora.EXAMPLES / "zh" / f"roles.{split}.jsonl").read_text("utf-8").splitlines()
    labels = {thread["thread_id"]: thread["roles"] for thread in map(json.loads, lines)}
    for row in corpora.read_rows(data / f"zh/sccd.{split}.jsonl"):
        if row["thread_id"] in labels:
            yield row | {"role": labels[row["thread_id"]].get(row["author_id"], Role.BYSTANDER)}
