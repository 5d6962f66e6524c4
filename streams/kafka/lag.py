"""What waits in Kafka, read from the broker."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.kafka.cluster import ROLE_REQUESTS, Cluster, KafkaUnavailableError

_PROBE_MS = 500


@dataclass(frozen=True)
class Lag:
    posts: int = 0
    seconds: float = 0.0  # the age of the oldest message that is not handled, a request for roles included


async def read_lag(cluster: Cluster, only: Collection[tuple[str, int]] | None = None) -> Lag:
    """In every topic that workers read, or only in these of their partitions."""
    async with cluster.admin() as admin:
        topics = await admin.describe_topics([*cluster.sources(), cluster.topic(ROLE_REQUESTS)])
    if absent := [topic["topic"] for topic in topics if not topic["partitions"]]:
        raise KafkaUnavailableError(
            f"Kafka has no topic {absent[0]} yet, or does not let us see it. Run `upstander migrate`."
        )
    every = [TopicPartition(topic["topic"], p["partition"]) for topic in topics for p in topic["partitions"]]
    if not (partitions := [partition for partition in every if only is None or partition in only]):
        return Lag()

    # Assigned by hand, it reads the group's offsets without joining the group.
    consumer = AIOKafkaConsumer(
        **cluster.client_options(),
        group_id=cluster.group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        fetch_max_wait_ms=50,
    )
    with cluster.explained():
        try:
            await consumer.start()
            consumer.assign(partitions)
            consumer.pause(*partitions)
            ends = await consumer.end_offsets(partitions)
            starts = {partition: await consumer.position(partition) for partition in partitions}
            # An offset past the end was committed before the log was restored, so all of it will be read.
            if restored := [p for p in partitions if starts[p] > ends[p]]:
                again = await consumer.end_offsets(restored)
                for partition in (p for p in restored if starts[p] > again[p]):
                    await consumer.seek_to_beginning(partition)
                    starts[partition] = await consumer.position(partition)
            lags = {p: await _waiting(consumer, p, ends[p]) for p in partitions if starts[p] < ends[p]}
        finally:
            await consumer.stop()
    return Lag(
        sum(lag.posts for partition, lag in lags.items() if partition.topic in cluster.sources()),
        max((lag.seconds for lag in lags.values()), default=0.0),
    )


async def _waiting(consumer: AIOKafkaConsumer, partition: TopicPartition, end: int) -> Lag:
    """Counted from the next real message: transaction markers take up offsets that no agent will ever see."""
    consumer.resume(partition)
    for _ in range(4):
        if records := (await consumer.getmany(partition, timeout_ms=_PROBE_MS, max_records=1)).get(partition):
            consumer.pause(partition)
            sent = records[0].timestamp / 1000
            return Lag(max(0, end - records[0].offset), max(0.0, time.time() - sent) if sent > 0 else 0.0)
        if await consumer.position(partition) >= end:
            break
    return Lag(max(0, end - await consumer.position(partition)))
