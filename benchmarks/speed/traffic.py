"""Posts from the corpora, as Kafka messages."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from detectors.research.corpora import Row, read_rows
from upstander.core.post import Post

ORDINARY, WORST, ENGLISH = "zh/ordinary.test.jsonl", "zh/sccd.test.jsonl", "en/askfm.test.jsonl"
BULK = "zh/ordinary.train.jsonl.gz"  # far longer, but the models have learnt from it
Message = tuple[bytes, bytes]  # a key and a value
INCIDENT_MAKER = "我知道你家在哪，今晚就去弄死你"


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
        "text": INCIDENT_MAKER,
        "author_id": name,
        "target_id": f"to-{name}",
    }


def in_threads(rows: Sequence[Row], length: int, *, incidents: int = 1, name: str = "thread") -> list[Row]:
    """The same texts and authors in threads of one length. One thread in `incidents` opens with a threat."""
    dealt = []
    for position, row in enumerate(rows):
        thread = f"{name}-{position // length}"
        harmless = {} if incidents and not position // length % incidents else {"text": "今天天气真好"}
        comment = {"id": f"{name}-post-{position}", "text": row["text"], "author_id": row.get("author_id")}
        dealt.append(
            comment | {"thread_id": thread, "parent_id": thread}
            if position % length
            else threat(thread) | harmless
        )
    return dealt
