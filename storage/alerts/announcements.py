"""Announcing what has happened to an incident. The caller holds the incident's row."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, Text, bindparam, exists, func, select, union_all, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import deliveries
from storage.review.incidents import gravest, head, involved, merged_ids
from storage.tables import episodes, evidence, incidents, participants
from upstander.core.incident import ALERT_ITEMS, SEVERITIES, Alert, AlertType, Incident, Role
from upstander.core.review import AppealOutcome, Decision, Status

# Each new attacker changes the roles, so each update waits longer than the last and sums up those between.
UPDATE_WAITS = [timedelta(seconds=seconds) for seconds in (0, 10, 60, 600, 3600, 6 * 3600, 24 * 3600)]
_ANNOUNCED = incidents.c.announced_severity.is_not(None)
_THIS = bindparam("this", type_=Text)
_SET = update(incidents).where(incidents.c.id == _THIS)
_NUMBERED = (
    _SET.where(episodes.c.id == incidents.c.id)
    .values(alert_revision=func.greatest(incidents.c.alert_revision + 1, incidents.c.revision))
    .returning(*incidents.c["alert_revision", "announced_severity"], *episodes.c["platform", "merged_into"])
    .returning(func.clock_timestamp().label("now"))
)
# The corrections that may change no role: of a flag, and of somebody whose part was unclear.
_CORRECTED = union_all(
    select(evidence.c.post_id, evidence.c.abusive).where(
        evidence.c.incident_id == _THIS, evidence.c.abusive.is_not(None)
    ),
    select(func.coalesce(participants.c.author_id, participants.c.post_id), participants.c.unclear).where(
        participants.c.incident_id == _THIS, participants.c.unclear, participants.c.correction.is_not(None)
    ),
)


async def announce(
    connection: AsyncConnection,
    incident_id: str,
    kind: AlertType,
    decision: Decision | None = None,
    appeal: AppealOutcome | None = None,
) -> None:
    """Sends nothing about an incident that has never been announced, such as a quiet one."""
    row = await head(connection, incident_id)
    if row.announced_severity:
        incident = (
            None
            if row.status == Status.MERGED
            else await _with_posts(connection, await _outline(connection, row))
        )
        await _send(connection, incident_id, kind, incident, decision=decision, appeal=appeal)


async def announce_change(
    connection: AsyncConnection,
    incident_id: str,
    *,
    wanted: bool,
    at_once: bool = False,
    escalates: bool = False,
    new: bool = False,
    caused_at: datetime | None = None,
) -> None:
    """If an incident is new or reads differently, announce that now or in due time.

    It gets its first alert only if that is `wanted`, or if an announced one was merged into it.
    It `escalates` when a lowered severity lapses, though that may be no new high.
    If it is `new`, nobody has corrected it, and `caused_at` is when Kafka got the post that opened it.
    """
    this, told = {"this": incident_id}, await head(connection, incident_id)
    if not (told.announced_severity or wanted):
        heard_of = exists().where(incidents.c.id.in_(merged_ids(incident_id)), _ANNOUNCED)
        if not await connection.scalar(select(heard_of)):
            return
    incident = await _outline(connection, told)
    corrected = () if new else await connection.execute(_CORRECTED, this)
    gist = _gist(incident, told.attackers, [*map(tuple, corrected)])
    if gist == told.announced and told.announced_severity:
        return

    highest = max(incident.severity, told.announced_severity or "low", key=SEVERITIES.index)
    known = set(told.announced_reasons or ())
    causes = known.union(incident.reasons, incident.kinds)
    news = {"announced": gist, "announced_severity": highest, "announced_reasons": sorted(causes)}
    if not told.announced_severity:
        await _send(
            connection,
            incident_id,
            "incident.opened",
            await _with_posts(connection, incident),
            caused_at,
            news,
        )
        return

    rose = escalates or highest != told.announced_severity
    due = (told.announced_at or told.now) + UPDATE_WAITS[min(told.updates, len(UPDATE_WAITS) - 1)]
    if not (at_once or rose or causes != known or due <= told.now):
        await connection.execute(_SET, this | news | {"update_due": due})
        return
    incident = await _with_posts(connection, incident)
    await _send(connection, incident_id, "incident.updated", incident, changes=news | _updated(told))
    if rose:
        await _send(connection, incident_id, "incident.escalated", incident)


async def announce_one_due(connection: AsyncConnection) -> bool:
    due = select(incidents.c.id).where(incidents.c.update_due <= func.now()).limit(1)
    if incident_id := await connection.scalar(due.with_for_update(skip_locked=True)):
        row = await head(connection, incident_id)
        incident = await _with_posts(connection, await _outline(connection, row))
        await _send(connection, incident_id, "incident.updated", incident, changes=_updated(row))
    return incident_id is not None


def _updated(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {"updates": row.updates + 1, "announced_at": row.now, "update_due": None}


async def _outline(connection: AsyncConnection, row: Row[*tuple[Any, ...]]) -> Incident:
    return Incident(**row._asdict(), participants=await involved(connection, row.id), posts=[])


async def _with_posts(connection: AsyncConnection, outline: Incident) -> Incident:
    return outline.model_copy(update={"posts": await gravest(connection, outline.id)}).cut(ALERT_ITEMS)


async def _send(
    connection: AsyncConnection,
    incident_id: str,
    kind: AlertType,
    incident: Incident | None,
    caused_at: datetime | None = None,
    changes: dict[str, Any] | None = None,
    **rulings: Any,
) -> None:
    row = (await connection.execute(_NUMBERED, {"this": incident_id} | (changes or {}))).one()
    alert = Alert(
        # The revision alone would be used again after a restore from a backup.
        event_id=f"{incident_id}:{row.alert_revision}:{secrets.token_hex(4)}",
        type=kind,
        incident_id=incident_id,
        revision=row.alert_revision,
        incident=incident,
        merged_into=None if incident else row.merged_into,
        timestamp=row.now,
        **rulings,
    )
    # By its highest severity, so that whoever heard of it then hears how it ends.
    await deliveries.fan_out(connection, alert, row.platform, row.announced_severity, caused_at)


def _gist(incident: Incident, attackers: int, corrected: list[tuple[Any, ...]]) -> str:
    """Changes when an alert is due: with what the incident is, who has a part and what was corrected."""
    parts = sorted(
        (p.author_id or "", p.role, p.at_risk)
        for p in incident.participants
        if p.role != Role.BYSTANDER or p.at_risk
    )
    unlisted = [attackers] * (len(incident.participants) == ALERT_ITEMS)
    nature = (incident.severity, incident.kinds, incident.reasons, incident.harms, incident.outside_victim)
    said = (nature, incident.thread_ids, parts, *unlisted, *sorted(corrected))
    return hashlib.sha256(repr(said).encode()).hexdigest()
