"""A worker's periodic chores."""

import asyncio
from datetime import timedelta
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from storage import episodes, outbox, posts, reports
from storage.database import Database

_SECONDS = 60.0


async def keep_house(database: Database, context_age: timedelta) -> None:
    while True:
        await database.transact(_flag_again)
        await database.transact(reports.cool_down)
        while await database.transact(partial(posts.expire, age=context_age)) == posts.EXPIRY_BATCH:
            pass
        await asyncio.sleep(_SECONDS)


async def _flag_again(connection: AsyncConnection) -> None:
    """Kafka may have expired or lost a request for roles, and Postgres knows which are still owed."""
    await outbox.flag(connection, [episode.id for episode in await episodes.unreported(connection)])
