"""What a moderator adds to an incident short of deciding it: corrections and notes."""

from sqlalchemy import exists, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.alerts import announcements
from storage.pipeline import assessments
from storage.review.corrections import OF_FLAG, OF_ROLE, TEXT_DIGEST, apply, is_person
from storage.review.leases import for_change, locked
from storage.tables import corrections, evidence, incidents, notes, participants, posts
from upstander.core.access import Actor
from upstander.core.errors import NotFoundError
from upstander.core.incident import Role


async def correct_role(
    connection: AsyncConnection,
    actor: Actor,
    incident_id: str,
    version: int,
    author_id: str | None,
    post_id: str | None,
    role: Role | None,
) -> None:
    """An `author_id` may be new to the incident, since a victim need not have posted."""
    await for_change(connection, actor, incident_id, version)
    present = exists().where(participants.c.incident_id == incident_id, is_person(author_id, post_id))
    if not (author_id and role) and not await connection.scalar(select(present)):
        raise NotFoundError("This incident has no such participant.")
    await _correct(
        connection, actor, incident_id, kind=OF_ROLE, author_id=author_id, post_id=post_id, role=role
    )


async def correct_flag(
    connection: AsyncConnection,
    actor: Actor,
    incident_id: str,
    version: int,
    post_id: str,
    abusive: bool | None,
) -> None:
    await for_change(connection, actor, incident_id, version)
    digest = await connection.scalar(
        select(TEXT_DIGEST)
        .join_from(evidence, posts)
        .where(evidence.c.incident_id == incident_id, posts.c.id == post_id)
    )
    if digest is None:
        raise NotFoundError("This incident has no such post.")
    await _correct(
        connection, actor, incident_id, kind=OF_FLAG, post_id=post_id, abusive=abusive, text_digest=digest
    )


async def add_note(connection: AsyncConnection, actor: Actor, incident_id: str, text: str) -> None:
    """Anybody may leave a note, whoever holds the incident."""
    await locked(connection, incident_id)
    note = insert(notes).values(incident_id=incident_id, account_id=actor.account.id, text=text)
    note_id = await connection.scalar(note.returning(notes.c.id))
    await audit.record(connection, actor, "incident.noted", incident_id, note_id=note_id)


async def _correct(connection: AsyncConnection, actor: Actor, incident_id: str, **values: object) -> None:
    correction_id = await connection.scalar(
        insert(corrections)
        .values(incident_id=incident_id, account_id=actor.account.id, **values)
        .returning(corrections.c.id)
    )
    await apply(connection, incident_id)
    await assessments.recount(connection, incident_id)
    await connection.execute(
        update(incidents).where(incidents.c.id == incident_id).values(version=incidents.c.version + 1)
    )
    detail = {name: values[name] for name in ("kind", "role", "abusive") if name in values}
    await audit.record(
        connection, actor, "incident.corrected", incident_id, correction_id=correction_id, **detail
    )
    await announcements.announce_change(connection, incident_id, at_once=True)
