"""An invented feed, and the ways in which a platform might send it."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from random import Random
from typing import Any

from aiokafka import AIOKafkaProducer

from streams.kafka.cluster import POSTS, Cluster

Row = dict[str, Any]
PRODUCERS: dict[str, dict[str, str]] = {
    "plain": {},
    "keyless": {},
    "transactional": {"transactional_id": "feed"},
    **{codec: {"compression_type": codec} for codec in ("gzip", "snappy", "lz4", "zstd")},
}
# Few texts, so that the stream is what takes the time. Each thread is far from the edge of any rule.
_INSULTS = ["你就是个恶心的傻逼废物", "you are an ugly stupid bitch"]
_REMARKS = ["今天的晚霞真好看", "what time does it start?", "谢谢分享，学到了"]
_START = datetime(2026, 1, 5, tzinfo=UTC)


def invent(size: int, seed: int, hostile_share: float) -> Iterator[Row]:
    """Whole threads up to `size` posts: calm ones, pile-ons, and attacks on one inbox in three threads."""
    random, made = Random(seed), 0
    for n in count():
        kind = random.choice(["pile-on", "inbox"]) if random.random() < hostile_share else "calm"
        rows = _inbox(n, random) if kind == "inbox" else _thread(n, 16 * (kind == "pile-on"), random)
        if made + len(rows) > size:
            rows = list(islice(_thread(n, 0, random), size - made))
        for i, row in enumerate(rows):
            yield row | {
                "platform": f"platform{n % 2}",
                "created_at": _date(seconds=n + i),
            }
        if (made := made + len(rows)) == size:
            return


def awkward() -> list[Row]:
    """Valid posts that are huge, slow to prepare, falsely dated, or sent in the wrong order."""
    rows: list[Row] = []
    for n in range(20):
        threat = {"id": f"race{n}", "thread_id": f"race{n}", "author_id": f"a{n}", "target_id": f"v{n}"}
        versions = [
            threat | {"text": "i will find you and kill you"},
            {"id": f"race{n}", "deleted": True},
            {"id": f"race{n}", "text": "only joking", "edited_at": _START.isoformat()},
        ]
        rows += versions[n % 3 :] + versions[: n % 3]
    huge = {"thread_id": "huge", "target_id": "v", "text": _INSULTS[0] + "abcdefghij" * 1990}
    rows += [huge | {"id": f"huge{n}", "author_id": f"h{n}"} for n in range(60)]
    rows += [{"id": f"run{n}", "text": "你好呀," + mark * 19_990} for n, mark in enumerate("…~@ ")]
    rows += [{"id": f"link{n}", "parent_id": f"link{n - 1}", "text": _REMARKS[1]} for n in range(300, 0, -1)]
    for i, row in enumerate(rows):
        row |= {"platform": "awkward"}
        row |= {} if {"deleted", "edited_at"} & row.keys() else {"created_at": _date(seconds=i)}
    backdated = {"platform": "awkward", "author_id": "b", "target_id": "owner", "text": _INSULTS[1]}
    return rows + [backdated | {"id": f"old{n}", "created_at": _date(days=-15 * n)} for n in range(6)]


def _date(**since_start: int) -> str:
    return (_START + timedelta(**since_start)).isoformat()


def _thread(n: int, attacks: int, random: Random) -> list[Row]:
    texts = [_REMARKS[0], *random.choices(_INSULTS, k=attacks), *random.choices(_REMARKS, k=19 - attacks)]
    return [
        {
            "id": f"{n}-{i}",
            "thread_id": f"{n}-0",
            "parent_id": f"{n}-0",
            "author_id": f"{n}-person{i}",
            "text": text,
        }
        for i, text in enumerate(texts)
    ]


def _inbox(n: int, random: Random) -> list[Row]:
    return [
        {
            "id": f"{n}-{i}",
            "thread_id": f"{n}-{i}",
            "target_id": f"{n}-owner",
            "text": random.choice(_INSULTS),
        }
        for i in range(3)
    ]


async def produce(cluster: Cluster, rows: Sequence[Row], way: str) -> None:
    """A transactional producer sends 200 at a time, and also aborts posts that must never be counted."""
    topic = cluster.topic(POSTS)
    async with AIOKafkaProducer(
        **cluster.client_options(), acks="all", linger_ms=20, **PRODUCERS[way]
    ) as producer:
        for start in range(0, len(rows), 200):
            if way == "transactional":
                await producer.begin_transaction()
                await producer.send_and_wait(
                    topic, json.dumps({"id": f"aborted{start}", "text": "x"}).encode()
                )
                await producer.abort_transaction()
                await producer.begin_transaction()
            receipts = [
                await producer.send(
                    topic,
                    json.dumps(row).encode(),
                    None if way == "keyless" else row.get("thread_id", row["id"]).encode(),
                )
                for row in rows[start : start + 200]
            ]
            await producer.flush()
            for receipt in receipts:
                await receipt
            if way == "transactional":
                await producer.commit_transaction()
