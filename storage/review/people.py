"""One person's part in incidents, with what moderators confirmed kept apart from what the model suggests."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Subquery, case, exists, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.paging import Page, Paging, fetch_page
from storage.review.incidents import ROLE, STANDING
from storage.tables import decisions, episodes, findings, incidents, participants
from upstander.core.episode import Reason
from upstander.core.errors import NotFoundError
from upstander.core.incident import Role, Severity
from upstander.core.policy import Kind
from upstander.core.review import CLOSED, Status

Basis = Literal["confirmed", "suggested", "dismissed"]


class Part(BaseModel):
    incident_id: str
    role: Role
    basis: Basis = Field(description="Confirmed roles are as they stood at the decision.")
    status: Status
    severity: Severity
    kinds: list[Kind]
    reasons: list[Reason]
    last_attack: datetime


class Profile(BaseModel):
    platform: str
    author_id: str
    names: list[str]
    totals: dict[Basis, dict[Role, int]]


async def profile(connection: AsyncConnection, platform: str, author_id: str) -> Profile:
    names = await connection.scalars(
        select(participants.c.author_name)
        .join(episodes, episodes.c.id == participants.c.incident_id)
        .where(episodes.c.platform == platform, participants.c.author_id == author_id)
        .distinct()
        .limit(10)
    )
    parts = _parts(platform, author_id)
    totals: dict[Basis, dict[Role, int]] = {"confirmed": {}, "suggested": {}, "dismissed": {}}
    key = (parts.c.basis, parts.c.role)
    for basis, role, count in await connection.execute(select(*key, func.count()).group_by(*key)):
        totals[basis][role] = count
    if not (known := list(names)) and not any(totals.values()):
        raise NotFoundError("That person is in no incident.")
    return Profile(platform=platform, author_id=author_id, names=sorted(filter(None, known)), totals=totals)


async def page_of_parts(
    connection: AsyncConnection, platform: str, author_id: str, basis: Basis | None, paging: Paging
) -> Page[Part]:
    parts = _parts(platform, author_id)
    query = select(parts).where(parts.c.basis == basis) if basis else select(parts)
    key = [parts.c.opened_at, parts.c.incident_id, parts.c.basis]
    return await fetch_page(connection, query, key, paging, Part, descending=True)


def _parts(platform: str, author_id: str) -> Subquery:
    later = decisions.alias()
    overruled = exists().where(
        later.c.incident_id == decisions.c.incident_id,
        later.c.id > decisions.c.id,
        later.c.outcome.in_(CLOSED),
        later.c.undone_at.is_(None),
    )
    confirmed = (
        select(decisions.c.incident_id, findings.c.role, literal("confirmed").label("basis"))
        .join_from(findings, decisions)
        .where(findings.c.author_id == author_id, decisions.c.undone_at.is_(None), ~overruled)
        .cte()
    )
    suggested = (
        select(
            incidents.c.id,
            ROLE,
            case((incidents.c.status == Status.DISMISSED, "dismissed"), else_="suggested"),
        )
        .join_from(participants, incidents)
        .join(episodes)
        .where(participants.c.author_id == author_id, ROLE.not_in([Role.BYSTANDER]), STANDING)
        .where(~exists().where(confirmed.c.incident_id == incidents.c.id, confirmed.c.role == ROLE))
    )
    both = select(confirmed).union_all(suggested).subquery()
    return (
        select(both, *incidents.c["status", "severity", "kinds", "reasons", "opened_at", "last_attack"])
        .join_from(both, incidents, incidents.c.id == both.c.incident_id)
        .join(episodes)
        .where(episodes.c.platform == platform)
        .subquery()
    )
