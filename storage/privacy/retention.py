"""Forgetting what has had its time. Each step does a bounded share, and says whether more is due."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, func, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.accounts import audit
from storage.database import among
from storage.pipeline import seen
from storage.pipeline.episodes import UNASSESSED
from storage.pipeline.locks import lock_platform
from storage.pipeline.user_reports import READY
from storage.review.actions import STANDS
from storage.review.appeals import WAITS
from storage.review.incidents import OPENED, STANDING, merged_ids
from upstander.core.review import CLOSED, Status

BATCH = 2000
DELIVERY_LOG_LIFE = timedelta(days=30)
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_IS_EVIDENCE = exists().where(
    t.evidence.c.platform == t.posts.c.platform, t.evidence.c.post_id == t.posts.c.id
)
_DECIDED = select(t.decisions.c.incident_id).where(t.decisions.c.outcome.in_(CLOSED), STANDS)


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
    """Delete the posts that are not `kept`, leaving a digest of each."""
    key = (t.posts.c.platform, t.posts.c.id)
    due = select(*key, kept).where(since < func.now() - age).limit(BATCH).with_for_update(skip_locked=True)
    places: dict[bool, dict[str, list[str]]] = {True: defaultdict(list), False: defaultdict(list)}
    for platform, post_id, stays in (rows := (await connection.execute(due)).all()):
        places[stays][platform].append(post_id)
    for platform, ids in places[True].items():
        staying = update(t.posts).where(t.posts.c.platform == platform, among(t.posts.c.id, ids))
        await connection.execute(staying.values(context_since=None, kept_since=func.now()))
    for platform, ids in places[False].items():
        # Asked again, now that they are locked: an assessment may just have made one evidence.
        going = delete(t.posts).where(t.posts.c.platform == platform, among(t.posts.c.id, ids), ~kept)
        gone = (await connection.execute(going.returning(*t.posts.c[seen.REMEMBERED]))).all()
        await seen.add(connection, gone)
        theirs = among(t.versions.c.post_id, (row.id for row in gone))
        await connection.execute(delete(t.versions).where(t.versions.c.platform == platform, theirs))
    return len(rows) == BATCH


async def expire_decided(connection: AsyncConnection, age: timedelta) -> bool:
    """Incidents that were confirmed or dismissed that long ago, and low ones that reopened and lay idle."""
    reopened = _idle_and_low(age) & ~_without(_DECIDED)
    return await _expire_incident(connection, age, t.incidents.c.status.in_(CLOSED) | reopened)


async def expire_low(connection: AsyncConnection, age: timedelta) -> bool:
    """Low incidents that nobody has ever decided, or added to for that long."""
    return await _expire_incident(connection, age, _idle_and_low(age) & _without(_DECIDED))


def _idle_and_low(age: timedelta) -> ColumnElement[bool]:
    """No other incident that waits is deleted."""
    noted = select(t.notes.c.incident_id).where(t.notes.c.at >= func.now() - age)
    low = (t.incidents.c.severity == "low") & (t.incidents.c.status == Status.OPEN)
    return low & (t.incidents.c.assessed_at < func.now() - age) & _without(noted)


async def _expire_incident(
    connection: AsyncConnection, age: timedelta, condition: ColumnElement[bool]
) -> bool:
    changed_at = func.coalesce(t.decisions.c.undone_at, t.decisions.c.at)
    recent = select(t.decisions.c.incident_id).where(changed_at >= func.now() - age)
    appealed = (
        select(t.decisions.c.incident_id)
        .select_from(t.appeals.join(t.actions).join(t.decisions))
        .where(WAITS | (t.appeals.c.decided_at >= func.now() - age))
    )
    due = (
        select(t.incidents.c.id, t.episodes.c.platform)
        .join(t.episodes)
        .where(t.incidents.c.opened_at < func.now() - age, condition, STANDING, ~UNASSESSED)
        .where(_without(recent), _without(appealed))
    )
    if (found := (await connection.execute(due.limit(1))).first()) is None:
        return False
    await lock_platform(connection, found.platform)
    if not (
        await connection.execute(due.where(t.incidents.c.id == found.id).with_for_update(of=t.incidents))
    ).first():
        return True  # fresh abuse, or another worker, came first

    ids = list(await connection.scalars(merged_ids(found.id)))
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
    for table in (t.decisions, t.notes, t.corrections, t.passages, t.participants, t.deliveries):
        await connection.execute(delete(table).where(among(table.c.incident_id, ids)))
    for table in (t.incidents, t.episodes):
        await connection.execute(delete(table).where(among(table.c.id, ids)))
    await audit.record(connection, None, "incident.expired", found.id)
    return True


def _without(incident_ids: Select[Any]) -> ColumnElement[bool]:
    """Whether neither the incident nor any that was merged into it has one of these ids."""
    merged = t.episodes.alias()
    keepers = select(merged.c.merged_into.label("id")).where(merged.c.merged_into.is_not(None))
    kept = keepers.where(merged.c.id.in_(incident_ids)).cte(recursive=True)
    kept = kept.union(keepers.where(merged.c.id == kept.c.id))
    own = incident_ids.where(incident_ids.selected_columns[0] == t.incidents.c.id)
    return ~own.exists() & ~exists().where(kept.c.id == t.incidents.c.id)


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


async def expire_tallies(connection: AsyncConnection, age: timedelta) -> bool:
    key, old = (t.tallies.c.platform, t.tallies.c.key), t.tallies.c.changed_at < func.now() - age
    due = select(*key).where(old).limit(BATCH).with_for_update(skip_locked=True)
    return (await connection.execute(delete(t.tallies).where(tuple_(*key).in_(due)))).rowcount == BATCH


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
