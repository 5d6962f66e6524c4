"""Totals and lag across Kafka and Postgres, and the state of each live feed."""

from typing import Any

from storage.metrics.counts import totals
from storage.pipeline import feeds
from storage.schema import current
from streams.kafka.cluster import Cluster
from streams.kafka.lag import read_lag
from upstander.core.settings import Settings


async def read_status(settings: Settings) -> dict[str, int]:
    settings.require_room()
    # Kafka first. Work moves from there to Postgres, so this order can count it twice but never miss it.
    waiting = (await read_lag(Cluster(settings))).posts
    async with current(settings.database_address()) as connection:
        counts = await totals(connection)
    return counts | {"lag": counts["lag"] + waiting}


async def read_feeds(settings: Settings) -> list[dict[str, Any]]:
    async with current(settings.database_address()) as connection:
        return await feeds.read_all(connection)
