"""Preparing the services for workers."""

from storage.database import connect_once
from storage.schema import migrate
from streams.kafka.cluster import Cluster
from upstander.core.settings import Settings


async def provision(settings: Settings) -> None:
    async with connect_once(settings.database_address()) as connection:
        await migrate(connection)
    cluster = Cluster(settings)
    await cluster.create_topics()
    await cluster.enforce_retention()
