"""Announcing what has happened to an incident. The caller holds the incident's row."""

import hashlib

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import outbox
from storage.incidents import read
from storage.tables import episodes, evidence, incidents
from upstander.incident import Alert, AlertType, Incident, Role
from upstander.review import Decision


async def announce(
    connection: AsyncConnection, incident_id: str, kind: AlertType, decision: Decision | None = None
) -> None:
    incident = (
        None
        if kind == "incident.merged"
        else await read(connection, incident_id, evidence.c.flagged.is_(True))
    )
    await _send(connection, incident_id, kind, incident, decision)


async def announce_change(connection: AsyncConnection, incident_id: str) -> bool:
    """Announce an incident if it is new or reads differently from its last alert, and say whether it did."""
    this = incidents.c.id == incident_id
    incident = await read(connection, incident_id, evidence.c.flagged.is_(True))
    announced, gist = await connection.scalar(select(incidents.c.announced).where(this)), _gist(incident)
    if gist == announced:
        return False
    await connection.execute(update(incidents).where(this).values(announced=gist))
    await _send(connection, incident_id, "incident.updated" if announced else "incident.opened", incident)
    return True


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
        .returning(incidents.c.alert_revision, episodes.c.merged_into)
    )
    revision, merged_into = result.one()
    alert = Alert(
        event_id=f"{incident_id}:{revision}",
        type=kind,
        incident_id=incident_id,
        revision=revision,
        incident=incident.summary() if incident else None,
        merged_into=None if incident else merged_into,
        decision=decision,
    )
    await outbox.announce(connection, alert)


def _gist(incident: Incident) -> str:
    """Changes when an alert is due: with the severity, reasons, threads or roles, not with each post."""
    roles = sorted((p.author_id or "", p.role) for p in incident.participants if p.role != Role.BYSTANDER)
    return hashlib.sha256(
        repr((incident.severity, incident.reasons, incident.thread_ids, roles)).encode()
    ).hexdigest()
