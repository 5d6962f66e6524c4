"""What a moderator adds to an incident short of deciding it: corrections and notes."""

from typing import Protocol

from sqlalchemy import exists, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.review import unread, withdrawals
from storage.review.corrections import OF_FLAG, OF_ROLE, OF_SEVERITY, TEXT_DIGEST, grave_since, is_person
from storage.review.incidents import kept_id
from storage.review.leases import RULED, for_change, locked
from storage.tables import corrections, evidence, incidents, notes, participants, posts
from upstander.core.access import Actor
from upstander.core.errors import NotFoundError, StaleError
from upstander.core.incident import SEVERITIES, Role, Severity


class Assessing(Protocol):
    """What needs the cascade, which storage does not have."""

    async def assess_now(self, connection: AsyncConnection, incident_id: str) -> None: ...

    async def is_news(self, connection: AsyncConnection, incident_id: str, version: int) -> bool: ...


class Corrector:
    """One moderator's correction of one incident, as they saw it at `version`."""

    def __init__(
        self, connection: AsyncConnection, assessor: Assessing, actor: Actor, incident_id: str, version: int
    ) -> None:
        self._connection, self._assessor, self._actor = connection, assessor, actor
        self._id, self._version = incident_id, version

    async def role(self, author_id: str | None, post_id: str | None, role: Role | None) -> None:
        """An `author_id` may be new to the incident, since a victim need not have posted."""
        await for_change(self._connection, self._actor, self._id, self._version)
        if not (author_id and role):
            await require_participant(self._connection, self._id, author_id, post_id)
        async with withdrawals.following_roles(
            self._connection, self._actor, self._id, [(author_id, post_id)]
        ):
            await self._correct(kind=OF_ROLE, author_id=author_id, post_id=post_id, role=role)

    async def flag(self, post_id: str, abusive: bool | None) -> None:
        await for_change(self._connection, self._actor, self._id, self._version)
        query = select(TEXT_DIGEST.label("digest"), posts.c.edited, evidence.c.version).join_from(
            evidence, posts
        )
        found = await self._connection.execute(
            query.where(evidence.c.incident_id == self._id, posts.c.id == post_id)
        )
        if (post := found.first()) is None:
            raise NotFoundError("This incident has no such post.")
        if post.edited and post.version > self._version:
            raise StaleError("This incident has changed since you saw it. Look at it again.")
        async with withdrawals.following_flag(self._connection, self._actor, self._id, post_id):
            await self._correct(kind=OF_FLAG, post_id=post_id, abusive=abusive, text_digest=post.digest)

    async def severity(self, severity: Severity | None, read_version: int | None) -> None:
        """Like a dismissal, a lower severity must not bury posts that the moderator has not seen."""
        row = await for_change(self._connection, self._actor, self._id, self._version)
        lowers = severity and SEVERITIES.index(severity) < SEVERITIES.index(row.severity)
        read = await unread.read_up_to(self._connection, self._actor, self._id, self._version, read_version)
        if lowers and (
            await grave_since(self._connection, self._id, read)
            or await self._assessor.is_news(self._connection, self._id, read)
        ):
            raise unread.UnreadError(self._id, read)
        suggested = row.suggested_severity or row.severity
        await self._correct(
            kind=OF_SEVERITY, severity=severity, suggested_severity=suggested, seen_version=read
        )

    async def _correct(self, **values: object) -> None:
        connection = self._connection
        made = insert(corrections).values(incident_id=self._id, account_id=self._actor.account.id, **values)
        correction_id = await connection.scalar(made.returning(corrections.c.id))
        await self._assessor.assess_now(connection, self._id)
        await connection.execute(update(incidents).where(incidents.c.id == self._id).values(RULED))
        detail = {name: values[name] for name in ("kind", "role", "abusive", "severity") if name in values}
        await audit.record(
            connection, self._actor, "incident.corrected", self._id, correction_id=correction_id, **detail
        )


async def require_participant(
    connection: AsyncConnection, incident_id: str, author_id: str | None, post_id: str | None
) -> None:
    if not await connection.scalar(
        select(exists().where(participants.c.incident_id == incident_id, is_person(author_id, post_id)))
    ):
        raise NotFoundError("This incident has no such participant.")


async def add_note(connection: AsyncConnection, actor: Actor, incident_id: str, text: str) -> None:
    """Anybody may leave a note, whoever holds the incident. After a merge it goes on the kept one."""
    incident_id = await kept_id(connection, incident_id)
    await locked(connection, actor, incident_id)
    note = insert(notes).values(incident_id=incident_id, account_id=actor.account.id, text=text)
    note_id = await connection.scalar(note.returning(notes.c.id))
    await connection.execute(
        update(incidents).where(incidents.c.id == incident_id).values(version=incidents.c.version + 1)
    )
    await audit.record(connection, actor, "incident.noted", incident_id, note_id=note_id)
