"""The shape of an incident: who attacks whom, and when."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review.incidents import IS_ATTACK
from storage.tables import evidence
from upstander.core.policy import Aim

MOST_LINKS = 60
_MOST_BARS = 30
_STEPS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360, 720, 1440, 10080)]


class Link(BaseModel):
    author_id: str | None = Field(description="Null for all anonymous posts together.")
    aimed_at: str | None = Field(description="Null where that is unclear, or is nobody with an id.")
    aim: Aim | None
    attacks: int


class Activity(BaseModel):
    start: datetime
    posts: int = 0
    attacks: int = 0


async def links(connection: AsyncConnection, incident_id: str) -> list[Link]:
    """The heaviest first."""
    pair = (evidence.c.author_id, evidence.c.aimed_at, evidence.c.aim)
    rows = await connection.execute(
        select(*pair, func.count().label("attacks"))
        .where(evidence.c.incident_id == incident_id, IS_ATTACK)
        .group_by(*pair)
        .order_by(func.count().desc(), func.min(evidence.c.arrival))
        .limit(MOST_LINKS)
    )
    return [Link(**row._asdict()) for row in rows]


async def activity(connection: AsyncConnection, incident_id: str) -> list[Activity]:
    """Equal steps from the first post to the last."""
    mine, moment = evidence.c.incident_id == incident_id, evidence.c.created_at
    first, last = (await connection.execute(select(func.min(moment), func.max(moment)).where(mine))).one()
    if first is None:
        return []
    least = (last - first) / (_MOST_BARS - 1)
    step = next((step for step in _STEPS if step >= least), timedelta(days=least.days + 1))
    rows = await connection.execute(
        select(
            func.date_bin(step, moment, first).label("start"),
            func.count().label("posts"),
            func.count().filter(IS_ATTACK).label("attacks"),
        )
        .where(mine)
        .group_by("start")
    )
    busy = {row.start: Activity(**row._asdict()) for row in rows}
    starts = [first + i * step for i in range((last - first) // step + 1)]
    return [busy.get(start) or Activity(start=start) for start in starts]
