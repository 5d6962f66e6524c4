"""Storing the roles agent's reports, and reading them back as incidents."""

import hashlib
from collections.abc import AsyncIterator

from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import episodes, evidence, incidents, participants, posts
from upstander.episode import Episode
from upstander.incident import Alert, AlertType, Evidence, Incident, Participant, Role

STANDING = episodes.c.merged_into.is_(None) & incidents.c.severity.is_not(None)


async def save(connection: AsyncConnection, episode: Episode, incident: Incident | None) -> Alert | None:
    """Store an episode's report, or None for a merged one, and return the alert that this calls for.

    A report that another worker has already stored, or overtaken, changes nothing.
    """
    this = incidents.c.id == episode.id
    blank = insert(incidents).values(id=episode.id, revision=0, thread_ids=[], size=0)
    await connection.execute(blank.on_conflict_do_nothing())
    stored = (await connection.execute(select(incidents).where(this).with_for_update())).one()
    if stored.revision >= episode.revision:
        return None
    await connection.execute(update(incidents).where(this).values(revision=episode.revision))
    await connection.execute(delete(participants).where(participants.c.incident_id == episode.id))
    await _replace_evidence(
        connection, episode, {post.id: post.role for post in incident.posts} if incident else {}
    )

    kind: AlertType = "incident.merged"
    if incident:
        people = [person.model_dump() | {"position": i} for i, person in enumerate(incident.participants)]
        await connection.execute(insert(participants).values(incident_id=episode.id), people)
        gist = _gist(incident)
        report = {
            "thread_ids": incident.thread_ids,
            "severity": incident.severity,
            "size": len(incident.posts),
        }
        await connection.execute(update(incidents).where(this).values(**report, announced=gist))
        if gist == stored.announced:
            return None
        kind = "incident.updated" if stored.announced else "incident.opened"
    elif not stored.announced:
        return None
    return Alert(
        event_id=f"{episode.id}:{episode.revision}",
        type=kind,
        incident_id=episode.id,
        revision=episode.revision,
        incident=incident.summary() if incident else None,
        merged_into=episode.merged_into,
    )


async def read_all(connection: AsyncConnection) -> AsyncIterator[Incident]:
    """Every incident, oldest first."""
    columns = (episodes.c.platform, episodes.c.reasons, episodes.c.first_attack, episodes.c.last_attack)
    listing = select(incidents, *columns).join(episodes).where(STANDING)
    post_columns = [posts.c[name] for name in Evidence.model_fields if name != "role"]
    for row in await connection.execute(listing.order_by(incidents.c.opened_at, incidents.c.id)):
        people = await connection.execute(
            select(participants).where(participants.c.incident_id == row.id).order_by(participants.c.position)
        )
        items = await connection.execute(
            select(*post_columns, evidence.c.role)
            .join(evidence)
            .where(evidence.c.incident_id == row.id)
            .order_by(posts.c.created_at, posts.c.arrival)
        )
        yield Incident(
            **row._asdict(),
            participants=[Participant(**person._asdict()) for person in people],
            posts=[Evidence(**item._asdict()) for item in items],
        )


async def _replace_evidence(connection: AsyncConnection, episode: Episode, roles: dict[str, Role]) -> None:
    """Writes only what differs, because a long thread's roles hardly change from one report to the next."""
    this = evidence.c.incident_id == episode.id
    stored = {row.post_id: row.role for row in await connection.execute(select(evidence).where(this))}
    outdated = [post_id for post_id, role in stored.items() if roles.get(post_id) != role]
    await connection.execute(delete(evidence).where(this, among(evidence.c.post_id, outdated)))
    if fresh := [{"post_id": i, "role": role} for i, role in roles.items() if stored.get(i) != role]:
        await connection.execute(
            insert(evidence).values(incident_id=episode.id, platform=episode.platform), fresh
        )


def _gist(incident: Incident) -> str:
    """Changes when an alert is due: with the severity, reasons, threads or roles, not with each post."""
    roles = sorted((p.author_id or "", p.role) for p in incident.participants if p.role != Role.BYSTANDER)
    return hashlib.sha256(
        repr((incident.severity, incident.reasons, incident.thread_ids, roles)).encode()
    ).hexdigest()
