"""Storing what the roles agent makes of each episode."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Double,
    Text,
    column,
    delete,
    func,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import announcements
from storage.bulk import insert_all
from storage.database import among
from storage.pipeline import episodes, merges, outbox, user_reports
from storage.review import corrections, decisions, search
from storage.review.incidents import IS_ATTACK, ROLE
from storage.review.leases import Locked
from storage.tables import evidence, incidents, participants, posts
from upstander.core.episode import Episode
from upstander.core.incident import ATTACKERS, Incident, count_attackers
from upstander.core.review import CLOSED

GROWTH_WINDOW = timedelta(hours=1)
_ASSESSED = {
    "post_id": Text,
    "flagged": Boolean,
    "distress": Boolean,
    "score": Double,
    "aimed_at": Text,
    "aim": Text,
    "quotes": Text,
}
_COPIED = ("platform", "author_id", "created_at", "arrived_at", "arrival", "language")
_CAST = [column.name for column in participants.c if column.name != "correction"]
_FOUND = (
    *("thread_ids", "severity", "kinds", "reasons", "harms"),
    *("outside_victim", "quiet", "first_attack", "last_attack"),
)


async def save(
    connection: AsyncConnection,
    episode: Episode,
    incident: Incident | None,
    size: int,
    *,
    quiet_alerts: bool = False,
) -> None:
    """Store an episode's assessment, and queue the alerts that this calls for.

    `incident` is None for a merged episode, and for a candidate in whose `size` posts nothing was found.
    An assessment that another worker has already stored, or overtaken, changes nothing.
    """
    stored = await episodes.lock_assessment(connection, episode.id)
    # A candidate opens only while it is owed a reading, so no post that arrives meanwhile goes unrequested.
    if stored.revision >= (episode.revision if stored.severity else episode.notable_revision):
        return
    if stored.severity and incident is None and not episode.merged_into:
        await outbox.request_roles(connection, [episode.id])  # it opened while it was being read
        return
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == episode.id)
        .values(
            revision=episode.revision, size=len(incident.posts) if incident else size, assessed_at=func.now()
        )
    )
    if episode.merged_into:
        await merges.retire(connection, stored)
    elif incident:
        fresh = await _replace(connection, stored, incident)
        await _follow_up(connection, stored, episode, fresh, quiet_alerts=quiet_alerts)


async def skip(connection: AsyncConnection, episode: Episode) -> None:
    """Leave an episode as it is until it changes again."""
    await episodes.lock_assessment(connection, episode.id)
    revision = func.greatest(incidents.c.revision, episode.revision)
    await connection.execute(update(incidents).where(incidents.c.id == episode.id).values(revision=revision))


@dataclass(frozen=True)
class _Fresh:
    """What an assessment has brought to light."""

    at_risk: bool  # a person who was not known to be
    concern: bool  # that, or anything else that would call for a decided incident to be judged again


async def _replace(connection: AsyncConnection, stored: Locked, incident: Incident) -> _Fresh:
    change = update(incidents).where(incidents.c.id == incident.id)
    opening = {} if stored.severity else {"opened_at": func.now(), "waiting_since": func.now()}
    await connection.execute(change.values({name: getattr(incident, name) for name in _FOUND} | opening))
    at_risk = await _replace_participants(connection, incident)
    posted = await _replace_evidence(connection, incident)
    await search.index(connection, incident.id)
    await corrections.apply(connection, incident.id)
    await recount(connection, incident.id)
    # More reports of a post that has been judged are no reason to judge it again.
    reported = select(func.count(user_reports.on_incident(incident.id).subquery().c.post_id.distinct()))
    counted = change.values(reported_posts=reported.scalar_subquery()).returning(incidents.c.reported_posts)
    more_reported = await connection.scalar(counted) > stored.reported_posts
    return _Fresh(at_risk, at_risk or posted or more_reported or (stored.quiet and not incident.quiet))


async def _follow_up(
    connection: AsyncConnection, stored: Locked, episode: Episode, fresh: _Fresh, *, quiet_alerts: bool
) -> None:
    reopens = fresh.concern and stored.status in CLOSED
    if reopens and not stored.announced_severity:  # first, so that its first alert says that it is open
        await decisions.reopen(connection, stored)
    changed = await announcements.announce_change(
        connection,
        episode.id,
        at_once=fresh.at_risk,
        quiet_alerts=quiet_alerts,
        caused_at=None if stored.severity else episode.sent_at,
    )
    if changed or fresh.concern:
        await connection.execute(
            update(incidents).where(incidents.c.id == episode.id).values(version=incidents.c.version + 1)
        )
    if reopens and stored.announced_severity:
        await decisions.reopen(connection, stored)


async def recount(connection: AsyncConnection, incident_id: str) -> None:
    """Bring up to date the figures that the queue shows."""
    reported = user_reports.on_incident(incident_id).subquery()
    mine = evidence.c.incident_id == incident_id
    attackers = await connection.scalars(
        select(participants.c.author_id).where(participants.c.incident_id == incident_id, ROLE.in_(ATTACKERS))
    )
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == incident_id)
        .values(
            languages=func.array(select(evidence.c.language).where(mine).distinct().scalar_subquery()),
            attackers=count_attackers(attackers),
            attacks=select(func.count()).where(mine, IS_ATTACK).scalar_subquery(),
            growth=_growth(),
            reports=select(func.count()).select_from(reported).scalar_subquery(),
        )
    )


async def decay_growth(connection: AsyncConnection) -> None:
    """Growth falls as time passes, with no new assessment to say so."""
    growing = select(incidents.c.id).where(incidents.c.growth > 0).with_for_update(skip_locked=True)
    await connection.execute(update(incidents).where(incidents.c.id.in_(growing)).values(growth=_growth()))


def _growth() -> ColumnElement[int]:
    recent = func.coalesce(evidence.c.arrived_at, evidence.c.created_at) > func.now() - GROWTH_WINDOW
    return (
        select(func.count())
        .where(evidence.c.incident_id == incidents.c.id, recent, IS_ATTACK)
        .scalar_subquery()
    )


async def _replace_participants(connection: AsyncConnection, incident: Incident) -> bool:
    """Says whether somebody is newly at risk."""
    this = participants.c.incident_id == incident.id
    known = await connection.execute(
        select(participants.c.author_id, participants.c.post_id).where(this, participants.c.at_risk)
    )
    await connection.execute(delete(participants).where(this))
    people = (
        vars(p) | {"incident_id": incident.id, "position": i} for i, p in enumerate(incident.participants)
    )
    await connection.execute(insert_all(participants, _CAST, people))
    return bool(
        {(p.author_id, p.post_id) for p in incident.participants if p.at_risk} - set(map(tuple, known))
    )


async def _replace_evidence(connection: AsyncConnection, incident: Incident) -> bool:
    """Write only what differs, and say whether that includes new or newly worded abuse or distress."""
    this = evidence.c.incident_id == incident.id
    # A later version of a post may have given its author or its date.
    copies, originals = tuple_(*evidence.c[_COPIED]), tuple_(*posts.c[_COPIED])
    await connection.execute(
        update(evidence)
        .where(this, posts.c.platform == evidence.c.platform, posts.c.id == evidence.c.post_id)
        .where(copies.is_distinct_from(originals))
        .values({name: posts.c[name] for name in _COPIED if name != "platform"})
    )
    rows = await connection.execute(select(*(evidence.c[name] for name in _ASSESSED)).where(this))
    stored = set(map(tuple, rows))
    found = {(p.id, p.flagged, p.distress, p.score, p.aimed_at, p.aim, p.quotes) for p in incident.posts}
    if outdated := [row[0] for row in stored - found]:
        await connection.execute(delete(evidence).where(this, among(evidence.c.post_id, outdated)))
    if fresh := found - stored:
        arrays = zip(zip(*fresh, strict=True), _ASSESSED.values(), strict=True)
        given = (
            func.unnest(*(literal(list(values), ARRAY(kind)) for values, kind in arrays))
            .table_valued(*(column(name) for name in _ASSESSED))
            .render_derived()
        )
        source = (
            select(literal(incident.id), *given.c, *(posts.c[name] for name in _COPIED))
            .where(posts.c.platform == incident.platform, posts.c.id == given.c.post_id)
            .with_for_update(read=True, key_share=True, of=posts)
        )  # one that expires just now is left out
        await connection.execute(insert(evidence).from_select(["incident_id", *_ASSESSED, *_COPIED], source))
    return bool({row[:4] for row in fresh if row[1] or row[2]} - {row[:4] for row in stored})
