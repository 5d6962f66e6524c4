"""Moderators' corrections of roles, flags and severity. Every assessment begins from those that stand."""

from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import ColumnElement, Row, Text, bindparam, exists, func, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.review.actions import STANDS
from storage.review.incidents import IS_ATTACK, WROTE, merged_ids
from storage.tables import corrections, decisions, episodes, evidence, participants, posts
from upstander.core.access import Actor
from upstander.core.assessment import Corrections, SetSeverity
from upstander.core.incident import ATTACKERS, Role
from upstander.core.policy import SEVERE

OF_ROLE, OF_FLAG, OF_SEVERITY = "role", "flag", "severity"
TEXT_DIGEST = func.md5(posts.c.text)
_TAKEN_BACK = exists().where(decisions.c.id == corrections.c.decision_id, ~STANDS)
_SUBJECT = (corrections.c.kind, corrections.c.author_id, corrections.c.post_id)
_UNEDITED = exists().where(
    posts.c.platform == bindparam("platform"),
    posts.c.id == corrections.c.post_id,
    corrections.c.text_digest == TEXT_DIGEST,
)
_LATEST = (
    select(corrections, _UNEDITED.label("unedited"))
    .where(corrections.c.incident_id.in_(merged_ids(bindparam("this", type_=Text))), ~_TAKEN_BACK)
    .ext(distinct_on(*_SUBJECT))
    .order_by(*_SUBJECT, corrections.c.id.desc())
)


def is_person(author_id: str | None, post_id: str | None) -> ColumnElement[bool]:
    return participants.c.author_id == author_id if author_id else participants.c.post_id == post_id


async def standing(connection: AsyncConnection, incident_id: str, platform: str) -> Corrections:
    rows = (await connection.execute(_LATEST, {"this": incident_id, "platform": platform})).all()
    return Corrections(
        {row.post_id: row.abusive for row in rows if row.abusive is not None and row.unedited},
        {(row.author_id, row.post_id): Role(row.role) for row in rows if row.role},
        next((_set_severity(row, incident_id) for row in rows if row.severity), None),
    )


def _set_severity(row: Row[*tuple[Any, ...]], incident_id: str) -> SetSeverity:
    """Whoever set it on an incident that has since been merged into this one has not read this one."""
    seen = row.seen_version if row.incident_id == incident_id else None
    return SetSeverity(row.severity, row.suggested_severity, seen or 0)


async def grave_since(connection: AsyncConnection, incident_id: str, version: int) -> bool:
    """Whether a threat, other severe abuse or distress has come since that version."""
    grave = evidence.c.distress | (IS_ATTACK & (posts.c.threat | (posts.c.hostility == SEVERE)))
    query = select(evidence.c.post_id).join(posts).where(evidence.c.incident_id == incident_id)
    return bool(await connection.scalar(select(query.where(evidence.c.version > version, grave).exists())))


async def training_rows(connection: AsyncConnection, actor: Actor) -> AsyncIterator[dict[str, Any]]:
    """A row for each post whose flag, or whose author's role, a moderator has corrected."""
    touched = select(corrections.c.incident_id)
    kept = select(episodes.c.merged_into).where(episodes.c.merged_into.is_not(None))
    fields = (posts.c.id, posts.c.platform, posts.c.language, posts.c.text)
    query = (
        select(*fields, evidence.c.abusive, participants.c.correction, IS_ATTACK.label("attack"))
        .join_from(evidence, posts)
        .outerjoin(participants, WROTE & participants.c.correction.is_not(None))
        .where(
            evidence.c.incident_id.in_(touched.union(kept)),
            posts.c.text != "",
            within(actor, posts.c.platform),
        )
        .where(evidence.c.abusive.is_not(None) | participants.c.correction.is_not(None))
        .order_by(evidence.c.arrival)
    )
    async for row in await connection.stream(query):
        # An attacker's small talk would teach the cascade nothing about attacking.
        role = None if row.correction in ATTACKERS and not row.attack else row.correction
        label = None if row.abusive is None else int(row.abusive)
        if role or label is not None:
            yield {column.name: row._mapping[column] for column in fields} | {"label": label, "role": role}
