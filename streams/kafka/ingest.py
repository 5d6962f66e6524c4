"""Sending posts to Kafka."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

from aiokafka import AIOKafkaProducer

from streams.kafka.cluster import POSTS, Cluster
from upstander.core.post import Post
from upstander.core.record import HISTORY_HEADER

_IN_FLIGHT = 500  # twice this many of the longest posts is about 100 MB


async def ingest(
    cluster: Cluster,
    posts: Iterable[Post],
    count: Callable[[int], None] = lambda _: None,
    *,
    history: bool = True,
) -> None:
    """Send the posts, keyed by thread, and return once the broker has them. `count` hears of each batch."""
    await cluster.create_topics()
    async with cluster.producer() as producer:
        async for batch in _as_available(posts):
            receipts = [await send_post(cluster, producer, post, history=history) for post in batch]
            await asyncio.gather(*receipts)
            count(len(batch))


async def send_post(
    cluster: Cluster, producer: AIOKafkaProducer, post: Post, *, history: bool = False
) -> Awaitable[object]:
    """Queue a post. What this returns is done once the broker has it. The dates of `history` are trusted."""
    key = post.thread_id or post.parent_id or post.id
    value = post.model_dump_json(exclude_defaults=True)
    headers = [(HISTORY_HEADER, b"")] * history
    receipt: Awaitable[object] = await producer.send(
        cluster.topic(POSTS), value.encode(), key.encode(), headers=headers
    )
    return receipt


async def _as_available(posts: Iterable[Post]) -> AsyncIterator[list[Post]]:
    """Reads in a thread, so that a slow pipe's posts go out as they come and Ctrl-C need not wait."""
    ready: queue.Queue[Post | Exception | None] = queue.Queue(_IN_FLIGHT)

    def read() -> None:
        try:
            for post in posts:
                ready.put(post)
            ready.put(None)
        except Exception as error:
            ready.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [ready.get() for _ in range(ready.qsize())]
        yield [item for item in items if isinstance(item, Post)]
        if not items:
            await asyncio.sleep(0.01)
        elif isinstance(items[-1], Exception):
            raise items[-1]
        elif items[-1] is None:
            return
