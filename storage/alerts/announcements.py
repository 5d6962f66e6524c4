"""Announcing what has happened to an incident. The caller holds the incident's row."""

import hashlib
import secrets
from datetime import datetime, timedelta

from sqlalchemy import exists, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import deliveries
from storage.pipeline import outbox
from storage.review.incidents import merged_ids, read
from storage.tables import episodes, evidence, incidents
from upstander.core.incident import SEVERITIES, Alert, AlertType, Incident, Role
from upstander.core.review import Decision

# Each new attacker changes the roles, so each update waits longer than the last and sums up those between.
UPDATE_WAITS = [timedelta(seconds=seconds) for seconds in (0, 10, 60, 600, 3600, 6 * 3600, 24 * 3600)]
_OF_CONCERN = evidence.c.flagged.is_(True) | evidence.c.distress
_ANNOUNCED = incidents.c.announced_severity.is_not(None)


async def announce(
    connection: AsyncConnection, incident_id: str, kind: AlertType, decision: Decision | None = None
) -> None:
    """Sends nothing about an incident that has never been announced, which is a quiet one."""
    if not await connection.scalar(select(_ANNOUNCED).where(incidents.c.id == incident_id)):
        return
    incident = None if kind == "incident.merged" else await read(connection, incident_id, _OF_CONCERN)
    await _send(connection, incident_id, kind, incident, decision)


async def announce_change(
    connection: AsyncConnection,
    incident_id: str,
    *,
    at_once: bool = False,
    quiet_alerts: bool = False,
    caused_at: datetime | None = None,
) -> bool:
    """If an incident is new or reads differently, announce that now or in due time. Says whether it does.

    A quiet one gets its first alert only with `quiet_alerts`, or if an announced one was merged into it.
    `caused_at` is when Kafka got the post that has just opened it.
    """
    this = incidents.c.id == incident_id
    incident = await read(connection, incident_id, _OF_CONCERN)
    told = (await connection.execute(select(incidents, func.now().label("now")).where(this))).one()
    gist = _gist(incident)
    changed: bool = gist != told.announced
    if told.announced_severity and not changed:
        return False
    if incident.quiet and not (told.announced_severity or quiet_alerts):
        heard_of = exists().where(incidents.c.id.in_(merged_ids(incident_id)), _ANNOUNCED)
        if not await connection.scalar(select(heard_of)):
            await connection.execute(update(incidents).where(this).values(announced=gist))
            return changed

    highest = max(incident.severity, told.announced_severity or "low", key=SEVERITIES.index)
    known = set(told.announced_reasons or ())
    causes = known.union(incident.reasons, incident.kinds)
    news = {"announced": gist, "announced_severity": highest, "announced_reasons": sorted(causes)}
    await connection.execute(update(incidents).where(this).values(news))
    if not told.announced_severity:
        await _send(connection, incident_id, "incident.opened", incident, caused_at=caused_at)
        return changed

    rose = highest != told.announced_severity
    due = (told.announced_at or told.now) + UPDATE_WAITS[min(told.updates, len(UPDATE_WAITS) - 1)]
    if at_once or rose or causes != known or due <= told.now:
        await _update(connection, incident)
    else:
        await connection.execute(update(incidents).where(this).values(update_due=due))
    if rose:
        await _send(connection, incident_id, "incident.escalated", incident)
    return True


async def announce_one_due(connection: AsyncConnection) -> bool:
    due = select(incidents.c.id).where(incidents.c.update_due <= func.now()).limit(1)
    if incident_id := await connection.scalar(due.with_for_update(skip_locked=True)):
        await _update(connection, await read(connection, incident_id, _OF_CONCERN))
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
    caused_at: datetime | None = None,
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
            func.clock_timestamp().label("now"),
        )
    )
    row = result.one()
    alert = Alert(
        # The revision alone would be used again after a restore from a backup.
        event_id=f"{incident_id}:{row.alert_revision}:{secrets.token_hex(4)}",
        type=kind,
        incident_id=incident_id,
        revision=row.alert_revision,
        incident=incident.summary() if incident else None,
        merged_into=None if incident else row.merged_into,
        decision=decision,
        timestamp=row.now,
    )
    await outbox.announce(connection, alert, caused_at)
    # By its highest severity, so that whoever heard of it then hears how it ends.
    await deliveries.fan_out(connection, alert, row.platform, row.announced_severity)


def _gist(incident: Incident) -> str:
    """Changes when an alert is due: with what the incident is and who has a part, not with each post."""
    parts = sorted(
        (p.author_id or "", p.role, p.at_risk)
        for p in incident.participants
        if p.role != Role.BYSTANDER or p.at_risk
    )
    nature = (incident.severity, incident.kinds, incident.reasons, incident.harms, incident.outside_victim)
    return hashlib.sha256(repr((nature, incident.thread_ids, parts)).encode()).hexdigest()
