"""One producer for all of a server's requests."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from aiokafka import AIOKafkaProducer

from streams.kafka.cluster import Cluster, KafkaUnavailableError
from streams.kafka.ingest import send_post
from upstander.core.post import Post
from upstander.core.settings import Settings


class Sender:
    """It connects at the first post, and again after a failure, since the broker may have moved."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._starting: asyncio.Task[tuple[AIOKafkaProducer, AsyncExitStack]] | None = None

    async def send(self, posts: Sequence[Post]) -> None:
        """Returns once the broker has them all."""
        if not posts:
            return
        self._settings.require_room()
        cluster = Cluster(self._settings)
        starting = self._starting = self._starting or asyncio.create_task(_start(cluster))
        try:
            producer, _ = await asyncio.shield(starting)
            with cluster.explained():
                await asyncio.gather(*[await send_post(cluster, producer, post) for post in posts])
        except KafkaUnavailableError:
            if self._starting is starting:
                await self.aclose()
            raise

    async def aclose(self) -> None:
        starting, self._starting = self._starting, None
        if starting:
            with suppress(KafkaUnavailableError):
                await (await starting)[1].aclose()


async def _start(cluster: Cluster) -> tuple[AIOKafkaProducer, AsyncExitStack]:
    stack = AsyncExitStack()
    return await stack.enter_async_context(cluster.producer()), stack
