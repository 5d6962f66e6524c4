"""Moderators' corrections of roles and flags, laid over every assessment so that no model undoes one."""

from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import ColumnElement, func, insert, literal, select, update
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review.incidents import IS_ATTACK, merged_ids
from storage.tables import corrections, episodes, evidence, participants, posts
from upstander.core.incident import ATTACKERS, Role

OF_ROLE, OF_FLAG = "role", "flag"
TEXT_DIGEST = func.md5(posts.c.text)


def is_person(author_id: str | None, post_id: str | None) -> ColumnElement[bool]:
    return participants.c.author_id == author_id if author_id else participants.c.post_id == post_id


async def apply(connection: AsyncConnection, incident_id: str) -> None:
    """Copy the standing corrections onto the incident's participants and evidence."""
    subject = (corrections.c.kind, corrections.c.author_id, corrections.c.post_id)
    latest = select(corrections).where(corrections.c.incident_id.in_(merged_ids(incident_id)))
    mine = participants.c.incident_id == incident_id
    for row in await connection.execute(
        latest.ext(distinct_on(*subject)).order_by(*subject, corrections.c.id.desc())
    ):
        if row.kind == OF_FLAG:
            unedited = select(literal(row.abusive, evidence.c.abusive.type)).where(
                posts.c.platform == evidence.c.platform,
                posts.c.id == row.post_id,
                row.text_digest == TEXT_DIGEST,
            )
            await connection.execute(
                update(evidence)
                .where(evidence.c.incident_id == incident_id, evidence.c.post_id == row.post_id)
                .values(abusive=unedited.scalar_subquery())
            )
            continue
        changed = await connection.execute(
            update(participants)
            .where(mine, is_person(row.author_id, row.post_id))
            .values(correction=row.role)
        )
        if row.role and row.author_id and not changed.rowcount:  # somebody who has not posted
            await connection.execute(
                insert(participants).values(
                    incident_id=incident_id,
                    position=select(func.max(participants.c.position) + 1).where(mine).scalar_subquery(),
                    author_id=row.author_id,
                    role=Role.BYSTANDER,
                    confidence=0.0,
                    correction=row.role,
                )
            )


async def training_rows(connection: AsyncConnection) -> AsyncIterator[dict[str, Any]]:
    """A row for each post whose flag, or whose author's role, a moderator has corrected."""
    touched = select(corrections.c.incident_id)
    kept = select(episodes.c.merged_into).where(episodes.c.merged_into.is_not(None))
    fields = (posts.c.id, posts.c.platform, posts.c.language, posts.c.text)
    wrote = func.coalesce(participants.c.author_id, participants.c.post_id) == func.coalesce(
        evidence.c.author_id, evidence.c.post_id
    )
    corrected = (participants.c.incident_id == evidence.c.incident_id) & participants.c.correction.is_not(
        None
    )
    query = (
        select(*fields, evidence.c.abusive, participants.c.correction, IS_ATTACK.label("attack"))
        .join_from(evidence, posts)
        .outerjoin(
            participants,
            corrected & wrote & (participants.c.author_id.is_(None) == evidence.c.author_id.is_(None)),
        )
        .where(evidence.c.incident_id.in_(touched.union(kept)), posts.c.text != "")
        .where(evidence.c.abusive.is_not(None) | participants.c.correction.is_not(None))
        .order_by(evidence.c.arrival)
    )
    async for row in await connection.stream(query):
        # An attacker's small talk would teach the cascade nothing about attacking.
        role = None if row.correction in ATTACKERS and not row.attack else row.correction
        label = None if row.abusive is None else int(row.abusive)
        if role or label is not None:
            yield {column.name: row._mapping[column] for column in fields} | {"label": label, "role": role}
