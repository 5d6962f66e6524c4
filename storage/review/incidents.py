"""Reading incidents, with moderators' corrections in place."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, case, false, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import episodes, evidence, incidents, participants, posts
from upstander.core.incident import POST_FIELDS, Evidence, Incident, Participant, Role
from upstander.core.policy import NONE
from upstander.core.review import CLOSED, Status

OPENED = incidents.c.severity.is_not(None)  # the other rows are candidates
STANDING = episodes.c.merged_into.is_(None) & OPENED
SET_ASIDE = incidents.c.quiet & (incidents.c.status == Status.OPEN)  # in the queue's quiet tab
ROLE = func.coalesce(participants.c.correction, participants.c.role)
IS_ATTACK = func.coalesce(evidence.c.abusive, evidence.c.flagged & ~evidence.c.distress, False)
NO_POSTS = false()
IN_ORDER = (evidence.c.created_at, evidence.c.arrival)
# A correction settles what was unclear, and only a victim is provoked.
MEMBER_MARKS = (
    (participants.c.unclear & participants.c.correction.is_(None)).label("unclear"),
    (participants.c.provoked & ROLE.in_([Role.VICTIM])).label("provoked"),
    participants.c.at_risk,
)
HARMLESS: dict[str, object] = {"flagged": False, "threat": False, "hostility": NONE, "harms": ()}
Person = tuple[str | None, str | None]  # an author's id, or else an anonymous post's


def person(author_id: str | None, post_id: str | None) -> Person:
    return (author_id, None) if author_id else (None, post_id)


def post_columns(names: Iterable[str]) -> list[ColumnElement[Any]]:
    """A post's own columns as they read in an incident, and then what the incident says of the post."""

    def own(name: str) -> ColumnElement[Any]:
        column = posts.c[name]
        if name not in HARMLESS:
            return column
        harmless = literal(HARMLESS[name], column.type)
        return case((evidence.c.quotes.is_(None), column), else_=harmless).label(name)

    return [*map(own, names), *evidence.c["aimed_at", "aim", "quotes", "abusive"]]


def merged_ids(incident_id: str) -> Select[Any]:
    """The ids of an incident and of all that were merged into it. Their histories are one."""
    ids = select(literal(incident_id).label("id")).cte(recursive=True)
    ids = ids.union_all(select(episodes.c.id).where(episodes.c.merged_into == ids.c.id))
    return select(ids.c.id)


async def read_all(connection: AsyncConnection) -> AsyncIterator[Incident]:
    """Every incident, oldest first."""
    listing = select(incidents.c.id).join(episodes).where(STANDING)
    for incident_id in await connection.scalars(listing.order_by(incidents.c.opened_at, incidents.c.id)):
        yield await read(connection, incident_id)


async def decided(connection: AsyncConnection) -> list[tuple[str, Status]]:
    query = (
        select(incidents.c.id, incidents.c.status)
        .join(episodes)
        .where(STANDING, incidents.c.status.in_(CLOSED))
    )
    return [
        (row.id, Status(row.status))
        for row in await connection.execute(query.order_by(incidents.c.opened_at))
    ]


async def read(connection: AsyncConnection, incident_id: str, *conditions: ColumnElement[bool]) -> Incident:
    """An incident, with those of its posts that meet the conditions."""
    head = select(incidents, episodes.c.platform).join(episodes).where(incidents.c.id == incident_id)
    row = (await connection.execute(head)).one()
    people = await read_participants(connection, incident_id)
    roles = {(p.author_id, p.post_id): p.role for p in people}
    items = await connection.execute(
        select(*post_columns(POST_FIELDS))
        .join_from(posts, evidence)
        .where(evidence.c.incident_id == incident_id, *conditions)
        .order_by(*IN_ORDER)
    )
    return Incident(
        **row._asdict(),
        participants=people,
        posts=[Evidence(**item._asdict(), role=roles[person(item.author_id, item.id)]) for item in items],
    )


async def read_participants(connection: AsyncConnection, incident_id: str) -> list[Participant]:
    rows = await connection.execute(
        select(*participants.c["author_id", "author_name", "post_id", "role", "confidence", "correction"])
        .add_columns(*MEMBER_MARKS)
        .where(participants.c.incident_id == incident_id)
        .order_by(participants.c.position)
    )
    people = []
    for row in rows:
        fields = row._asdict()
        if row.correction:
            fields.update(role=row.correction, confidence=1.0, corrected=True)
        people.append(Participant(**fields))
    order = list(Role)
    return sorted(people, key=lambda participant: order.index(participant.role))
