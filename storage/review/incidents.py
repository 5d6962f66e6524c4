"""Reading incidents, with moderators' corrections in place."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Text,
    bindparam,
    case,
    cast,
    func,
    literal,
    select,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import episodes, evidence, incidents, participants, posts
from upstander.core.incident import ALERT_ITEMS, POST_FIELDS, Evidence, Incident, Participant, Role, person
from upstander.core.policy import ABUSE, NONE
from upstander.core.review import Status

OPENED = incidents.c.severity.is_not(None)  # the other rows are candidates
STANDING = episodes.c.merged_into.is_(None) & OPENED
SET_ASIDE = incidents.c.quiet & (incidents.c.status == Status.OPEN)  # in the queue's quiet tab
SPARED = (Role.VICTIM, Role.DEFENDER)  # the roles that are blamed for nothing
ROLE = func.coalesce(participants.c.correction, participants.c.role)
IS_ATTACK = func.coalesce(evidence.c.abusive, evidence.c.flagged & ~evidence.c.distress, False)
IN_ORDER = (evidence.c.created_at, evidence.c.arrival)
# A correction settles what was unclear, and only a victim is provoked.
MEMBER_MARKS = (
    (participants.c.unclear & participants.c.correction.is_(None)).label("unclear"),
    (participants.c.provoked & (ROLE == Role.VICTIM)).label("provoked"),
    participants.c.at_risk,
)
HARMLESS: dict[str, object] = {"flagged": False, "threat": False, "hostility": NONE, "harms": ()}
WROTE = (participants.c.incident_id == evidence.c.incident_id) & (
    (participants.c.author_id == evidence.c.author_id)
    | (evidence.c.author_id.is_(None) & (participants.c.post_id == evidence.c.post_id))
)
ROLE_ORDER = case({role.value: i for i, role in enumerate(Role)}, value=ROLE)


def post_columns(names: Iterable[str]) -> list[ColumnElement[Any]]:
    """A post's own columns as they read in an incident, and then what the incident says of the post.

    `flagged` stays the model's, beside the moderator's `abusive`. The harms and the level follow the latter.
    """

    def own(name: str) -> ColumnElement[Any]:
        column = posts.c[name]
        if name not in HARMLESS:
            return column
        harmless, repeats = literal(HARMLESS[name], column.type), evidence.c.quotes.is_not(None)
        cases = [(repeats if name == "flagged" else repeats | evidence.c.abusive.is_(False), harmless)]
        if name == "hostility":
            cases.insert(0, (evidence.c.abusive, func.greatest(column, ABUSE)))  # type: ignore[arg-type]
        return case(*cases, else_=column).label(name)

    return [*map(own, names), *evidence.c["aimed_at", "aim", "quotes", "abusive"]]


def merged_ids(incident_id: str | ColumnElement[str]) -> Select[Any]:
    """The ids of an incident and of all that were merged into it. Their histories are one."""
    ids = select(cast(incident_id, Text).label("id")).cte(recursive=True)
    ids = ids.union_all(select(episodes.c.id).where(episodes.c.merged_into == ids.c.id))
    return select(ids.c.id)


async def former_ids(connection: AsyncConnection, incident_id: str) -> list[str]:
    """The ids of those that were merged into an incident."""
    return [found for found in await connection.scalars(merged_ids(incident_id)) if found != incident_id]


async def kept_id(connection: AsyncConnection, incident_id: str) -> str:
    """The id of the incident that this one has become a part of, or else its own."""
    while later := await connection.scalar(
        select(episodes.c.merged_into).where(episodes.c.id == incident_id)
    ):
        incident_id = later
    return incident_id


async def read_all(connection: AsyncConnection) -> AsyncIterator[Incident]:
    """Every incident, oldest first."""
    listing = select(incidents.c.id).join(episodes).where(STANDING)
    for incident_id in await connection.scalars(listing.order_by(incidents.c.opened_at, incidents.c.id)):
        yield await read(connection, incident_id)


_THIS = bindparam("this", type_=Text)
_HEAD = (
    select(incidents, episodes.c.platform, func.now().label("now"))
    .join(episodes)
    .where(incidents.c.id == _THIS)
)
_PEOPLE = (
    select(*participants.c["author_id", "author_name", "post_id"], ROLE.label("role"), *MEMBER_MARKS)
    .add_columns(participants.c.correction.is_not(None).label("corrected"))
    .add_columns(
        case((participants.c.correction.is_(None), participants.c.confidence), else_=1.0).label("confidence")
    )
    .where(participants.c.incident_id == _THIS)
)
_EVERYBODY = _PEOPLE.order_by(ROLE_ORDER, participants.c.position)
_INVOLVED = (
    _PEOPLE.where((ROLE != Role.BYSTANDER) | participants.c.at_risk | MEMBER_MARKS[0])
    .order_by(ROLE != Role.VICTIM, ~participants.c.at_risk, ROLE_ORDER, participants.c.position)
    .limit(ALERT_ITEMS)
)
_POSTS = select(*post_columns(POST_FIELDS)).join_from(posts, evidence).where(evidence.c.incident_id == _THIS)
_SPARED = select(func.coalesce(participants.c.author_id, participants.c.post_id)).where(
    participants.c.incident_id == _THIS, among(ROLE, SPARED)
)
# What a victim or a defender said back is no part of the harm, unless a moderator has ruled that it is abuse.
_SAID_BACK = func.coalesce(evidence.c.author_id, evidence.c.post_id).in_(_SPARED) & evidence.c.abusive.is_(
    None
)
_GRAVEST = (
    _POSTS.add_columns(
        func.coalesce(select(ROLE).where(WROTE).limit(1).scalar_subquery(), Role.BYSTANDER).label("role")
    )
    .where(evidence.c.distress | (IS_ATTACK & ~_SAID_BACK))
    .order_by(
        ~evidence.c.distress,
        evidence.c.abusive.is_(None),
        ~posts.c.threat,
        evidence.c.score.desc(),
        *IN_ORDER,
    )
    .limit(ALERT_ITEMS)
)


async def head(connection: AsyncConnection, incident_id: str) -> Row[*tuple[Any, ...]]:
    return (await connection.execute(_HEAD, {"this": incident_id})).one()


async def read(connection: AsyncConnection, incident_id: str, *, with_posts: bool = True) -> Incident:
    this = {"this": incident_id}
    people = [Participant(**row._asdict()) for row in await connection.execute(_EVERYBODY, this)]
    roles = {(p.author_id, p.post_id): p.role for p in people}
    items = await connection.execute(_POSTS.order_by(*IN_ORDER), this) if with_posts else ()
    return Incident(
        **(await head(connection, incident_id))._asdict(),
        participants=people,
        posts=[Evidence(**item._asdict(), role=roles[person(item.author_id, item.id)]) for item in items],
    )


async def involved(connection: AsyncConnection, incident_id: str) -> list[Participant]:
    """The people whom an alert names: victims first, and no bystander who is neither at risk nor unclear."""
    return [
        Participant(**row._asdict()) for row in await connection.execute(_INVOLVED, {"this": incident_id})
    ]


async def gravest(connection: AsyncConnection, incident_id: str) -> list[Evidence]:
    """The posts that an alert lists: distress, and then the attacks as moderators have corrected them."""
    return [Evidence(**row._asdict()) for row in await connection.execute(_GRAVEST, {"this": incident_id})]
