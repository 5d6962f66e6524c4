"""How many posts wait in Kafka, read from the broker."""

from collections.abc import Collection

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.cluster import POSTS, Cluster, KafkaUnavailableError

_PROBE_MS = 500


async def waiting_posts(cluster: Cluster, only: Collection[int] | None = None) -> int:
    """In all partitions, or in those with these numbers."""
    topic = cluster.topic(POSTS)
    async with cluster.admin() as admin:
        [description] = await admin.describe_topics([topic])
        partitions = [
            TopicPartition(topic, partition["partition"]) for partition in description["partitions"]
        ]
    if not partitions:
        raise KafkaUnavailableError(f"Kafka has no topic {topic} yet. Run `upstander migrate`.")

    if not (partitions := [p for p in partitions if only is None or p.partition in only]):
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
