"""Storing the roles agent's reports."""

from datetime import timedelta

from sqlalchemy import Boolean, ColumnElement, Double, Text, column, delete, func, literal, select, update
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import announcements
from storage.bulk import insert_all
from storage.database import among
from storage.pipeline import user_reports
from storage.review import corrections, decisions, search
from storage.review.incidents import IS_ATTACK, ROLE
from storage.review.leases import FREE
from storage.tables import evidence, incidents, participants, posts
from upstander.core.episode import Episode
from upstander.core.incident import ATTACKERS, Incident
from upstander.core.review import CLOSED, Status

GROWTH_WINDOW = timedelta(hours=1)
_REPORTED = {"post_id": Text, "flagged": Boolean, "score": Double, "aimed_at": Text}
_CAST = ("incident_id", "position", "author_id", "post_id", "author_name", "role", "confidence")
_COPIED = ("platform", "author_id", "created_at", "arrival", "language")


async def save(connection: AsyncConnection, episode: Episode, incident: Incident | None) -> None:
    """Store an episode's report, or None for a merged one, and queue the alerts that this calls for.

    A report that another worker has already stored, or overtaken, changes nothing.
    """
    this = incidents.c.id == episode.id
    blank = insert(incidents).values(id=episode.id, revision=0, thread_ids=[], size=0)
    await connection.execute(blank.on_conflict_do_nothing())
    stored = (await connection.execute(select(incidents).where(this).with_for_update())).one()
    if stored.revision >= episode.revision:
        return
    change = update(incidents).where(this)
    await connection.execute(change.values(revision=episode.revision))
    await connection.execute(delete(participants).where(participants.c.incident_id == episode.id))
    fresh_abuse = await _replace_evidence(connection, episode, incident)
    await search.index(connection, episode.id)

    if incident is None:
        await connection.execute(change.values(status=Status.MERGED, growth=0, update_due=None, **FREE))
        if stored.announced and stored.status != Status.MERGED:
            await announcements.announce(connection, episode.id, "incident.merged")
        return

    people = (
        vars(p) | {"incident_id": episode.id, "position": i} for i, p in enumerate(incident.participants)
    )
    await connection.execute(insert_all(participants, _CAST, people))
    await connection.execute(
        change.values(thread_ids=incident.thread_ids, severity=incident.severity, size=len(incident.posts))
    )
    await corrections.apply(connection, episode.id)
    await recount(connection, episode.id)
    # More reports of a post that has been judged are no reason to judge it again.
    reported = select(func.count(user_reports.on_incident(episode.id).subquery().c.post_id.distinct()))
    counted = change.values(reported_posts=reported.scalar_subquery()).returning(incidents.c.reported_posts)
    fresh_abuse |= await connection.scalar(counted) > stored.reported_posts
    if await announcements.announce_change(connection, episode.id) or fresh_abuse:
        await connection.execute(change.values(version=incidents.c.version + 1))
    if fresh_abuse and stored.status in CLOSED:
        await decisions.reopen(connection, stored)


async def recount(connection: AsyncConnection, incident_id: str) -> None:
    """Bring up to date the figures that the queue shows."""
    reported = user_reports.on_incident(incident_id).subquery()
    mine = evidence.c.incident_id == incident_id
    # Anonymous posts may all be one person's.
    attackers = select(func.count(func.coalesce(participants.c.author_id, "").distinct())).where(
        participants.c.incident_id == incident_id, ROLE.in_(ATTACKERS)
    )
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == incident_id)
        .values(
            languages=func.array(select(evidence.c.language).where(mine).distinct().scalar_subquery()),
            attackers=attackers.scalar_subquery(),
            attacks=select(func.count()).where(mine, IS_ATTACK).scalar_subquery(),
            growth=_growth(),
            reports=select(func.count()).select_from(reported).scalar_subquery(),
        )
    )


async def cool_down(connection: AsyncConnection) -> None:
    """Growth falls as time passes, with no new report to say so."""
    growing = select(incidents.c.id).where(incidents.c.growth > 0).with_for_update(skip_locked=True)
    await connection.execute(update(incidents).where(incidents.c.id.in_(growing)).values(growth=_growth()))


def _growth() -> ColumnElement[int]:
    recent = evidence.c.created_at > func.now() - GROWTH_WINDOW
    return (
        select(func.count())
        .where(evidence.c.incident_id == incidents.c.id, recent, IS_ATTACK)
        .scalar_subquery()
    )


async def _replace_evidence(connection: AsyncConnection, episode: Episode, incident: Incident | None) -> bool:
    """Write only what differs, and say whether that includes an attack that is new, or newly worded."""
    this = evidence.c.incident_id == episode.id
    rows = await connection.execute(select(*(evidence.c[name] for name in _REPORTED)).where(this))
    stored = set(map(tuple, rows))
    reported = {(p.id, p.flagged, p.score, p.aimed_at) for p in (incident.posts if incident else ())}
    if outdated := [row[0] for row in stored - reported]:
        await connection.execute(delete(evidence).where(this, among(evidence.c.post_id, outdated)))
    if fresh := reported - stored:
        arrays = zip(zip(*fresh, strict=True), _REPORTED.values(), strict=True)
        given = (
            func.unnest(*(literal(list(values), ARRAY(kind)) for values, kind in arrays))
            .table_valued(*(column(name) for name in _REPORTED))
            .render_derived()
        )
        source = select(literal(episode.id), *given.c, *(posts.c[name] for name in _COPIED)).where(
            posts.c.platform == episode.platform, posts.c.id == given.c.post_id
        )
        await connection.execute(insert(evidence).from_select(["incident_id", *_REPORTED, *_COPIED], source))
    return bool({row[:3] for row in fresh if row[1]} - {row[:3] for row in stored})
