"""Forgetting what has had its time. Each step does a bounded share, and says whether more is due."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, case, delete, exists, func, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.accounts import audit
from storage.database import among
from storage.pipeline.episodes import UNASSESSED
from storage.pipeline.posts import lock_platform
from storage.pipeline.user_reports import READY
from storage.review.incidents import OPENED, family
from upstander.core.review import CLOSED

BATCH = 2000
DELIVERY_LOG_LIFE = timedelta(days=30)
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_IS_EVIDENCE = exists().where(
    t.evidence.c.platform == t.posts.c.platform, t.evidence.c.post_id == t.posts.c.id
)


async def expire_context(connection: AsyncConnection, age: timedelta) -> bool:
    return await _expire_posts(
        connection,
        t.posts.c.context_since,
        age,
        t.posts.c.flagged.is_(True) | t.posts.c.distress | _IS_EVIDENCE,
    )


async def expire_flagged(connection: AsyncConnection, age: timedelta) -> bool:
    return await _expire_posts(connection, t.posts.c.kept_since, age, _IS_EVIDENCE)


async def _expire_posts(
    connection: AsyncConnection, since: ColumnElement[datetime], age: timedelta, kept: ColumnElement[bool]
) -> bool:
    """Posts lose their text and names. The rest of each row stays, so one that is sent again counts once."""
    key = (t.posts.c.platform, t.posts.c.id)
    due = (
        select(*key)
        .where(since < func.now() - age)
        .limit(BATCH)
        .with_for_update(skip_locked=True, key_share=True)
    )
    result = await connection.execute(
        update(t.posts)
        .where(tuple_(*key).in_(due))
        .values(
            text=case((kept, t.posts.c.text), else_=""),
            words=case((kept, t.posts.c.words), else_=t.posts.c.words[1:0]),
            author_name=case((kept, t.posts.c.author_name)),
            context_since=None,
            kept_since=case((kept, func.now())),
        )
        .returning(*key, t.posts.c.edited & t.posts.c.kept_since.is_(None))
    )
    rows = result.all()
    if edited := [(platform, post_id) for platform, post_id, has_versions in rows if has_versions]:
        await connection.execute(
            delete(t.versions).where(tuple_(t.versions.c.platform, t.versions.c.post_id).in_(edited))
        )
    return len(rows) == BATCH


async def expire_incident(connection: AsyncConnection, age: timedelta) -> bool:
    """Delete one incident that was confirmed or dismissed that long ago. One that waits is never deleted."""
    changed_at = func.coalesce(t.decisions.c.undone_at, t.decisions.c.at)
    recent = exists().where(t.decisions.c.incident_id == t.incidents.c.id, changed_at >= func.now() - age)
    due = (
        select(t.incidents.c.id, t.episodes.c.platform)
        .join(t.episodes)
        .where(
            t.incidents.c.opened_at < func.now() - age, t.incidents.c.status.in_(CLOSED), ~UNASSESSED, ~recent
        )
    )
    if (found := (await connection.execute(due.limit(1))).first()) is None:
        return False
    await lock_platform(connection, found.platform)
    if not (
        await connection.execute(due.where(t.incidents.c.id == found.id).with_for_update(of=t.incidents))
    ).first():
        return True  # fresh abuse, or another worker, came first

    ids = list(await connection.scalars(family(found.id)))
    released = await connection.scalars(
        delete(t.evidence).where(among(t.evidence.c.incident_id, ids)).returning(t.evidence.c.post_id)
    )
    freed = list(released)
    await connection.execute(
        update(t.posts)
        .where(t.posts.c.platform == found.platform, among(t.posts.c.id, freed))
        .values(kept_since=_LONG_AGO)
    )
    await connection.execute(
        delete(t.user_reports).where(
            t.user_reports.c.platform == found.platform,
            among(t.user_reports.c.post_id, freed),
            t.user_reports.c.filed,
        )
    )
    made = select(t.decisions.c.id).where(among(t.decisions.c.incident_id, ids))
    await connection.execute(delete(t.findings).where(t.findings.c.decision_id.in_(made)))
    for table in (t.decisions, t.notes, t.corrections, t.passages, t.participants, t.deliveries):
        await connection.execute(delete(table).where(among(table.c.incident_id, ids)))
    for table in (t.incidents, t.episodes):
        await connection.execute(delete(table).where(among(table.c.id, ids)))
    await audit.record(connection, None, "incident.expired", found.id)
    return True


async def expire_candidates(connection: AsyncConnection, age: timedelta) -> bool:
    """Delete episodes that never opened, once no new post could join them.

    Both the last hostile post and the last assessment must be that old, since a backlog's posts arrive old.
    """
    merged, its = t.episodes.alias(), t.incidents.alias()
    owed_a_merge = exists().where(
        merged.c.merged_into == t.episodes.c.id, its.c.id == merged.c.id, its.c.severity.is_not(None)
    )
    due = (
        select(t.episodes.c.id, t.episodes.c.platform)
        .join(t.incidents)
        .where(~OPENED, ~UNASSESSED, t.episodes.c.merged_into.is_(None), ~owed_a_merge)
        .where(t.incidents.c.assessed_at < func.now() - age, t.episodes.c.last_attack < func.now() - age)
    )
    if (found := (await connection.execute(due.limit(1))).first()) is None:
        return False
    await lock_platform(connection, found.platform)
    chosen = due.where(t.episodes.c.platform == found.platform).limit(BATCH).with_for_update(of=t.incidents)
    ids = list(await connection.scalars(chosen))
    while ids:
        for table in (t.incidents, t.episodes):
            await connection.execute(delete(table).where(among(table.c.id, ids)))
        ids = list(
            await connection.scalars(select(t.episodes.c.id).where(among(t.episodes.c.merged_into, ids)))
        )
    return True


async def expire_dead_letters(connection: AsyncConnection, age: timedelta) -> bool:
    due = select(t.dead_letters.c.id).where(t.dead_letters.c.stored_at < func.now() - age).limit(BATCH)
    return (
        await connection.execute(delete(t.dead_letters).where(t.dead_letters.c.id.in_(due)))
    ).rowcount == BATCH


async def expire_reports(connection: AsyncConnection, age: timedelta) -> bool:
    """Those whose post never came."""
    old = t.user_reports.c.at < func.now() - age
    await connection.execute(delete(t.user_reports).where(~t.user_reports.c.filed, old, ~READY))
    return False


async def expire_deliveries(connection: AsyncConnection, age: timedelta) -> bool:
    old = (t.deliveries.c.created_at < func.now() - age) & (t.deliveries.c.state != "pending")
    due = select(t.deliveries.c.id).where(old).limit(BATCH)
    return (
        await connection.execute(delete(t.deliveries).where(t.deliveries.c.id.in_(due)))
    ).rowcount == BATCH
