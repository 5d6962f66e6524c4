"""How many posts wait in Kafka, read from the broker."""

from collections.abc import Collection

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.kafka.cluster import Cluster, KafkaUnavailableError

_PROBE_MS = 500


async def waiting_posts(cluster: Cluster, only: Collection[tuple[str, int]] | None = None) -> int:
    """In every topic that posts are read from, or only in these of their partitions."""
    async with cluster.admin() as admin:
        topics = await admin.describe_topics(cluster.sources())
    if absent := [topic["topic"] for topic in topics if not topic["partitions"]]:
        raise KafkaUnavailableError(f"Kafka has no topic {absent[0]} yet. Run `upstander migrate`.")
    every = [TopicPartition(topic["topic"], p["partition"]) for topic in topics for p in topic["partitions"]]
    if not (partitions := [partition for partition in every if only is None or partition in only]):
        return 0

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
            starts = {partition: await consumer.position(partition) for partition in partitions}
            ends = await consumer.end_offsets(partitions)
            return sum([await _waiting(consumer, p, ends[p]) for p in partitions if starts[p] < ends[p]])
        finally:
            await consumer.stop()


async def _waiting(consumer: AIOKafkaConsumer, partition: TopicPartition, end: int) -> int:
    """Counted from the next real message: transaction markers take up offsets that no agent will ever see."""
    consumer.resume(partition)
    for _ in range(4):
        if records := (await consumer.getmany(partition, timeout_ms=_PROBE_MS, max_records=1)).get(partition):
            return max(0, int(end - records[0].offset))
        if await consumer.position(partition) >= end:
            break
    return max(0, int(end - await consumer.position(partition)))
