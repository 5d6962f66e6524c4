"""Publishing the outbox to Kafka, at least once and in order."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from aiokafka import AIOKafkaProducer
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import Database
from storage.metrics import measurements
from storage.pipeline import outbox
from streams.kafka.cluster import Cluster, KafkaUnavailableError
from upstander.core.incident import Alert
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
_IDLE_SECONDS, _RETRY_SECONDS = 0.2, 2.0


async def publish_for_ever(
    database: Database, cluster: Cluster, settings: Settings, committed: asyncio.Event
) -> None:
    """`committed` is set when this worker may have added a message. Others' are found by looking."""
    while True:
        try:
            async with cluster.producer() as producer:
                while True:
                    publish = partial(_publish, cluster=cluster, producer=producer, settings=settings)
                    committed.clear()
                    if not await database.run_with_retry(publish):
                        with suppress(TimeoutError):
                            await asyncio.wait_for(committed.wait(), _IDLE_SECONDS)
        except KafkaUnavailableError as error:
            log.warning("Alerts are waiting in Postgres. %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def _publish(
    connection: AsyncConnection, cluster: Cluster, producer: AIOKafkaProducer, settings: Settings
) -> int:
    messages = await outbox.take(connection)
    with cluster.explained():
        await asyncio.gather(
            *[
                await producer.send(cluster.topic(m.channel), _value(m, settings), m.key.encode())
                for m in messages
            ]
        )
    now = datetime.now(UTC)
    delays = [(now - message.caused_at).total_seconds() for message in messages if message.caused_at]
    await measurements.observe(connection, measurements.ALERT_SECONDS, delays)
    return len(messages)


def _value(message: outbox.Message, settings: Settings) -> bytes:
    if message.channel != outbox.ALERTS:
        return message.value
    return (
        Alert.model_validate_json(message.value)
        .linked(settings.known_console_address())
        .model_dump_json()
        .encode()
    )
