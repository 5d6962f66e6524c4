"""Taking back the penalties against a victim, a defender or a post that proves to be harmless."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.alerts import announcements
from storage.database import among
from storage.review import threads
from storage.review.actions import STANDS, UPHELD, of_decisions
from storage.review.incidents import IS_ATTACK, SPARED, merged_ids
from storage.tables import actions, decisions, evidence
from upstander.core.access import Actor
from upstander.core.incident import Person
from upstander.core.review import Decision


@asynccontextmanager
async def following_roles(
    connection: AsyncConnection, actor: Actor, incident_id: str, people: Collection[Person]
) -> AsyncIterator[None]:
    """Wraps a change to these people's roles. The caller holds the incident's row.

    A penalty stands if a moderator had already made its subject a victim or a defender, since it was
    chosen knowingly. The model's suggestion does not count: the decider may have disbelieved it.
    """
    before = {
        who for who, member in (await _spared(connection, incident_id, people)).items() if member.corrected
    }
    yield
    if cleared := (await _spared(connection, incident_id, people)).keys() - before:
        theirs = among(actions.c.author_id, [author for author, _ in cleared if author]) | among(
            actions.c.post_id, [post for _, post in cleared if post]
        )
        await _withdraw(connection, actor, incident_id, theirs)


@asynccontextmanager
async def following_flag(
    connection: AsyncConnection, actor: Actor, incident_id: str, post_id: str
) -> AsyncIterator[None]:
    """Wraps a change to a post's flag. The caller holds the incident's row.

    Penalties on its author stand, since they may rest on other posts.
    """
    is_attack = select(IS_ATTACK).where(evidence.c.incident_id == incident_id, evidence.c.post_id == post_id)
    before = await connection.scalar(is_attack)
    yield
    if before and not await connection.scalar(is_attack):
        await _withdraw(connection, actor, incident_id, actions.c.post_id == post_id)


async def _spared(
    connection: AsyncConnection, incident_id: str, people: Collection[Person]
) -> dict[Person, threads.Member]:
    members = await threads.members(connection, incident_id, people) if people else {}
    return {who: member for who, member in members.items() if member.role in SPARED}


async def _withdraw(
    connection: AsyncConnection, actor: Actor, incident_id: str, which: ColumnElement[bool]
) -> None:
    """An overturned decision's are withdrawn too, or undoing the dismissal would bring them back."""
    ruled_abusive = exists().where(
        evidence.c.incident_id == incident_id, evidence.c.post_id == actions.c.post_id, evidence.c.abusive
    )
    penalties = (
        select(actions.c.id)
        .join(decisions)
        .where(decisions.c.incident_id.in_(merged_ids(incident_id)), decisions.c.undone_at.is_(None))
        .where(
            which, actions.c.policy.is_not(None), actions.c.withdrawn_at.is_(None), ~UPHELD, ~ruled_abusive
        )
    )
    chosen = actions.c.id.in_(list(await connection.scalars(penalties)))
    carrying = select(decisions).where(
        STANDS, decisions.c.id.in_(select(actions.c.decision_id).where(chosen))
    )
    for made in await connection.execute(carrying.order_by(decisions.c.id)):
        taken_back = await of_decisions(connection, chosen & (decisions.c.id == made.id))
        part = Decision(**made._asdict(), actions=taken_back)
        await announcements.announce(connection, made.incident_id, "incident.undone", part)
        await audit.record(
            connection,
            actor,
            "incident.actions_withdrawn",
            incident_id,
            decision_id=made.id,
            actions=len(taken_back),
        )
    await connection.execute(update(actions).where(chosen).values(withdrawn_at=func.clock_timestamp()))
