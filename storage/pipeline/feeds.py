"""Each live feed's cursor, state and totals."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import case, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import feeds, posts
from upstander.core.errors import ConflictError, NotFoundError

State = Literal["following", "retrying", "stopped", "down"]
TOTALS = {
    "sent": "Posts, edits and deletions that Kafka took, with any repeats",
    "skipped": "Posts left out by --language or --protect",
    "rejected": "Messages that could not be read",
    "retries": "Times that the source failed and was tried again",
    "gaps": "Breaks in which posts may have been lost",
    "gap_seconds": "How long those breaks were, where that is known",
    "offline_seconds": "Time whose edits and deletions Mastodon could not give again",
}
GAUGES = {
    "silent_seconds": "Since the source was last heard and its posts reached Kafka",
    "behind_seconds": "The age of Jetstream's latest event when Kafka took it",
}
PULSE_SECONDS = 10.0  # a follower with nothing to send still saves this often
_DOWN_SECONDS = 3 * PULSE_SECONDS


@dataclass(frozen=True)
class Checkpoint:
    """What has happened since the last one."""

    state: State
    cursor: Mapping[str, Any] | None  # None if it has not moved
    added: Mapping[str, float]  # to TOTALS
    heard: bool = False  # the source gave something, if only a sign of life
    behind_seconds: float = 0


async def claim(connection: AsyncConnection, name: str, follower: str) -> dict[str, Any]:
    """Take the feed from any earlier follower, alive or not, and return its cursor."""
    taken = {"follower": follower, "state": "following", "saved_at": func.now()}
    # Only a feed that was stopped on purpose starts afresh. One that keeps crashing stays silent.
    heard_at = case((feeds.c.state == "stopped", func.now()), else_=feeds.c.heard_at)
    statement = insert(feeds).values(name=name, **taken)
    statement = statement.on_conflict_do_update(index_elements=["name"], set_=taken | {"heard_at": heard_at})
    return dict((await connection.execute(statement.returning(feeds.c.cursor))).scalar_one())


async def save(connection: AsyncConnection, name: str, follower: str, checkpoint: Checkpoint) -> None:
    values: dict[str, Any] = {total: feeds.c[total] + more for total, more in checkpoint.added.items()}
    values |= {"state": checkpoint.state, "saved_at": func.now()}
    if checkpoint.cursor is not None:
        values["cursor"] = checkpoint.cursor
    if checkpoint.heard:
        values |= {"heard_at": func.now(), "behind_seconds": checkpoint.behind_seconds}
    ours = (feeds.c.name == name) & (feeds.c.follower == follower)
    if not (await connection.execute(update(feeds).where(ours).values(values))).rowcount:
        raise ConflictError(
            "The feed %(name)s was forgotten, or another follower has taken it over. "
            "To run two, give each its own --name.",
            name=name,
        )


async def forget(connection: AsyncConnection, name: str) -> None:
    if not (await connection.execute(delete(feeds).where(feeds.c.name == name))).rowcount:
        raise NotFoundError("There is no feed %(name)s. `upstander status` lists them.", name=name)


async def read_all(connection: AsyncConnection) -> list[dict[str, Any]]:
    """Each feed as `status` and the metrics show it. One whose follower was killed soon reads `down`."""
    unsaved = func.date_part("epoch", func.now() - feeds.c.saved_at)
    state = case(((feeds.c.state != "stopped") & (unsaved > _DOWN_SECONDS), "down"), else_=feeds.c.state)
    query = select(
        feeds.c.name,
        state.label("state"),
        func.date_part("epoch", func.now() - feeds.c.heard_at).label("silent_seconds"),
        *feeds.c["behind_seconds", *TOTALS],
    ).order_by(feeds.c.name)
    return [
        {name: round(value) if isinstance(value, float) else value for name, value in row.items()}
        for row in (await connection.execute(query)).mappings()
    ]


async def stored_posts(
    connection: AsyncConnection, keys: Collection[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Those of these (platform, id) pairs that are stored posts."""
    query = select(posts.c.platform, posts.c.id).where(
        among(posts.c.platform, {platform for platform, _ in keys}),
        among(posts.c.id, {post_id for _, post_id in keys}),
    )
    return {(row.platform, row.id) for row in await connection.execute(query)} & set(keys)
