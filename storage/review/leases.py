"""Who holds an incident. Its row lock puts moderators and the roles agent in one order."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select, true, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.database import lock
from storage.review.incidents import OPENED, SET_ASIDE
from storage.review.queue import BY_PRIORITY, IS_HELD, Filters, conditions, searched
from storage.tables import accounts, episodes, incidents
from upstander.core.access import Actor, Scope
from upstander.core.errors import ConflictError, HeldError, NotFoundError, StaleError
from upstander.core.review import WAITING, Status

Locked = Row[*tuple[Any, ...]]
FREE = {"holder_id": None, "held_until": None}
RULED = {"version": incidents.c.version + 1, "ruled_version": incidents.c.version + 1}  # by a person


async def locked(connection: AsyncConnection, actor: Actor, incident_id: str) -> Locked:
    """The incident's row, which nobody else can change until this transaction ends."""
    query = select(incidents, IS_HELD.label("held"), episodes.c.merged_into, episodes.c.platform).join(
        episodes
    )
    result = await connection.execute(
        query.where(
            incidents.c.id == incident_id, OPENED, within(actor, episodes.c.platform)
        ).with_for_update(of=incidents)
    )
    if (row := result.first()) is None:
        raise NotFoundError("There is no such incident.")
    if row.merged_into:
        raise StaleError("This incident has been merged into another. Look at it again.")
    return row


async def for_change(
    connection: AsyncConnection, actor: Actor, incident_id: str, version: int | None
) -> Locked:
    """The locked row, provided that nobody else holds the incident and no person has changed it since
    that version. New posts alone do not make a version stale, or nobody could decide a live pile-on.
    """
    row = await locked(connection, actor, incident_id)
    if row.held and row.holder_id != actor.account.id:
        name = await connection.scalar(select(accounts.c.name).where(accounts.c.id == row.holder_id))
        raise HeldError("%(name)s is working on this incident.", name=name)
    if version is not None and not row.ruled_version <= version <= row.version:
        raise StaleError("This incident has changed since you saw it. Look at it again.")
    return row


async def claim(connection: AsyncConnection, actor: Actor, incident_id: str, lease: timedelta) -> None:
    """Take or renew the lease."""
    await one_at_a_time(connection, actor)
    if (await for_change(connection, actor, incident_id, None)).status not in WAITING:
        raise ConflictError("This incident has been decided already.")
    await _grant(connection, actor, incident_id, lease)


async def claim_next(
    connection: AsyncConnection, actor: Actor, filters: Filters, lease: timedelta, after: str | None
) -> str | None:
    """Take the first free incident that waits: the first beyond `after`, if there is one."""
    await one_at_a_time(connection, actor)
    matching = await searched(connection, filters)
    statuses = [status for status in filters.status if status in WAITING] or [Status.OPEN]
    query = (
        select(incidents.c.id)
        .join(episodes)
        .where(*conditions(filters.model_copy(update={"status": statuses}), actor, matching))
        .where(true() if filters.asks_about_quiet else ~SET_ASIDE)
        .where(~IS_HELD | (incidents.c.holder_id == actor.account.id))
        .order_by(*BY_PRIORITY)
        .limit(1)
        .with_for_update(of=incidents, skip_locked=True)
    )
    places: list[list[ColumnElement[bool]]] = [[]]
    if skipped := (await connection.execute(select(*BY_PRIORITY).where(incidents.c.id == after))).first():
        places.insert(0, [tuple_(*BY_PRIORITY) > tuple(skipped)])
    for place in places:
        if found := await connection.scalar(query.where(*place)):
            await _grant(connection, actor, found, lease)
            return str(found)
    return None


async def release(connection: AsyncConnection, actor: Actor, incident_id: str) -> None:
    """An admin may release anybody's."""
    if Scope.ADMIN in actor.scopes:
        await locked(connection, actor, incident_id)
    else:
        await for_change(connection, actor, incident_id, None)
    await connection.execute(update(incidents).where(incidents.c.id == incident_id).values(FREE))


async def one_at_a_time(connection: AsyncConnection, actor: Actor) -> None:
    await lock(connection, f"claims of {actor.account.id}")


async def _grant(connection: AsyncConnection, actor: Actor, incident_id: str, lease: timedelta) -> None:
    """A moderator holds one incident, so taking another gives back the last."""
    held = select(incidents.c.id).where(incidents.c.holder_id == actor.account.id)
    await connection.execute(
        update(incidents).where(incidents.c.id.in_(held.with_for_update(skip_locked=True))).values(FREE)
    )
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == incident_id)
        .values(holder_id=actor.account.id, held_until=func.now() + lease)
    )
