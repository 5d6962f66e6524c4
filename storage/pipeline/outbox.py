"""Messages that are written in the transaction that caused them, and published afterwards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, func, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among, lock
from storage.pipeline.episodes import UNASSESSED
from storage.tables import episodes, incidents, outbox
from upstander.core.assessment import CHAPTER_POSTS

ROLE_REQUESTS, ALERTS = "flagged", "alerts"
_WAIT_PER_POST, _LONGEST_WAIT = timedelta(milliseconds=2), timedelta(seconds=1)
_ENOUGH_NEW = 0.25
BATCH = {ROLE_REQUESTS: 200, ALERTS: 50}
_FIRST_DUE = (
    select(outbox.c.id)
    .where(outbox.c.channel == bindparam("channel"), outbox.c.due_at <= func.now())
    .order_by(outbox.c.id)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
)
_TAKE = delete(outbox).where(outbox.c.id.in_(_FIRST_DUE)).returning(outbox)
# Updating locks a waiting message, so it cannot go out before this transaction's posts are visible.
_REQUEST = insert(outbox).on_conflict_do_update(
    index_elements=["key"],
    index_where=text("channel = 'flagged'"),
    set_={"due_at": func.least(outbox.c.due_at, insert(outbox).excluded.due_at)},
)


@dataclass(frozen=True)
class Message:
    id: int
    channel: str
    key: str
    value: bytes
    due_at: datetime
    caused_at: datetime | None


async def request_roles(connection: AsyncConnection, episode_ids: Collection[str]) -> None:
    """Ask the roles agent to read those of these episodes that need it. Requests for one share a message.

    A candidate that is being opened just now still needs it, because its assessment is not yet stored.
    """
    if not episode_ids:
        return
    rows = await connection.execute(
        select(episodes.c.id, incidents.c.size, episodes.c.revision - incidents.c.revision, func.now())
        .outerjoin(incidents)
        .where(among(episodes.c.id, episode_ids), UNASSESSED)
        .order_by(episodes.c.id)
    )
    requests = [
        {"channel": ROLE_REQUESTS, "key": i, "value": i.encode(), "due_at": now + _wait(size or 0, new or 0)}
        for i, size, new, now in rows
    ]
    if requests:
        await connection.execute(_REQUEST, requests)


def _wait(size: int, new: int) -> timedelta:
    """An assessment reads a whole chapter, so it waits for posts to share it, unless enough have come."""
    enough = new >= _ENOUGH_NEW * min(size, CHAPTER_POSTS)
    return timedelta() if enough else min(size * _WAIT_PER_POST, _LONGEST_WAIT)


async def lock_channel(connection: AsyncConnection, channel: str) -> None:
    """One publisher at a time keeps each incident's alerts in order."""
    await lock(connection, f"outbox {channel}")


async def take(connection: AsyncConnection, channel: str) -> Sequence[Message]:
    """Remove the oldest due messages. Commit only once they are published: a rollback puts them back."""
    await lock_channel(connection, channel)
    rows = await connection.execute(_TAKE, {"channel": channel, "most": BATCH[channel]})
    return sorted((Message(**row._asdict()) for row in rows), key=lambda message: message.id)


async def longest_wait(connection: AsyncConnection) -> float:
    """The seconds for which the oldest message has been due."""
    waited = func.date_part("epoch", func.now() - func.min(outbox.c.due_at))
    return max(0.0, await connection.scalar(select(waited)) or 0.0)
