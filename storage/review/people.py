"""One person's part in incidents, with what moderators affirmed kept apart from what the model suggests."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Subquery, case, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.paging import Page, Paging, fetch_page
from storage.review import actions
from storage.review.actions import Taken
from storage.review.incidents import ROLE, STANDING
from storage.tables import decisions, episodes, evidence, incidents, participants, posts, watchlist
from upstander.core.episode import Reason
from upstander.core.errors import InvalidError, NotFoundError
from upstander.core.folding import fold
from upstander.core.incident import Role, Severity
from upstander.core.policy import Kind
from upstander.core.review import Status

Basis = Literal["confirmed", "suggested", "dismissed"]
_NAMES, _SEARCHED_POSTS = 10, 100


class Part(BaseModel):
    incident_id: str
    role: Role
    at_risk: bool
    basis: Basis = Field(description="A role is confirmed only if a moderator affirmed or corrected it.")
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
    watched: bool = Field(description="They are on the watchlist.")
    actions: list[Taken] = Field(description="On them and their posts, the latest first.")


async def profile(connection: AsyncConnection, platform: str, author_id: str) -> Profile:
    """Of anybody who has written or been sent a stored post, has a part in an incident, or is watched."""
    here = posts.c.platform == platform
    in_incidents = (
        select(participants.c.author_name)
        .join(episodes, episodes.c.id == participants.c.incident_id)
        .where(episodes.c.platform == platform, participants.c.author_id == author_id)
    )
    in_posts = select(posts.c.author_name).where(here, posts.c.author_id == author_id)
    names = list(
        await connection.scalars(in_incidents.limit(_SEARCHED_POSTS).union(in_posts.limit(_SEARCHED_POSTS)))
    )
    on_list = exists().where(watchlist.c.platform == platform, watchlist.c.author_id == author_id)
    watched, addressed = (
        await connection.execute(select(on_list, exists().where(here, posts.c.target_id == author_id)))
    ).one()
    if not (names or watched or addressed):
        raise NotFoundError("Nothing is stored about that person.")
    parts = _parts(platform, author_id)
    totals: dict[Basis, dict[Role, int]] = {"confirmed": {}, "suggested": {}, "dismissed": {}}
    key = (parts.c.basis, parts.c.role)
    for basis, role, count in await connection.execute(select(*key, func.count()).group_by(*key)):
        totals[basis][role] = count
    return Profile(
        platform=platform,
        author_id=author_id,
        names=sorted(filter(None, names))[:_NAMES],
        totals=totals,
        watched=watched,
        actions=await actions.of_person(connection, platform, author_id),
    )


async def page_of_parts(
    connection: AsyncConnection, platform: str, author_id: str, basis: Basis | None, paging: Paging
) -> Page[Part]:
    parts = _parts(platform, author_id)
    query = select(parts).where(parts.c.basis == basis) if basis else select(parts)
    key = [parts.c.opened_at, parts.c.incident_id, parts.c.basis]
    return await fetch_page(connection, query, key, paging, Part, descending=True)


async def id_of(connection: AsyncConnection, incident_id: str, typed: str) -> str:
    """The participant or addressee with that id or name. Anything else stands for somebody new."""
    present = select(participants.c.author_id, participants.c.author_name).where(
        participants.c.incident_id == incident_id
    )
    targets = (
        select(posts.c.platform, posts.c.target_id)
        .join(evidence)
        .where(evidence.c.incident_id == incident_id)
        .distinct()
        .subquery()
    )
    elsewhere = select(posts.c.author_name).where(
        posts.c.platform == targets.c.platform,
        posts.c.author_id == targets.c.target_id,
        posts.c.author_name.is_not(None),
    )
    addressed = select(targets.c.target_id, elsewhere.limit(1).scalar_subquery())
    signed = select(posts.c.author_id, posts.c.author_name).join(evidence)
    signed = signed.where(evidence.c.incident_id == incident_id)
    people = [
        (author, name or author)
        for author, name in await connection.execute(present.union(addressed, signed))
        if author
    ]
    wanted = fold(typed).removeprefix("@")
    found = {author for author, _ in people if author == typed} or {
        author for author, name in people if wanted in (fold(name), fold(author))
    }
    if len(found) > 1:
        raise InvalidError(
            "Several people here have that name. Give an id: %(ids)s.", ids=", ".join(sorted(found)[:_NAMES])
        )
    return str(*found) if found else typed.removeprefix("@") or typed


def _parts(platform: str, author_id: str) -> Subquery:
    # Dismissing the posts that reopened an incident leaves what was affirmed before them.
    confirmation = exists().where(
        decisions.c.incident_id == incidents.c.id, decisions.c.outcome == Status.CONFIRMED, actions.STANDS
    )
    dismissed = incidents.c.status == Status.DISMISSED
    basis = case(
        (participants.c.correction.is_not(None) & (~dismissed | confirmation), "confirmed"),
        (dismissed, "dismissed"),
        else_="suggested",
    )
    return (
        select(participants.c.incident_id, ROLE.label("role"), participants.c.at_risk, basis.label("basis"))
        .add_columns(*incidents.c["status", "severity", "kinds", "reasons", "opened_at", "last_attack"])
        .join_from(participants, incidents)
        .join(episodes)
        .where(participants.c.author_id == author_id, episodes.c.platform == platform, STANDING)
        .where(ROLE.not_in([Role.BYSTANDER]) | participants.c.at_risk)
        .subquery()
    )
