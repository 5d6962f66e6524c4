"""An incident's posts and participants, a page at a time."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import ColumnElement, Select, func, select, tuple_, union_all
from sqlalchemy.dialects.postgresql import JSONB, aggregate_order_by
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.paging import Page, Paging, Serial, fetch_page
from storage.review.actions import IN_FORCE
from storage.review.incidents import (
    IN_ORDER,
    IS_ATTACK,
    MEMBER_MARKS,
    ROLE,
    ROLE_ORDER,
    merged_ids,
    post_columns,
)
from storage.tables import actions, decisions, evidence, participants, posts, user_reports, versions
from upstander.core.incident import Person, Role, person
from upstander.core.policy import JAB, Aim, Harm
from upstander.core.post import Id

_REPORTS = (user_reports.c.platform == evidence.c.platform) & (user_reports.c.post_id == evidence.c.post_id)
_OF_CONCERN = IS_ATTACK | evidence.c.distress | evidence.c.reported


class Member(BaseModel):
    """A participant, with the model's suggestion beside the role that stands."""

    author_id: str | None
    post_id: str | None = Field(description="For the author of an anonymous post.")
    author_name: str | None
    role: Role
    corrected: bool
    suggested_role: Role
    confidence: float = Field(description="In the suggested role.")
    unclear: bool = Field(description="They may have had a part, but the posts do not show which.")
    provoked: bool = Field(description="A victim whose own offensive post drew the abuse.")
    at_risk: bool = Field(description="They may harm themselves.")


class Version(BaseModel):
    written_at: datetime
    text: str
    score: float | None
    flagged: bool | None


class ThreadPost(BaseModel):
    id: str
    thread_id: str
    parent_id: str | None
    author_id: str | None
    author_name: str | None
    target_id: str | None
    text: str
    url: str | None
    media: tuple[str, ...]
    created_at: datetime
    edited_at: datetime | None
    edited: bool
    deleted: bool
    erased: bool
    language: str
    score: float | None
    flagged: bool | None
    threat: bool
    words: tuple[str, ...]
    terms: tuple[str, ...] = Field(description="The platform's own, which made it abuse or were left out.")
    model: str | None
    hostility: int | None = Field(description="0 to 3. Null if unread, or stored before there were levels.")
    harms: tuple[Harm, ...]
    distress: bool
    aim: Aim | None = Field(description="For a hostile post.")
    aimed_at: str | None
    quotes: str | None = Field(description="The post whose abuse it only repeats, so that it is not flagged.")
    abusive: bool | None = Field(description="A moderator's correction of the flag.")
    reports: int = Field(description="By the platform's users.")
    version: int = Field(description="The incident's, when this post came, was edited or was first reported.")
    role: Role = Role.BYSTANDER
    versions: list[Version] = Field(description="Of a flagged or distress post, those other than `text`.")
    is_attack: SkipJsonSchema[bool] = Field(exclude=True)

    @property
    def of_concern(self) -> bool:
        return self.is_attack or self.distress or bool(self.reports)


class PostQuery(Paging):
    limit: int = Field(100, ge=1, le=500)
    flagged: bool = Field(
        False, description="Only posts that are flagged (as corrected), distress or reported."
    )
    author_id: Id | None = None
    start: Id | None = Field(None, description="Begin at the post with this id.")
    since: Serial | None = Field(None, description="A version of the incident, after which posts are new.")
    only: Literal["new", "opening"] | None = Field(None, description="New posts, or those that opened it.")


async def page_of_posts(connection: AsyncConnection, incident_id: str, query: PostQuery) -> Page[ThreadPost]:
    found = _posts(incident_id)
    if query.flagged:
        found = found.where(_OF_CONCERN)
    if query.only == "new":
        found = found.where(evidence.c.version > (query.since or 0))
    if query.only == "opening":
        first = select(func.min(evidence.c.version)).where(evidence.c.incident_id == incident_id, _OF_CONCERN)
        found = found.where(_OF_CONCERN, evidence.c.version == first.correlate(None).scalar_subquery())
    if query.author_id:
        found = found.where(evidence.c.author_id == query.author_id)
    if query.start:
        place = select(*IN_ORDER).where(
            evidence.c.incident_id == incident_id, evidence.c.post_id == query.start
        )
        if begin := (await connection.execute(place)).first():
            found = found.where(tuple_(*IN_ORDER) >= tuple(begin))
    page = await fetch_page(connection, found, IN_ORDER, query, ThreadPost)
    await _cast(connection, incident_id, page.items)
    return page


async def count_new(connection: AsyncConnection, incident_id: str, since: int) -> tuple[int, int]:
    """The posts since a version, and how many of them are flagged, distress or reported."""
    query = select(func.count(), func.count().filter(_OF_CONCERN))
    new, concerning = (
        await connection.execute(
            query.where(evidence.c.incident_id == incident_id, evidence.c.version > since)
        )
    ).one()
    return new, concerning


async def not_acted_on(connection: AsyncConnection, incident_id: str, most: int) -> list[ThreadPost]:
    """The latest of those that are flagged (as corrected) or reported, and have no action."""
    acted = (
        select(actions.c.post_id)
        .join(decisions)
        .where(decisions.c.incident_id.in_(merged_ids(incident_id)), IN_FORCE)
    )
    latest = (
        select(evidence.c.post_id)
        .where(evidence.c.incident_id == incident_id, IS_ATTACK | evidence.c.reported)
        .where(evidence.c.post_id.not_in(acted.where(actions.c.post_id.is_not(None))))
        .order_by(*(column.desc() for column in IN_ORDER))
    )
    return await posts_by_id(connection, incident_id, list(await connection.scalars(latest.limit(most))))


async def answers_to_abuse(connection: AsyncConnection, incident_id: str, ids: Collection[str]) -> set[str]:
    """Of these posts, those that may be a victim's or a defender's answer.

    Such a post replies to a hostile or reported post, is aimed at the author of an attack or of a
    reported post, or is by somebody who filed a report.
    """
    here = select(evidence.c.post_id).where(evidence.c.incident_id == incident_id).correlate(None)
    accused = here.where(IS_ATTACK | evidence.c.reported)
    jabs = here.join(posts).where(posts.c.hostility >= JAB, evidence.c.abusive.is_(None))
    reporters = here.join(user_reports, _REPORTS).with_only_columns(user_reports.c.reporter_id)
    answers = here.join(posts).where(
        among(evidence.c.post_id, ids),
        posts.c.parent_id.in_(union_all(accused, jabs))
        | evidence.c.aimed_at.in_(accused.with_only_columns(evidence.c.author_id))
        | evidence.c.author_id.in_(reporters),
    )
    return set(await connection.scalars(answers))


async def posts_by_id(
    connection: AsyncConnection, incident_id: str, ids: Collection[str]
) -> list[ThreadPost]:
    return await all_posts(connection, incident_id, among(evidence.c.post_id, ids))


async def all_posts(
    connection: AsyncConnection, incident_id: str, *conditions: ColumnElement[bool]
) -> list[ThreadPost]:
    rows = await connection.execute(_posts(incident_id).where(*conditions).order_by(*IN_ORDER))
    found = [ThreadPost(**row._asdict()) for row in rows]
    await _cast(connection, incident_id, found)
    return found


async def page_of_members(connection: AsyncConnection, incident_id: str, paging: Paging) -> Page[Member]:
    """Victims first, and bystanders last."""
    return await fetch_page(
        connection, _members(incident_id), [ROLE_ORDER, participants.c.position], paging, Member
    )


async def members(
    connection: AsyncConnection, incident_id: str, people: Collection[Person]
) -> dict[Person, Member]:
    chosen: ColumnElement[bool] = among(participants.c.author_id, [author for author, _ in people if author])
    if anonymous := [post for _, post in people if post]:
        chosen |= among(participants.c.post_id, anonymous)
    rows = await connection.execute(_members(incident_id).where(chosen))
    return {(row.author_id, row.post_id): Member(**row._asdict()) for row in rows}


async def leading(connection: AsyncConnection, incident_id: str, each: int) -> list[Member]:
    """The first few in each role, and of the bystanders only those who are at risk or unclear."""
    bystander, at_risk = ROLE.in_([Role.BYSTANDER]), participants.c.at_risk
    groups = [
        at_risk,
        *(ROLE.in_([role]) & ~at_risk for role in Role if role != Role.BYSTANDER),
        bystander & participants.c.unclear & participants.c.correction.is_(None) & ~at_risk,
    ]
    firsts = [
        _members(incident_id).where(group).order_by(participants.c.position).limit(each) for group in groups
    ]
    return [Member(**row._asdict()) for row in await connection.execute(union_all(*firsts))]


async def role_counts(connection: AsyncConnection, incident_id: str) -> dict[Role, int]:
    rows = await connection.execute(
        select(ROLE, func.count()).where(participants.c.incident_id == incident_id).group_by(ROLE)
    )
    return dict.fromkeys(Role, 0) | {Role(role): count for role, count in rows}


async def _cast(connection: AsyncConnection, incident_id: str, found: list[ThreadPost]) -> None:
    authors = await members(connection, incident_id, {person(post.author_id, post.id) for post in found})
    for post in found:
        post.role = authors[person(post.author_id, post.id)].role


def _posts(incident_id: str) -> Select[*tuple[Any, ...]]:
    own = post_columns(column.name for column in posts.c if column.name in ThreadPost.model_fields)
    version = func.to_jsonb(versions.table_valued())
    others = select(func.jsonb_agg(aggregate_order_by(version, versions.c.written_at))).where(
        posts.c.edited, versions.c.platform == posts.c.platform, versions.c.post_id == posts.c.id
    )
    listed = func.coalesce(others.scalar_subquery(), func.jsonb_build_array(), type_=JSONB).label("versions")
    return (
        select(
            *own,
            listed,
            evidence.c.version,
            IS_ATTACK.label("is_attack"),
            select(func.count()).where(_REPORTS).scalar_subquery().label("reports"),
        )
        .join_from(evidence, posts)
        .where(evidence.c.incident_id == incident_id)
    )


def _members(incident_id: str) -> Select[*tuple[Any, ...]]:
    return select(
        participants.c.author_id,
        participants.c.post_id,
        participants.c.author_name,
        participants.c.confidence,
        ROLE.label("role"),
        participants.c.role.label("suggested_role"),
        participants.c.correction.is_not(None).label("corrected"),
        *MEMBER_MARKS,
    ).where(participants.c.incident_id == incident_id)
