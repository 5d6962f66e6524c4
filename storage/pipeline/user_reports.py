"""Reports by a platform's users. Each waits here for its post, and then opens or raises an incident."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Select, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.pipeline.locks import share_platform
from storage.tables import evidence, posts, user_reports

_OF_POST = (posts.c.platform == user_reports.c.platform) & (posts.c.id == user_reports.c.post_id)
READY = ~user_reports.c.filed & select(posts.c.id).where(_OF_POST).exists()
_BATCH, _SHOWN = 200, 100


class UserReport(BaseModel):
    id: str
    post_id: str
    reporter_id: str | None
    reason: str | None
    at: datetime


async def add(
    connection: AsyncConnection,
    platform: str,
    report_id: str,
    post_id: str,
    reporter_id: str | None,
    reason: str | None,
) -> bool:
    """One with a known id changes nothing. Says whether its post is stored."""
    values = {
        "platform": platform,
        "id": report_id,
        "post_id": post_id,
        "reporter_id": reporter_id,
        "reason": reason,
    }
    await connection.execute(insert(user_reports).values(values).on_conflict_do_nothing())
    return bool(
        await connection.scalar(select(posts.c.id).where(posts.c.platform == platform, posts.c.id == post_id))
    )


async def platform_with_ready(connection: AsyncConnection) -> str | None:
    platform: str | None = await connection.scalar(select(user_reports.c.platform).where(READY).limit(1))
    return platform


async def take(connection: AsyncConnection, platform: str) -> set[str]:
    """Mark some as filed, and return their posts' ids."""
    here = user_reports.c.platform == platform
    ready = select(user_reports.c.id).where(here, READY).limit(_BATCH)
    await share_platform(connection, platform)  # first, or an erasure and we could each wait for the other
    ids = await connection.scalars(ready.with_for_update(of=user_reports, skip_locked=True))
    filed = update(user_reports).where(here, among(user_reports.c.id, ids)).values(filed=True)
    return set(await connection.scalars(filed.returning(user_reports.c.post_id)))


def on_incident(incident_id: str) -> Select[*tuple[Any, ...]]:
    of_evidence = (evidence.c.platform == user_reports.c.platform) & (
        evidence.c.post_id == user_reports.c.post_id
    )
    return (
        select(user_reports)
        .join(evidence, of_evidence)
        .where(evidence.c.incident_id == incident_id, user_reports.c.filed)
    )


async def latest(connection: AsyncConnection, incident_id: str) -> list[UserReport]:
    rows = await connection.execute(on_incident(incident_id).order_by(user_reports.c.at.desc()).limit(_SHOWN))
    return [UserReport(**row._asdict()) for row in rows]
