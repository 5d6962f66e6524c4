"""Publishing the outbox to Kafka, at least once and in order."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from aiokafka import AIOKafkaProducer
from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import Database
from storage.metrics import measurements
from storage.pipeline import dead_letters, outbox
from streams.kafka.cluster import Cluster, KafkaRefusalError, KafkaUnavailableError
from upstander.core.incident import Alert
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
_IDLE_SECONDS, _RETRY_SECONDS = 0.15, 2.0
_GATHERING_SECONDS = 0.05  # so that under load, messages share a transaction


async def publish_for_ever(
    database: Database, cluster: Cluster, settings: Settings, channel: str, committed: asyncio.Event
) -> None:
    """Each channel has a publisher of its own, so that alerts which wait hold up no incident.

    `committed` is set when this worker may have added a message. Others' are found by looking.
    """
    while True:
        try:
            async with cluster.producer() as producer:
                publish = _Publisher(cluster, producer, settings, channel).publish
                while True:
                    committed.clear()
                    if await database.run_with_retry(publish) < outbox.BATCH[channel]:
                        await asyncio.sleep(_GATHERING_SECONDS)
                        with suppress(TimeoutError):
                            await asyncio.wait_for(committed.wait(), _IDLE_SECONDS)
        except KafkaUnavailableError as error:
            log.warning("Messages for %s are waiting in Postgres. %s", cluster.topic(channel), error)
            await asyncio.sleep(_RETRY_SECONDS)


@dataclass(frozen=True)
class _Publisher:
    cluster: Cluster
    producer: AIOKafkaProducer
    settings: Settings
    channel: str

    async def publish(self, connection: AsyncConnection) -> int:
        messages = await outbox.take(connection, self.channel)
        try:
            await self._send(messages)
        except (KafkaRefusalError, ValidationError):
            for message in messages:  # Kafka refuses a whole batch, perhaps only for its size
                try:
                    await self._send([message])
                except (KafkaRefusalError, ValidationError) as error:
                    cause = str(error) if isinstance(error, KafkaRefusalError) else "It is not a valid alert."
                    log.error("A message about incident %s is now a dead letter. %s", message.key, cause)
                    await dead_letters.add_unsent(connection, message, cause)
        now = datetime.now(UTC)
        delays = [(now - message.caused_at).total_seconds() for message in messages if message.caused_at]
        await measurements.observe(connection, measurements.ALERT_SECONDS, delays)
        return len(messages)

    async def _send(self, messages: Sequence[outbox.Message]) -> None:
        topic, values = self.cluster.topic(self.channel), [*map(self._value, messages)]
        with self.cluster.explained():
            receipts = [
                await self.producer.send(topic, value, message.key.encode())
                for message, value in zip(messages, values, strict=True)
            ]
            for result in await asyncio.gather(*receipts, return_exceptions=True):
                if isinstance(result, Exception):
                    raise result

    def _value(self, message: outbox.Message) -> bytes:
        if self.channel != outbox.ALERTS:
            return message.value
        return (
            Alert.model_validate_json(message.value).linked(self.settings.known_console_address()).encoded()
        )
