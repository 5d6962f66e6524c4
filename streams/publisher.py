"""Publishing the outbox to Kafka, at least once and in order."""

import asyncio
import logging
from functools import partial

from aiokafka import AIOKafkaProducer
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import outbox
from storage.database import Database
from streams.cluster import Cluster, KafkaUnavailableError

log = logging.getLogger(__name__)
_IDLE_SECONDS, _RETRY_SECONDS = 0.2, 2.0


async def publish_for_ever(database: Database, cluster: Cluster) -> None:
    while True:
        try:
            async with cluster.producer() as producer:
                while True:
                    if not await database.transact(partial(_publish, cluster=cluster, producer=producer)):
                        await asyncio.sleep(_IDLE_SECONDS)
        except KafkaUnavailableError as error:
            log.warning("Alerts are waiting in Postgres. %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _publish(connection: AsyncConnection, cluster: Cluster, producer: AIOKafkaProducer) -> int:
    messages = await outbox.take(connection)
    with cluster.explained():
        await asyncio.gather(
            *[await producer.send(cluster.topic(m.channel), m.value, m.key.encode()) for m in messages]
        )
    return len(messages)
