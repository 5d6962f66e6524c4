"""Storing and finding posts."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import timedelta

from sqlalchemy import ColumnElement, case, exists, func, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import evidence, posts
from upstander.episode import SIDE_POSTS, Episode
from upstander.post import Post, ScoredPost

_FIELDS = [field.name for field in fields(ScoredPost)]
EXPIRY_BATCH = 2000


async def unseen(connection: AsyncConnection, batch: Sequence[Post]) -> list[bool]:
    """For each post, whether it differs from the stored one. Replays need no scoring."""
    versions = select(posts.c.platform, posts.c.id, posts.c.text, posts.c.edited_at, posts.c.deleted).where(
        among(posts.c.platform, {post.platform for post in batch}),
        among(posts.c.id, {post.id for post in batch}),
    )
    stored = set(map(tuple, await connection.execute(versions)))
    return [(post.platform, post.id, post.text, post.edited_at, post.deleted) not in stored for post in batch]


async def around(
    connection: AsyncConnection, platform: str, batch: Sequence[ScoredPost]
) -> dict[str, ScoredPost]:
    """What filing a batch needs: its stored versions, its parents, and the replies that came before it."""
    ids = {post.id for post in batch}
    parents = {post.parent_id for post in batch if post.parent_id}
    known = await _find(connection, platform, among(posts.c.id, ids | parents))
    new = ids - {post.id for post in known}
    waiting = {post.id for post in batch if post.id in new and post.thread_id != post.id}
    early = await _find(
        connection, platform, among(posts.c.parent_id, new) | among(posts.c.thread_id, waiting)
    )
    return {post.id: post for post in (*early, *known)}


async def context(connection: AsyncConnection, episode: Episode) -> list[ScoredPost]:
    """The posts that an episode's report reads, oldest first."""
    sent = (
        select(posts.c.thread_id)
        .where(posts.c.platform == episode.platform, among(posts.c.target_id, episode.targets))
        .where(posts.c.created_at.between(*episode.aftermath()))
        .order_by(posts.c.created_at.desc(), posts.c.arrival.desc())
        .limit(SIDE_POSTS)
    )
    threads = episode.threads | set(await connection.scalars(sent))
    found = await _find(connection, episode.platform, among(posts.c.thread_id, threads))
    return sorted(found, key=lambda post: post.created_at)


async def save(connection: AsyncConnection, changed: Collection[ScoredPost]) -> None:
    if changed:
        statement = insert(posts)
        revised = {name: statement.excluded[name] for name in _FIELDS} | {"context_since": func.now()}
        await connection.execute(
            statement.on_conflict_do_update(index_elements=["platform", "id"], set_=revised),
            [{name: getattr(post, name) for name in _FIELDS} for post in changed],
        )


async def expire(connection: AsyncConnection, age: timedelta) -> int:
    """Erase the text and names of old posts that are neither flagged nor evidence. Returns how many were due.

    The rest of each row stays, so that a post sent again later is still counted once.
    """
    due = (
        select(posts.c.platform, posts.c.id)
        .where(posts.c.context_since < func.now() - age)
        .limit(EXPIRY_BATCH)
        .with_for_update(skip_locked=True, key_share=True)
    )
    kept = posts.c.flagged.is_(True) | exists().where(
        evidence.c.platform == posts.c.platform, evidence.c.post_id == posts.c.id
    )
    result = await connection.execute(
        update(posts)
        .where(tuple_(posts.c.platform, posts.c.id).in_(due))
        .values(
            text=case((kept, posts.c.text), else_=""),
            author_name=case((kept, posts.c.author_name)),
            context_since=None,
        )
    )
    return result.rowcount


async def _find(
    connection: AsyncConnection, platform: str, condition: ColumnElement[bool]
) -> list[ScoredPost]:
    query = select(*(posts.c[name] for name in _FIELDS)).where(posts.c.platform == platform, condition)
    return [ScoredPost(*row) for row in await connection.execute(query.order_by(posts.c.arrival))]
