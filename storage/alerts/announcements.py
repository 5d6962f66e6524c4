"""Announcing what has happened to an incident. The caller holds the incident's row."""

import hashlib
from datetime import timedelta

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import deliveries
from storage.pipeline import outbox
from storage.review.incidents import read
from storage.tables import episodes, evidence, incidents
from upstander.core.incident import SEVERITIES, Alert, AlertType, Incident, Role
from upstander.core.review import Decision

# Each new attacker changes the roles, so each update waits longer than the last and sums up those between.
UPDATE_WAITS = [timedelta(seconds=seconds) for seconds in (0, 10, 60, 600, 3600, 6 * 3600, 24 * 3600)]
_FLAGGED = evidence.c.flagged.is_(True)


async def announce(
    connection: AsyncConnection, incident_id: str, kind: AlertType, decision: Decision | None = None
) -> None:
    incident = None if kind == "incident.merged" else await read(connection, incident_id, _FLAGGED)
    await _send(connection, incident_id, kind, incident, decision)


async def announce_change(connection: AsyncConnection, incident_id: str, *, at_once: bool = False) -> bool:
    """If an incident is new or reads differently, announce that now or in due time. Says whether it does."""
    this = incidents.c.id == incident_id
    incident = await read(connection, incident_id, _FLAGGED)
    told = (await connection.execute(select(incidents, func.now().label("now")).where(this))).one()
    if (gist := _gist(incident)) == told.announced:
        return False
    highest = max(incident.severity, told.announced_severity or "low", key=SEVERITIES.index)
    news = {"announced": gist, "announced_severity": highest, "announced_reasons": incident.reasons}
    await connection.execute(update(incidents).where(this).values(news))
    if not told.announced:
        await _send(connection, incident_id, "incident.opened", incident)
        return True

    rose = highest != told.announced_severity
    due = (told.announced_at or told.now) + UPDATE_WAITS[min(told.updates, len(UPDATE_WAITS) - 1)]
    if at_once or rose or incident.reasons != told.announced_reasons or due <= told.now:
        await _update(connection, incident)
    else:
        await connection.execute(update(incidents).where(this).values(update_due=due))
    if rose:
        await _send(connection, incident_id, "incident.escalated", incident)
    return True


async def announce_one_due(connection: AsyncConnection) -> bool:
    due = select(incidents.c.id).where(incidents.c.update_due <= func.now()).limit(1)
    if incident_id := await connection.scalar(due.with_for_update(skip_locked=True)):
        await _update(connection, await read(connection, incident_id, _FLAGGED))
    return incident_id is not None


async def _update(connection: AsyncConnection, incident: Incident) -> None:
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == incident.id)
        .values(updates=incidents.c.updates + 1, announced_at=func.now(), update_due=None)
    )
    await _send(connection, incident.id, "incident.updated", incident)


async def _send(
    connection: AsyncConnection,
    incident_id: str,
    kind: AlertType,
    incident: Incident | None,
    decision: Decision | None = None,
) -> None:
    result = await connection.execute(
        update(incidents)
        .where(incidents.c.id == incident_id, episodes.c.id == incidents.c.id)
        .values(alert_revision=func.greatest(incidents.c.alert_revision + 1, incidents.c.revision))
        .returning(
            incidents.c.alert_revision,
            incidents.c.announced_severity,
            episodes.c.platform,
            episodes.c.merged_into,
            episodes.c.sent_at,
            func.clock_timestamp().label("now"),
        )
    )
    row = result.one()
    alert = Alert(
        event_id=f"{incident_id}:{row.alert_revision}",
        type=kind,
        incident_id=incident_id,
        revision=row.alert_revision,
        incident=incident.summary() if incident else None,
        merged_into=None if incident else row.merged_into,
        decision=decision,
        timestamp=row.now,
    )
    await outbox.announce(connection, alert, row.sent_at if kind == "incident.opened" else None)
    # By its highest severity, so that whoever heard of it then hears how it ends.
    await deliveries.fan_out(connection, alert, row.platform, row.announced_severity)


def _gist(incident: Incident) -> str:
    """Changes when an alert is due: with the severity, reasons, threads or roles, not with each post."""
    roles = sorted((p.author_id or "", p.role) for p in incident.participants if p.role != Role.BYSTANDER)
    return hashlib.sha256(
        repr((incident.severity, incident.reasons, incident.thread_ids, roles)).encode()
    ).hexdigest()
