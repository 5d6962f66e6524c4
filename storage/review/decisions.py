"""Changing an incident's status. Each change is stored, audited and announced in one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.accounts.platforms import within
from storage.alerts import announcements
from storage.review import actions, leases, unread, withdrawals
from storage.review.actions import HAS_ACTIONS, STANDS, Request, Translate
from storage.review.annotations import Assessing, require_participant
from storage.review.corrections import OF_ROLE
from storage.review.incidents import kept_id, merged_ids
from storage.review.leases import FREE, RULED, Locked, for_change, locked
from storage.tables import corrections, decisions, episodes, incidents
from upstander.core.access import Actor, Scope
from upstander.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from upstander.core.incident import AlertType, Person, Role
from upstander.core.review import CLOSED, WAITING, Decision, Status

Made = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Ruling:
    version: int  # the incident's, as the moderator saw it
    read_version: int | None  # the one up to which they have read its posts, if they say
    outcome: Status
    reason: str
    actions: Sequence[Request] = ()
    roles: Mapping[Person, Role] = field(default_factory=dict)  # those that the moderator affirms


async def decide(
    connection: AsyncConnection,
    assessor: Assessing,
    actor: Actor,
    incident_id: str,
    ruling: Ruling,
    translate: Translate,
) -> Decision:
    """It covers what the moderator saw. If later posts would open an incident, they reopen this one."""
    await locked(connection, actor, incident_id)
    if again := await _sent_before(connection, actor, incident_id, ruling):
        return await _with_actions(connection, again)
    row = await for_change(connection, actor, incident_id, ruling.version)
    outcome, confirms = ruling.outcome, ruling.outcome == Status.CONFIRMED
    if (ruling.actions or ruling.roles) and not confirms:
        raise InvalidError("Only a confirmation can carry actions or affirm roles.")
    if row.status == outcome and not (ruling.actions or ruling.roles):
        raise ConflictError("This incident already has that status.")
    overturned = await _confirmations(connection, incident_id) if outcome == Status.DISMISSED else []
    made = await _record(
        connection,
        row,
        outcome,
        ruling.reason,
        account_id=actor.account.id,
        seen_version=ruling.version,
        held=row.holder_id == actor.account.id,
    )
    await connection.execute(
        update(decisions).where(decisions.c.id.in_(overturned)).values(overturned_by=made.id)
    )
    for (author_id, post_id), role in ruling.roles.items():
        await require_participant(connection, incident_id, author_id, post_id)
        affirmed = {
            "kind": OF_ROLE,
            "author_id": author_id,
            "post_id": post_id,
            "role": role,
            "decision_id": made.id,
        }
        await connection.execute(
            insert(corrections).values(incident_id=incident_id, account_id=actor.account.id, **affirmed)
        )
    async with withdrawals.following_roles(connection, actor, incident_id, ruling.roles):
        await _reassess(connection, assessor, row, [made.id, *overturned])

    read = await unread.read_up_to(connection, actor, incident_id, ruling.version, ruling.read_version)
    unseen = outcome in CLOSED and await assessor.is_news(connection, incident_id, read)
    if unseen and not confirms:
        raise unread.UnreadError(incident_id, read)
    if outcome in CLOSED and not unseen:
        await unread.forget(connection, incident_id)
    await actions.take(connection, row, made.id, ruling.actions, translate)
    decided = read if outcome in CLOSED else row.decided_version
    await _set_status(connection, row, outcome, _waiting_since(row, made), decided_version=decided, **RULED)
    decision = await _with_actions(connection, made)
    await audit.record(
        connection,
        actor,
        f"incident.{outcome}",
        incident_id,
        decision_id=made.id,
        actions=len(decision.actions),
    )
    if decision.actions and not row.announced_severity:  # the platform must hear of it, even if it is quiet
        await announcements.announce_change(connection, incident_id, wanted=True)
    kind: AlertType = "incident.decided" if outcome in CLOSED else "incident.escalated"
    await announcements.announce(connection, incident_id, kind, decision)
    if unseen:
        await reopen(connection, await locked(connection, actor, incident_id))
    return decision


async def reopen(connection: AsyncConnection, row: Locked) -> None:
    await move(connection, row, Status.OPEN)
    await announcements.announce(connection, row.id, "incident.reopened")


async def move(connection: AsyncConnection, row: Locked, status: Status) -> None:
    """A change of status that no person made."""
    made = await _record(connection, row, status, "")
    await _set_status(connection, row, status, _waiting_since(row, made), version=incidents.c.version + 1)


async def undo(
    connection: AsyncConnection, assessor: Assessing, actor: Actor, decision_id: int, lease: timedelta
) -> Decision:
    """Take back a decision and its actions: one's own, or for an admin anybody's.

    Once the incident has reopened, merged or been decided again, its status stays, and only the
    decision's actions and roles are left to take back.
    """
    this = decisions.c.id == decision_id
    visible = (
        select(decisions)
        .join(episodes, episodes.c.id == decisions.c.incident_id)
        .where(this, decisions.c.account_id.is_not(None), within(actor, episodes.c.platform))
    )
    if (made := (await connection.execute(visible)).first()) is None:
        raise NotFoundError("There is no such decision.")
    if made.account_id != actor.account.id and Scope.ADMIN not in actor.scopes:
        raise ForbiddenError("Only its author or an admin can undo a decision.")
    await leases.one_at_a_time(connection, actor)
    row = await for_change(connection, actor, await kept_id(connection, made.incident_id), None)
    if decision_id not in await undoable(connection, row.id):
        raise ConflictError("That decision no longer stands, so it cannot be undone.")
    made = (await connection.execute(visible)).one()  # it may have changed while we waited for the row
    standing = (decisions.c.incident_id == made.incident_id) & decisions.c.undone_at.is_(None)
    since_then = select(*decisions.c["id", "account_id"]).where(standing, decisions.c.id > decision_id)
    later = (await connection.execute(since_then.order_by(decisions.c.id))).all()
    decision, overtaken = await _with_actions(connection, made), bool(later) or row.id != made.incident_id
    if later and later[0].account_id:  # it takes this one's place, so undoing it does not return to this one
        before = {name: getattr(made, name) for name in ("previous", "waiting_since", "previously_decided")}
        await connection.execute(update(decisions).where(decisions.c.id == later[0].id).values(before))
    await connection.execute(update(decisions).where(this).values(undone_at=func.clock_timestamp()))
    restored = update(decisions).where(decisions.c.overturned_by == decision_id).values(overturned_by=None)
    await _reassess(
        connection,
        assessor,
        row,
        [decision_id, *await connection.scalars(restored.returning(decisions.c.id))],
    )
    status, since = (row.status, row.waiting_since) if overtaken else (made.previous, made.waiting_since)
    replaced = any(each.account_id for each in later) or row.id != made.incident_id
    decided = row.decided_version if replaced else made.previously_decided
    await _set_status(connection, row, status, since, decided_version=decided, **RULED)
    await audit.record(connection, actor, "incident.undone", row.id, decision_id=decision_id)
    await announcements.announce(connection, made.incident_id, "incident.undone", decision)
    if status in CLOSED and await assessor.is_news(connection, row.id, decided or 0):
        # It must not close over them unseen.
        await reopen(connection, await locked(connection, actor, row.id))
    elif status in WAITING and (row.held or (made.held and made.account_id == actor.account.id)):
        await leases.claim(connection, actor, row.id, lease)
    return decision


async def undoable(connection: AsyncConnection, incident_id: str) -> set[int]:
    """The decision behind the incident's status, and any other whose actions or roles still stand."""
    latest = select(func.max(decisions.c.id)).where(
        decisions.c.incident_id == incident_id, decisions.c.undone_at.is_(None)
    )
    affirms = exists().where(
        corrections.c.incident_id == decisions.c.incident_id, corrections.c.decision_id == decisions.c.id
    )
    query = select(decisions.c.id).where(
        decisions.c.incident_id.in_(merged_ids(incident_id)),
        decisions.c.account_id.is_not(None),
        STANDS,
        (decisions.c.id == latest.correlate(None).scalar_subquery()) | HAS_ACTIONS | affirms,
    )
    return set(await connection.scalars(query))


async def _sent_before(
    connection: AsyncConnection, actor: Actor, incident_id: str, ruling: Ruling
) -> Made | None:
    same = {"incident_id": incident_id, "account_id": actor.account.id, "seen_version": ruling.version}
    same |= {"outcome": ruling.outcome, "reason": ruling.reason, "undone_at": None, "overturned_by": None}
    if (made := (await connection.execute(select(decisions).filter_by(**same))).first()) is None:
        return None
    affirmed = await connection.execute(
        select(*corrections.c["author_id", "post_id", "role"]).where(
            corrections.c.incident_id == incident_id, corrections.c.decision_id == made.id
        )
    )
    roles = {(author_id, post_id): role for author_id, post_id, role in affirmed}
    return (
        made if roles == ruling.roles and await actions.match(connection, made.id, ruling.actions) else None
    )


async def _confirmations(connection: AsyncConnection, incident_id: str) -> list[int]:
    """Those that a dismissal would overturn. One from before a reopening was about other posts."""
    mine = (decisions.c.incident_id == incident_id) & decisions.c.undone_at.is_(None)
    reopening = select(func.coalesce(func.max(decisions.c.id), 0)).where(
        mine, decisions.c.outcome == Status.OPEN
    )
    query = select(decisions.c.id).where(
        mine, decisions.c.outcome == Status.CONFIRMED, decisions.c.overturned_by.is_(None)
    )
    return list(
        await connection.scalars(query.where(decisions.c.id > reopening.correlate(None).scalar_subquery()))
    )


async def _reassess(
    connection: AsyncConnection, assessor: Assessing, row: Locked, decision_ids: list[int]
) -> None:
    """If these decisions affirmed any roles. Whether the incident reopens is for the caller to settle."""
    affirmed = exists().where(
        corrections.c.incident_id.in_(merged_ids(row.id)), corrections.c.decision_id.in_(decision_ids)
    )
    if await connection.scalar(select(affirmed)):
        await connection.execute(
            update(incidents).where(incidents.c.id == row.id).values(decided_version=None)
        )
        await assessor.assess_now(connection, row.id)


async def _with_actions(connection: AsyncConnection, made: Made) -> Decision:
    own = await actions.of_decisions(connection, decisions.c.id == made.id)
    earlier = await actions.of_decisions(connection, decisions.c.overturned_by == made.id)
    return Decision(**made._asdict(), actions=own, reversed=earlier)


async def _record(
    connection: AsyncConnection, row: Locked, outcome: Status, reason: str, **others: object
) -> Made:
    made = insert(decisions).values(
        incident_id=row.id,
        outcome=outcome,
        reason=reason,
        previous=row.status,
        waiting_since=row.waiting_since,
        version=row.version + 1,
        previously_decided=row.decided_version,
        **others,
    )
    return (await connection.execute(made.returning(decisions))).one()


def _waiting_since(row: Locked, made: Made) -> datetime:
    moment: datetime = made.at if row.status in CLOSED and made.outcome not in CLOSED else row.waiting_since
    return moment


async def _set_status(
    connection: AsyncConnection, row: Locked, status: Status, waiting_since: datetime, **others: object
) -> None:
    change = update(incidents).where(incidents.c.id == row.id)
    await connection.execute(change.values(status=status, waiting_since=waiting_since, **FREE, **others))
