"""Putting an erased person's alias in place of their id, wherever that is stored or is part of another id."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.database import among
from upstander.core.redaction import Redaction


async def rename_person(connection: AsyncConnection, incident_ids: list[str], old: str, new: str) -> None:
    run, person = connection.execute, t.participants.c.author_id
    targets = func.array_replace(t.episodes.c.targets, old, new)
    await run(update(t.episodes).where(among(t.episodes.c.id, incident_ids)).values(targets=targets))
    cast = update(t.participants).where(among(t.participants.c.incident_id, incident_ids), person == old)
    await run(cast.values(author_id=new, author_name=None))
    for column in (t.evidence.c.author_id, t.evidence.c.aimed_at, t.corrections.c.author_id):
        within = among(column.table.c.incident_id, incident_ids)
        await run(update(column.table).where(within, column == old).values({column: new}))
    decided = select(t.decisions.c.id).where(among(t.decisions.c.incident_id, incident_ids))
    theirs = (t.actions.c.decision_id.in_(decided), t.actions.c.author_id == old)
    await run(
        update(t.appeals)
        .where(t.appeals.c.action_id.in_(select(t.actions.c.id).where(*theirs)))
        .values(text="")
    )
    await run(update(t.actions).where(*theirs).values(author_id=new))


async def rename_typed(
    connection: AsyncConnection, platform: str, typed: Mapping[str, Mapping[str, str]]
) -> None:
    """`typed` has, for each incident, the names that moderators gave as ids, and what replaces each."""
    for incident_id, names in typed.items():
        for old, new in names.items():
            await rename_person(connection, [incident_id], old, new)
        watched = (t.watchlist.c.platform == platform, among(t.watchlist.c.author_id, names))
        await connection.execute(delete(t.watchlist).where(*watched))


async def rename_complaints(
    connection: AsyncConnection, platform: str, author_id: str, redaction: Redaction
) -> None:
    """The ids of users' reports and appeals."""
    acted_here = select(t.actions.c.id).where(t.actions.c.platform == platform)
    for key, mine in (
        (t.user_reports.c.id, t.user_reports.c.platform == platform),
        (t.appeals.c.id, t.appeals.c.action_id.in_(acted_here)),
    ):
        for old in await connection.scalars(
            select(key).where(mine, key.contains(author_id, autoescape=True))
        ):
            await connection.execute(
                update(key.table).where(mine, key == old).values(id=redaction.post_id(old))
            )


async def rename_ids(
    connection: AsyncConnection, platform: str, near: Collection[str], redaction: Redaction
) -> tuple[dict[str, str], dict[str, str]]:
    """Rename these threads and their posts where needed. Returns the new ids of posts, and of threads."""
    run, here = connection.execute, t.posts.c.platform == platform
    incidents = select(t.episodes.c.id).where(t.episodes.c.platform == platform)
    rows = await run(select(t.posts.c.id, t.posts.c.parent_id).where(here, among(t.posts.c.thread_id, near)))
    posts = {old: new for row in rows for old in row if old and (new := redaction.post_id(old)) != old}
    threads = {old: new for old in near if (new := redaction.identifier(old)) != old}
    for old, new in posts.items():
        for column in (
            t.posts.c.id,
            t.posts.c.parent_id,
            t.versions.c.post_id,
            t.user_reports.c.post_id,
            t.evidence.c.quotes,
            t.actions.c.post_id,
        ):
            await run(
                update(column.table)
                .where(column.table.c.platform == platform, column == old)
                .values({column: new})
            )
        for table in (t.participants, t.corrections):
            await run(
                update(table)
                .where(table.c.incident_id.in_(incidents), table.c.post_id == old)
                .values(post_id=new)
            )
    for old, new in threads.items():
        await run(update(t.posts).where(here, t.posts.c.thread_id == old).values(thread_id=new))
        for listed, mine in (
            (t.episodes.c.threads, t.episodes.c.platform == platform),
            (t.tallies.c.threads, t.tallies.c.platform == platform),
            (t.incidents.c.thread_ids, t.incidents.c.id.in_(incidents)),
        ):
            renamed = {listed: func.array_replace(listed, old, new)}
            await run(update(listed.table).where(mine, listed.contains([old])).values(renamed))
    return posts, threads
