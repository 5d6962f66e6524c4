"""Remembering that a moderator was refused for unread posts, so that a newer version alone does not do."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import case, delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import Database
from storage.review.incidents import merged_ids
from storage.tables import unread
from upstander.core.access import Actor
from upstander.core.errors import StaleError


class UnreadError(StaleError):
    """The posts that came after `version` must be read first."""

    def __init__(self, incident_id: str, version: int) -> None:
        super().__init__("There are new posts that would open an incident. Read them first.")
        self.incident_id, self.version = incident_id, version


@asynccontextmanager
async def remembering(database: Database, actor: Actor) -> AsyncIterator[AsyncConnection]:
    """A transaction. If it is refused for unread posts, a second one records that."""
    try:
        async with database.transaction() as connection:
            yield connection
    except UnreadError as refusal:
        mark = {
            "incident_id": refusal.incident_id,
            "account_id": actor.account.id,
            "version": refusal.version,
        }
        async with database.transaction() as connection:
            await connection.execute(insert(unread).values(mark).on_conflict_do_nothing())
        raise


async def since(connection: AsyncConnection, actor: Actor, incident_id: str) -> int | None:
    """The version after which they have posts to read, if they were refused. After a merge, that is all."""
    version = case((unread.c.incident_id == incident_id, unread.c.version), else_=0)
    found: int | None = await connection.scalar(
        select(func.min(version)).where(
            unread.c.account_id == actor.account.id, unread.c.incident_id.in_(merged_ids(incident_id))
        )
    )
    return found


async def read_up_to(
    connection: AsyncConnection, actor: Actor, incident_id: str, version: int, claimed: int | None
) -> int:
    """How far they have read. After a refusal, only what they have `claimed` goes beyond it."""
    read = await since(connection, actor, incident_id) if claimed is None else claimed
    return version if read is None else min(version, read)


async def forget(connection: AsyncConnection, incident_id: str) -> None:
    """For when somebody has read the posts and decided."""
    await connection.execute(delete(unread).where(unread.c.incident_id.in_(merged_ids(incident_id))))
