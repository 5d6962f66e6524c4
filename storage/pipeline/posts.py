"""Storing and finding posts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import insert_all
from storage.database import among, lock
from storage.tables import evidence, posts, versions
from upstander.core.episode import SIDE_POSTS, Episode
from upstander.core.post import Post, ScoredPost
from upstander.core.redaction import ERASED

_FIELDS = [field.name for field in fields(ScoredPost)]
_BY_INDEX = {"enable_seqscan": "off", "jit": "off", "max_parallel_workers_per_gather": "0"}


async def lock_platform(connection: AsyncConnection, platform: str) -> None:
    """Whoever changes a platform's posts, tallies or episodes takes this first."""
    await lock(connection, f"platform {platform}")


async def unseen(connection: AsyncConnection, batch: Sequence[Post]) -> list[bool]:
    """For each post, whether it differs from the stored one. Replays need no scoring."""
    rows = await connection.execute(
        select(
            posts.c.platform, posts.c.id, posts.c.text, posts.c.edited_at, posts.c.deleted, posts.c.erased
        ).where(
            among(posts.c.platform, {post.platform for post in batch}),
            among(posts.c.id, {post.id for post in batch}),
        )
    )
    stored = {(row.platform, row.id): row for row in rows}

    def is_seen(post: Post) -> bool:
        if (row := stored.get((post.platform, post.id))) is None:
            return False
        same_text = row.text == post.text or ERASED in row.text
        return bool(
            row.erased or (same_text and (row.edited_at, row.deleted) == (post.edited_at, post.deleted))
        )

    return [not is_seen(post) for post in batch]


async def around(
    connection: AsyncConnection, platform: str, batch: Sequence[ScoredPost]
) -> dict[str, ScoredPost]:
    """What filing a batch needs: its stored versions, its parents, and the replies that came before it."""
    # Postgres expects each new id to have as many replies as an average post does, and would plan, compile
    # and share out a scan of the whole table. These hold until the transaction ends.
    await connection.execute(
        select(*(func.set_config(name, value, True) for name, value in _BY_INDEX.items()))
    )
    ids = {post.id for post in batch}
    parents = {post.parent_id for post in batch if post.parent_id}
    known = await _find(connection, platform, among(posts.c.id, ids | parents))
    new = ids - {post.id for post in known}
    waiting = {post.id for post in batch if post.id in new and post.thread_id != post.id}
    early = await _find(
        connection, platform, among(posts.c.parent_id, new) | among(posts.c.thread_id, waiting)
    )
    return {post.id: post for post in (*early, *known)}


async def by_id(connection: AsyncConnection, platform: str, ids: Collection[str]) -> list[ScoredPost]:
    return await _find(connection, platform, among(posts.c.id, ids))


async def context(connection: AsyncConnection, episode: Episode) -> list[ScoredPost]:
    """The posts that an episode's assessment reads, oldest first."""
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


async def in_evidence(
    connection: AsyncConnection, incident_id: str
) -> tuple[list[ScoredPost], dict[str, bool]]:
    """An incident's posts as they arrived, and the flags that moderators have corrected."""
    query = select(*(posts.c[name] for name in _FIELDS), evidence.c.abusive).join(evidence)
    rows = (
        await connection.execute(query.where(evidence.c.incident_id == incident_id).order_by(posts.c.arrival))
    ).all()
    return [ScoredPost(*row[:-1]) for row in rows], {
        row.id: row.abusive for row in rows if row.abusive is not None
    }


async def save(connection: AsyncConnection, changed: Collection[ScoredPost]) -> None:
    if changed:
        statement = insert_all(posts, _FIELDS, changed)
        revised = {name: statement.excluded[name] for name in _FIELDS} | {"context_since": func.now()}
        await connection.execute(
            statement.on_conflict_do_update(index_elements=["platform", "id"], set_=revised)
        )


async def keep_versions(
    connection: AsyncConnection, seen: Iterable[ScoredPost], filed: Mapping[str, ScoredPost]
) -> None:
    """Of a flagged or distress post, also keep the versions that do not stand: each is evidence."""
    rows = [
        {"platform": post.platform, "post_id": post.id, "written_at": post.edited_at or standing.created_at}
        | {"text": post.text, "score": post.score, "flagged": post.flagged}
        for post in seen
        if ((standing := filed[post.id]).flagged or standing.distress)
        and standing.text
        and post.text
        and post.edited_at != standing.edited_at
    ]
    if rows:
        await connection.execute(insert(versions).on_conflict_do_nothing(), rows)


async def _find(
    connection: AsyncConnection, platform: str, condition: ColumnElement[bool]
) -> list[ScoredPost]:
    query = select(*(posts.c[name] for name in _FIELDS)).where(posts.c.platform == platform, condition)
    return [ScoredPost(*row) for row in await connection.execute(query.order_by(posts.c.arrival))]
