"""Preparing the services for workers."""

from storage.database import visit
from storage.schema import migrate
from streams.cluster import Cluster
from upstander.settings import Settings


async def provision(settings: Settings) -> None:
    async with visit(settings.database_address()) as connection:
        await migrate(connection)
    cluster = Cluster(settings)
    await cluster.create_topics()
    await cluster.enforce_retention()
