"""Changing an incident's status. Each change is stored, audited and announced in one transaction."""

from datetime import datetime

from sqlalchemy import func, insert, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.alerts import announcements
from storage.review.incidents import ROLE
from storage.review.leases import FREE, Locked, for_change, locked
from storage.tables import decisions, findings, incidents, participants
from upstander.core.access import Actor, Scope
from upstander.core.errors import ConflictError, ForbiddenError, NotFoundError
from upstander.core.incident import AlertType, Role
from upstander.core.review import CLOSED, Decision, Status


async def decide(
    connection: AsyncConnection, actor: Actor, incident_id: str, version: int, outcome: Status, reason: str
) -> Decision:
    row = await for_change(connection, actor, incident_id, version)
    if row.status == outcome:
        raise ConflictError("This incident already has that status.")
    decision = await _record(connection, row, outcome, reason, actor.account.id)
    if outcome == Status.CONFIRMED:
        cast = select(literal(decision.id), participants.c.author_id, ROLE).where(
            participants.c.incident_id == incident_id,
            participants.c.author_id.is_not(None),
            ROLE.not_in([Role.BYSTANDER]),
        )
        await connection.execute(insert(findings).from_select(["decision_id", "author_id", "role"], cast))
    await audit.record(connection, actor, f"incident.{outcome}", incident_id, decision_id=decision.id)
    kind: AlertType = "incident.decided" if outcome in CLOSED else "incident.escalated"
    await announcements.announce(connection, incident_id, kind, decision)
    return decision


async def reopen(connection: AsyncConnection, row: Locked) -> None:
    await _record(connection, row, Status.OPEN, "", None)
    await announcements.announce(connection, row.id, "incident.reopened")


async def undo(connection: AsyncConnection, actor: Actor, decision_id: int) -> Decision:
    """Take back an incident's latest decision: one's own, or for an admin anybody's."""
    this = decisions.c.id == decision_id
    made = (
        await connection.execute(select(decisions).where(this, decisions.c.account_id.is_not(None)))
    ).first()
    if made is None:
        raise NotFoundError("There is no such decision.")
    if made.account_id != actor.account.id and Scope.ADMIN not in actor.scopes:
        raise ForbiddenError("Only its author or an admin can undo a decision.")
    row = await for_change(connection, actor, made.incident_id, None)
    latest = select(func.max(decisions.c.id)).where(
        decisions.c.incident_id == row.id, decisions.c.undone_at.is_(None)
    )
    if await connection.scalar(latest) != decision_id:
        raise ConflictError("That decision no longer stands, so it cannot be undone.")
    await connection.execute(update(decisions).where(this).values(undone_at=func.clock_timestamp()))
    await _set_status(connection, row, made.previous, made.waiting_since)
    decision = Decision(**made._asdict())
    await audit.record(connection, actor, "incident.undone", row.id, decision_id=decision_id)
    await announcements.announce(connection, row.id, "incident.undone", decision)
    if made.previous in CLOSED and row.status not in CLOSED and row.version != made.version:
        # It changed while it was escalated, and the earlier decision must not close over that unseen.
        await reopen(connection, await locked(connection, row.id))
    return decision


async def _record(
    connection: AsyncConnection, row: Locked, outcome: Status, reason: str, account_id: int | None
) -> Decision:
    result = await connection.execute(
        insert(decisions)
        .values(
            incident_id=row.id,
            account_id=account_id,
            outcome=outcome,
            reason=reason,
            previous=row.status,
            waiting_since=row.waiting_since,
            version=row.version + 1,
        )
        .returning(decisions)
    )
    decision = Decision(**result.one()._asdict())
    waits_again = row.status in CLOSED and outcome not in CLOSED
    await _set_status(connection, row, outcome, decision.at if waits_again else row.waiting_since)
    return decision


async def _set_status(
    connection: AsyncConnection, row: Locked, status: Status, waiting_since: datetime
) -> None:
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == row.id)
        .values(status=status, waiting_since=waiting_since, version=incidents.c.version + 1, **FREE)
    )
