"""Preparing the services for workers."""

from contextlib import aclosing

from storage.database import Database
from storage.schema import migrate
from streams.cluster import Cluster
from upstander.settings import Settings


async def provision(settings: Settings) -> None:
    async with aclosing(Database(settings.database_address())) as database, database.attempt() as connection:
        await migrate(connection)
    await Cluster(settings).create_topics()
