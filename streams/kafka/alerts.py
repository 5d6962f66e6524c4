"""Following the alerts topic."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer
from pydantic import ValidationError

from storage.pipeline.outbox import ALERTS
from streams.kafka.cluster import Cluster
from upstander.core.incident import Alert


@asynccontextmanager
async def new_alerts(cluster: Cluster) -> AsyncIterator[AsyncIterator[Alert]]:
    """The alerts published from now on."""
    consumer = AIOKafkaConsumer(cluster.topic(ALERTS), **cluster.client_options())

    async def follow() -> AsyncIterator[Alert]:
        async for message in consumer:
            with suppress(ValidationError):  # somebody else's message is no reason to stop watching
                yield Alert.model_validate_json(message.value or b"")

    with cluster.explained():
        try:
            await consumer.start()
            await consumer.seek_to_end()
            yield follow()
        finally:
            await consumer.stop()
