"""Posts from the corpora, as Kafka messages."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from detectors.research.corpora import Row, read_rows
from upstander.core.post import Post

ORDINARY, WORST, ENGLISH = "zh/ordinary.train.jsonl.gz", "zh/sccd.test.jsonl", "en/askfm.test.jsonl"
Message = tuple[bytes, bytes]  # a key and a value
_INCIDENT_MAKER = "我知道你家在哪，今晚就去弄死你"


@cache
def corpus(data: Path, name: str) -> list[Row]:
    return read_rows(data / name)


def messages(rows: Sequence[Row]) -> list[Message]:
    posts = ({name: row[name] for name in Post.model_fields if name in row} for row in rows)
    return [(post.get("thread_id", post["id"]).encode(), json.dumps(post).encode()) for post in posts]


def threat(name: str) -> Row:
    """A post that opens an incident by itself."""
    return {
        "id": name,
        "thread_id": name,
        "text": _INCIDENT_MAKER,
        "author_id": name,
        "target_id": f"to-{name}",
    }


def as_incidents(rows: Sequence[Row], length: int) -> list[Row]:
    """The same texts and authors in threads of one length, each an incident from its first post."""
    dealt = []
    for position, row in enumerate(rows):
        thread = f"thread-{position // length}"
        comment = {name: row.get(name) for name in ("id", "text", "author_id")}
        dealt.append(
            comment | {"thread_id": thread, "parent_id": thread} if position % length else threat(thread)
        )
    return dealt
